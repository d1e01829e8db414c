"""What xdist needs to spread the suites over GPUs and machines."""

import dataclasses
import os

import pytest

from gemmcheck.checker import find_gpus
from gemmcheck.plugin import with_paths_joined
from gemmcheck.support.errors import CannotCheck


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
    words = with_paths_joined(config.invocation_params.args)
    config.invocation_params = dataclasses.replace(config.invocation_params, args=tuple(words))
