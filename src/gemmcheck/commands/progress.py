"""Progress on standard error."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

from gemmcheck.checker import Checker

T = TypeVar("T")
_LOG_INTERVAL = 15  # seconds between lines, where standard error is no terminal


def _bar(unit: str, total: int, items: Iterable[T]) -> "tqdm[T]":
    interval = 0.5 if sys.stderr.isatty() else _LOG_INTERVAL
    return tqdm(items, total=total, unit=f" {unit}", leave=False, delay=interval, mininterval=interval)


def counted(items: Iterable[T], total: int, unit: str) -> Iterator[T]:
    return iter(_bar(unit, total, items))


@contextmanager
def showing_progress(checker: Checker, unit: str = "candidates") -> Iterator[None]:
    """A bar that counts the checker's jobs. Quick work shows none."""
    lock = threading.Lock()
    with _bar(unit, 0, list[None]()) as bar:

        def advance(checked: int, offered: int) -> None:
            with lock:
                bar.total = (bar.total or 0) + offered
                bar.update(checked)

        checker.on_progress = advance
        yield
