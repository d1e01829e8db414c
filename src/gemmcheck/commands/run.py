"""`gemmcheck run`: the suites, from any folder."""

import os
import sys
from pathlib import Path

import pytest

from gemmcheck.support import cache
from gemmcheck.support.files import SUITES

_FLAGS = ("--gemm-strict", "--gemm-fail-stale", "--gemm-keep-all")


def run(arguments: list[str]) -> int:
    """A path such as suites/bmm or mm/test_mm.py names a part of the suites, wherever they are installed."""
    words = [_in_suites(word, after) for after, word in zip(["", *arguments], arguments, strict=False)]
    if not any(word.startswith(str(SUITES)) for word in words):
        words.append(str(SUITES))
    # Write nothing into the installed package, and take no settings from the project that we are run in.
    sys.dont_write_bytecode = True
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(cache.folder() / "hypothesis"))
    settings = [
        "-c",
        os.devnull,
        f"--rootdir={SUITES.parent}",
        f"--confcutdir={SUITES}",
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
    is_value = after in ("-k", "-m") or (
        after.startswith("--gemm-") and "=" not in after and after not in _FLAGS
    )
    return f"{inside}{separator}{test}" if path and not is_value and Path(inside).exists() else word
