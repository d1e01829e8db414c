"""A queue of jobs for workers that start on demand and are replaced when they die."""

import os
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any, TypeVar

import psutil

from gemmcheck.support.errors import BadInput, CannotCheck
from gemmcheck.support.workers import serve
from gemmcheck.support.workers.process import Worker, WorkerLost

T = TypeVar("T")

_BYTES_PER_WORKER = 2 << 30
_MOST_WORKERS = 32
_START_SECONDS = 600


def default_size() -> int:
    """GEMMCHECK_WORKERS, or this process's share of the cores and the free memory."""
    text = os.environ.get("GEMMCHECK_WORKERS")
    if text:
        if not text.isdecimal() or int(text) < 1:
            raise BadInput(f"GEMMCHECK_WORKERS={text!r} is not a whole number of 1 or more")
        return int(text)
    room = min(
        len(os.sched_getaffinity(0)), psutil.virtual_memory().available // _BYTES_PER_WORKER, _MOST_WORKERS
    )
    return max(room // int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)), 1)


class Pool:
    def __init__(self, size: int, environment: Mapping[str, str], prepare: Callable[[], object]) -> None:
        """Each worker gets these extra variables, and calls `prepare` before its first job."""
        self.size = size
        self._environment, self._prepare = environment, prepare
        self._threads = ThreadPoolExecutor(size)
        self._lock = threading.Lock()
        self._idle: list[Worker] = []
        self._started: list[Worker] = []
        self._closed = False

    def submit(self, function: Callable[..., T], *arguments: Any, time_limit: float = 600) -> Future[T]:
        """The function and its arguments are pickled. The future may raise `WorkerLost`.

        Once the pool is closed, every unfinished job raises `CancelledError`.
        """
        with self._lock:
            if not self._closed:
                return self._threads.submit(self._run, function, arguments, time_limit)
        refused: Future[T] = Future()
        refused.cancel()
        return refused

    def stop_idle(self, *, keep: int) -> None:
        """Ends the workers that have no job, but for the `keep` that had one last. Others start on demand."""
        with self._lock:
            spare = self._idle[: max(len(self._idle) - keep, 0)]
            del self._idle[: len(spare)]
        for worker in spare:
            worker.stop()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._started:
            worker.stop()
        self._threads.shutdown()

    def _run(self, function: Callable[..., T], arguments: tuple[Any, ...], time_limit: float) -> T:
        try:
            return self._call(self._take(), function, arguments, time_limit)
        except CannotCheck:
            if self._closed:  # which is what ended the worker
                raise CancelledError from None
            raise

    def _call(
        self, worker: Worker, function: Callable[..., T], arguments: tuple[Any, ...], time_limit: float
    ) -> T:
        try:
            return worker.call(function, arguments, time_limit)
        finally:
            if worker.alive and worker.needs_replacing():
                worker.stop()
            if worker.alive:
                self._idle.append(worker)

    def _take(self) -> Worker:
        with self._lock:
            if self._closed:
                raise CancelledError
            if self._idle:
                return self._idle.pop()
            worker = Worker(self._environment)
            self._started = [*(each for each in self._started if each.alive), worker]
        try:
            worker.call(serve.set_up, (self._prepare,), _START_SECONDS)
        except WorkerLost as error:
            raise CannotCheck(f"a worker did not start: {error}") from None
        except BaseException:
            worker.stop()
            raise
        return worker
