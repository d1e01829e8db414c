"""rocBLAS's kernels are AMD's, and right on hardware. So exact products from them test the emulator."""

import pytest
from hip_model import jobs

from gemmcheck.problem import Problem
from gemmcheck.problem.layouts import arranged

ORDERS = ("contiguous", "transposed")
PROBLEMS = [
    arranged(problem, a, b, "matrix")
    for dtype in ("f16", "bf16", "f32")
    for problem in (
        Problem("mm", dtype, 256, 128, 192),
        Problem("addmm", dtype, 133, 259, 77, alpha=2, beta=-1),
    )
    for a in ORDERS
    for b in ORDERS
]


@pytest.fixture(scope="module")
def results(hip_on):
    return {problem: hip_on("gfx942")(jobs.through_rocblas, problem) for problem in PROBLEMS}


@pytest.mark.parametrize("problem", PROBLEMS, ids=str)
def test_the_product_is_exact(results, problem):
    complaint, dispatches = results[problem]
    assert [each["error"] for each in dispatches if each["error"]] == []
    assert complaint is None


def test_at_least_ten_kernels_multiplied_on_the_matrix_cores(results):
    names = {each["kernel"] for _, dispatches in results.values() for each in dispatches if each.get("mfma")}
    print(f"{len(names)} distinct kernels")
    assert len(names) >= 10
