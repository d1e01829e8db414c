"""The fp8, int8 and grouped GEMMs are as fast as in the baseline. Without a GPU: they cost no more."""

import pytest

from gemmcheck.backends.aten import Aten
from gemmcheck.backends.triton import Triton
from gemmcheck.problem import OPS, PLAIN_OPS, Problem

OTHER_OPS = OPS.keys() - PLAIN_OPS.keys()


def in_each_e4m3(*texts):
    """A target skips the type that it lacks."""
    return [Problem.parse(text.replace("E4M3", name)) for text in texts for name in ("e4m3fnuz", "e4m3fn")]


TIMED = in_each_e4m3(
    "scaled_mm-E4M3-2048x4096x4096-scalesrow",
    "int_mm-i8-2048x4096x4096-b1:4096",
    "grouped_mm-bf16-2048x1024x1024-groups512:0:37:1499",
    "scaled_grouped_mm-E4M3-2048x1024x1024-groups512:0:37:1499",
)
COUNTED = in_each_e4m3(
    "scaled_mm-E4M3-16x32x256-scalesrow",
    "int_mm-i8-32x32x256-b1:256",
    "grouped_mm-bf16-32x32x128-groups7:0:25",
    "scaled_grouped_mm-E4M3-32x32x128-groups7:0:25",
)


@pytest.mark.needs("gpu")
@pytest.mark.baseline(*TIMED, workload=OTHER_OPS)
@pytest.mark.parametrize("backend", [Triton(), Aten()], ids=lambda each: each.name)
def test_the_best_kernel_is_no_slower(timings, problem, backend):
    timings.assert_no_regression(problem, backend)


@pytest.mark.needs("emulator")
@pytest.mark.baseline(*COUNTED, workload=OTHER_OPS)
@pytest.mark.parametrize("backend", [Triton()], ids=lambda each: each.name)
def test_no_candidate_costs_more(costs, problem, backend):
    costs.assert_no_regression(problem, backend)
