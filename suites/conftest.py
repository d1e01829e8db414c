import sys
from contextlib import suppress
from pathlib import Path

import pytest

from gemmcheck.harness.run import RUN
from gemmcheck.support.errors import BadInput, CannotCheck

sys.path.append(str(Path(__file__).parent))  # for what several suites share


@pytest.hookimpl(trylast=True)
def pytest_configure(config):
    """Workers take seconds to start, so they do it while the tests are collected."""
    distributes = getattr(config.option, "dist", "no") != "no" and not hasattr(config, "workerinput")
    if not (distributes or config.option.collectonly or config.option.help):
        with suppress(BadInput, CannotCheck):  # the first test reports it
            _ = config.stash[RUN].checker
