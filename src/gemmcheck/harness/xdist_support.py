"""What xdist needs to spread the suites over GPUs and machines."""

import dataclasses
import os

import pytest

from gemmcheck.checker import find_gpus
from gemmcheck.support.errors import CannotCheck

_PATH_OPTIONS = ("--gemm-report", "--gemm-shapes", "--gemm-baseline", "--gemm-save-baseline")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    """With `--gemm-target gpu`, `-n auto` means one worker per GPU."""
    if config.option.gemm_target.lower() != "gpu" or os.environ.get("PYTEST_XDIST_AUTO_NUM_WORKERS"):
        return None
    try:
        return max(find_gpus()[0], 1)
    except CannotCheck:
        return 1  # the run meets the same obstacle, and reports it


def pytest_configure(config: pytest.Config) -> None:
    """For another machine, xdist takes every word that names a path for a test, and refuses it."""
    words: list[str] = []
    for word in config.invocation_params.args:
        words.append(f"{words.pop()}={word}" if words and words[-1] in _PATH_OPTIONS else word)
    config.invocation_params = dataclasses.replace(config.invocation_params, args=tuple(words))
