"""Progress on standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from gemmcheck.checker import Checker

_LOG_INTERVAL = 30  # seconds between lines, where standard error is no terminal


@contextmanager
def showing_progress(checker: Checker) -> Iterator[None]:
    """A bar that counts the checker's candidates. Quick work shows none."""
    interval = 0.5 if sys.stderr.isatty() else _LOG_INTERVAL
    lock = threading.Lock()
    with tqdm(total=0, unit=" candidates", leave=False, delay=interval, mininterval=interval) as bar:

        def advance(checked: int, offered: int) -> None:
            with lock:
                bar.total = (bar.total or 0) + offered
                bar.update(checked)

        checker.on_progress = advance
        yield
