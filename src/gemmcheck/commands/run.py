"""`gemmcheck run`: the suites, from any folder."""

import os
import sys
from pathlib import Path

import pytest

from gemmcheck.support import cache
from gemmcheck.support.files import SUITES

_FLAGS = ("--gemm-strict", "--gemm-fail-stale", "--gemm-keep-all")
_TAKE_A_PATH = ("--ignore", "--deselect", "--basetemp", "--rootdir", "--confcutdir", "--benchmark-storage")


def run(arguments: list[str]) -> int:
    """A path such as suites/bmm or mm/test_mm.py names a part of the suites, wherever they are installed.

    Any other test file or folder is the user's own.
    """
    words = [_in_suites(word, after) for after, word in zip(["", *arguments], arguments, strict=False)]
    names_own = any(_is_users_test(word, after) for after, word in zip(["", *words], words, strict=False))
    if not (names_own or any(word.startswith(str(SUITES)) for word in words)):
        words.append(str(SUITES))
    # Write nothing into the installed package, and take no settings from the project that we are run in.
    sys.dont_write_bytecode = True
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(cache.folder() / "hypothesis"))
    settings = [
        "-c",
        os.devnull,
        f"--rootdir={Path.cwd() if names_own else SUITES.parent}",
        f"--confcutdir={Path.cwd() if names_own else SUITES}",
        "--import-mode=importlib",
    ]
    plugins = [
        "-p",
        "gemmcheck.plugin",
        "-p",
        "gemmcheck.harness",
        "-o",
        f"cache_dir={cache.folder() / 'pytest'}",
    ]
    return pytest.main([*settings, *plugins, *words])


def _in_suites(word: str, after: str) -> str:
    path, separator, test = word.partition("::")
    inside = SUITES / path.removeprefix("suites").lstrip("/")
    return f"{inside}{separator}{test}" if path and not _takes_a_value(after) and inside.exists() else word


def _is_users_test(word: str, after: str) -> bool:
    path = Path(word.partition("::")[0])
    if word.startswith(("-", str(SUITES))) or _takes_a_value(after) or after in _TAKE_A_PATH:
        return False
    return path.suffix == ".py" or (path.is_dir() and any(path.rglob("*test*.py")))


def _takes_a_value(option: str) -> bool:
    return option in ("-k", "-m") or (
        option.startswith("--gemm-") and "=" not in option and option not in _FLAGS
    )
