import functools

import pytest

from gemmcheck.tunableop import process, recording
from gemmcheck.tunableop.generated_calls import calls_for
from gemmcheck.tunableop.recording import Recording, run_every_mode

RECORDED = [
    pytest.param(path.parent, id=f"recorded-{path.parent.name}")
    for path in sorted(recording.FOLDER.glob("*/recording.json"))
]


@pytest.fixture(scope="session")
def in_fresh_process(gemm_run):
    """Runs calls on the target's GPU, in an empty folder. With an emulated target there is none to see."""
    return functools.partial(process.run, visible=gemm_run.checker.visible_gpu)


@pytest.fixture(scope="session")
def calls(gemm_run):
    return calls_for(gemm_run.checker.target, gemm_run.by_tier(8, 24, 100), seed=gemm_run.seed)


@pytest.fixture(scope="session")
def live_runs(gemm_run, calls):
    """The calls, made while tuning and while recording, each with the BLAS log on and off."""
    return run_every_mode(calls, gemm_run.checker.visible_gpu)


@pytest.fixture(
    scope="session", params=[pytest.param(None, id="live", marks=pytest.mark.needs("gpu")), *RECORDED]
)
def logs(request, gemm_run):
    """The files of those four runs: from this GPU, and from each recording."""
    if request.param:
        return Recording.load(request.param)
    return Recording.of(gemm_run.checker.target, *map(request.getfixturevalue, ("calls", "live_runs")))
