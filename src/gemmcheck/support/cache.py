"""Builds kept on disk under a hash of all that went into them. Verdicts are never kept."""

import hashlib
import os
import pickle
import shutil
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from gemmcheck.support.errors import BadInput, CannotCheck
from gemmcheck.support.files import write_atomically

T = TypeVar("T")
DEFAULT_LIMIT_MB = 4096


def folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "gemmcheck")
    try:
        return Path(os.environ.get("GEMMCHECK_CACHE") or default).expanduser().absolute()
    except RuntimeError:
        raise CannotCheck("there is no home folder for the cache; set GEMMCHECK_CACHE to a folder") from None


def digest(*parts: object) -> str:
    """A key for values whose `repr` shows all of their content."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def cached(key: str, build: Callable[[], T]) -> T:
    """What `build` returns, built once even when processes race. A damaged entry is built again."""
    path = folder() / "builds" / key
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        # zlib's checksum catches damage. Another release may have pickled a class that is gone.
        with suppress(OSError, zlib.error, ImportError, AttributeError):
            value: T = pickle.loads(zlib.decompress(path.read_bytes()))
            path.touch()
            return value
        value = build()
        write_atomically(path, zlib.compress(pickle.dumps(value), 1))
        return value


def limit() -> int:
    text = os.environ.get("GEMMCHECK_CACHE_MB") or str(DEFAULT_LIMIT_MB)
    if not text.isdecimal():
        raise BadInput(f"GEMMCHECK_CACHE_MB={text!r} is not a whole number of MiB")
    return int(text) << 20


def describe() -> str:
    sizes = [stat.st_size for _, stat in _entries()]
    return f"{folder()}: {len(sizes)} builds in {sum(sizes) >> 20} MiB; the limit is {limit() >> 20} MiB"


def trim() -> None:
    """Drop the least recently used builds until the rest fit the limit."""
    room = limit()
    for path, stat in sorted(_entries(), key=lambda entry: -entry[1].st_mtime):
        room -= stat.st_size
        if room < 0:
            path.unlink(missing_ok=True)
            path.with_suffix(".lock").unlink(missing_ok=True)


def clear() -> None:
    """Remove every build. Toolchains stay, as does anything else in the folder."""
    shutil.rmtree(folder() / "builds", ignore_errors=True)


def _entries() -> list[tuple[Path, os.stat_result]]:
    entries = []
    for path in (folder() / "builds").glob("*"):
        with suppress(FileNotFoundError):  # another run may be trimming too
            if not path.suffix:
                entries.append((path, path.stat()))
    return entries
