import functools

import pytest

from gemmcheck.tunableop import process, recording
from gemmcheck.tunableop.generated_calls import calls_for, count_within, in_precision
from gemmcheck.tunableop.recording import Recording, run_every_mode

BUDGET_SHARE = 0.05
PRECISIONS = ("without-tf32", "tf32")
RECORDED = [
    pytest.param(path.parent, id=f"recorded-{path.parent.name}")
    for path in sorted(recording.FOLDER.glob("*/recording.json"))
]


@pytest.fixture(scope="session")
def in_fresh_process(gemm_run):
    """Runs calls on the target's GPU, in an empty folder. With an emulated target there is none to see."""
    return functools.partial(process.run, visible=gemm_run.checker.visible_gpu)


@pytest.fixture(scope="session")
def calls(pytestconfig, gemm_run, in_fresh_process):
    """ROCm tries every solution on each, so under a budget a first few show how many there is time for."""
    target, count = gemm_run.checker.target, gemm_run.by_tier(8, 24, 100)
    if (minutes := pytestconfig.option.gemm_budget) and not target.emulated:
        first = in_precision(calls_for(target, 1, seed=gemm_run.seed), tf32=False)
        seconds_a_call = in_fresh_process(process.TUNING, first).seconds / len(first)
        count = min(count, count_within(BUDGET_SHARE * 60 * float(minutes), seconds_a_call))
    return calls_for(target, count, seed=gemm_run.seed)


@pytest.fixture(scope="session")
def live_in(gemm_run, calls):
    """The calls of one precision, and their runs while tuning and recording, with the BLAS log on and off."""

    @functools.cache
    def live(precision):
        own = in_precision(calls, tf32=precision == "tf32")
        return own, run_every_mode(own, gemm_run.checker.visible_gpu)

    return live


@pytest.fixture(scope="session", params=PRECISIONS)
def live(request, live_in):
    return live_in(request.param)


LIVE = [pytest.param(each, id=f"live-{each}", marks=pytest.mark.needs("gpu")) for each in PRECISIONS]


@pytest.fixture(scope="session", params=[*LIVE, *RECORDED])
def logs(request, gemm_run):
    """The files of those four runs: from this GPU, and from each recording."""
    if request.param not in PRECISIONS:
        return Recording.load(request.param)
    return Recording.of(gemm_run.checker.target, *request.getfixturevalue("live_in")(request.param))
