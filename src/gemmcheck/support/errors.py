"""The ways in which a command ends."""

import re
import traceback
from enum import IntEnum
from pathlib import Path

_DIAGNOSTIC = re.compile(r"Assertion .* failed|\berror:|LLVM ERROR|UNREACHABLE|Pipeline failed|what\(\):")
_MOST_DIAGNOSTICS = 3
_PACKAGE = Path(__file__).parents[1]
OUT_OF_MEMORY = re.compile(
    r"out of memory|can't allocate memory|Cannot allocate memory|bad_alloc|MemoryError"
)


class Exit(IntEnum):
    OK = 0
    FINDING = 1
    BAD_INPUT = 2
    CANNOT_CHECK = 3
    INTERRUPTED = 130


class BadInput(ValueError):
    """An argument or a file is wrong. The message is one line that names it and the cause."""


class CannotCheck(Exception):
    """Something that a check needs is missing or not understood. This is never a pass."""


class NotServed(CannotCheck):
    """The target or this torch has no generated kernel for one problem. Others may still be checked."""


def describe_error(error: BaseException) -> str:
    """For an error that is no finding, and that nothing expected."""
    if isinstance(error, CannotCheck | OSError):
        return str(error)
    if _lacks_memory(error):
        return "the machine ran out of memory"
    place = getattr(error, "remote_place", None) or place_of(error)
    return f"gemmcheck itself failed, which says nothing about torch: {error!r:.300} at {place}"


def place_of(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    return f"{Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else "an unknown place"


def raise_unless_upstream(error: Exception) -> None:
    """Call it before making a finding of an error. Neither the machine's trouble nor our own bug is one."""
    if isinstance(error, BadInput | CannotCheck | OSError):
        raise error
    for cause in filter(None, (error, error.__cause__, getattr(error, "inner_exception", None))):
        if isinstance(cause, OSError) or _lacks_memory(cause):
            raise CannotCheck(describe_error(cause)) from error
    if isinstance(error, ModuleNotFoundError):
        raise CannotCheck(f"torch needs a module that is not installed: {error.name}") from error
    frames = traceback.extract_tb(error.__traceback__)
    if frames and _PACKAGE in Path(frames[-1].filename).parents:
        if _names_a_missing_part(error):
            raise CannotCheck(f"this torch is not recognised: {error!r} at {place_of(error)}") from error
        raise CannotCheck(describe_error(error)) from error


def diagnostic(output: str) -> str:
    """The lines of a compiler's output that say what went wrong, as one line."""
    lines = (line.strip() for line in output.splitlines() if _DIAGNOSTIC.search(line))
    telling = (re.sub(r"^(python[\d.]*: )?/\S*/", "", line)[:400] for line in lines)
    return "; ".join(list(dict.fromkeys(telling))[:_MOST_DIAGNOSTICS])


def _lacks_memory(error: BaseException) -> bool:
    return OUT_OF_MEMORY.search(f"{type(error).__name__} {error}") is not None


def _names_a_missing_part(error: Exception) -> bool:
    """Of torch or Triton."""
    owner = getattr(error, "obj", None)
    module = error.name if isinstance(error, ImportError) else getattr(owner, "__module__", None)
    return str(module or getattr(owner, "__name__", "")).startswith(("torch", "triton"))
