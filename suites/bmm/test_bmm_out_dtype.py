"""`torch.bmm(a, b, out_dtype=torch.float32)` keeps all the bits of its f32 accumulator."""

import pytest

from gemmcheck.backends.aten import Aten
from gemmcheck.cases.functions import through_triton
from gemmcheck.checker import Request
from gemmcheck.oracle.trials import SPECIAL_VALUES, Trial
from gemmcheck.problem import Problem

SMALL = ["bmm-f16-2x15x9x31-outf32", "bmm-bf16-2x15x9x31-outf32"]


@pytest.mark.known_issue("out-dtype-has-no-template")
@pytest.mark.parametrize("problem", SMALL)
def test_every_trial_is_right_in_f32(gemm, problem):
    gemm.check(Request(Problem.parse(problem), trials=(Trial.GOLDEN, Trial.REALS, *SPECIAL_VALUES)))


@pytest.mark.tier("premerge")
@pytest.mark.parametrize(
    "problem", ["bmm-f16-2x257x255x256-outf32", "bmm-bf16-2x256x256x256-b65536:1:256-outf32"]
)
def test_whole_and_ragged_tiles_are_stored_in_f32(gemm, problem):
    gemm.check(Problem.parse(problem))


def test_an_f32_output_past_32_bits_reaches_the_right_elements(gemm):
    gemm.check(Request(Problem.parse("bmm-bf16-4100x512x512x32-outf32"), max_candidates=1))


def test_a_fused_epilogue_keeps_f32(gemm):
    gemm.check(through_triton(Problem.parse(SMALL[0]), "fused=relu"))


@pytest.mark.known_issue("outer-product-ignores-out-dtype")
def test_an_outer_product_is_f32_too(gemm):
    if "out-dtype-has-no-template" in gemm.run.checker.known.issues:
        pytest.skip("this torch leaves every bmm with an out_dtype to ATen, which needs a GPU")
    gemm.check(Problem.parse("bmm-f16-2x17x15x1-outf32"))


@pytest.mark.needs("gpu")
@pytest.mark.parametrize("problem", SMALL)
def test_aten_is_right(gemm, problem):
    gemm.check(Request(Problem.parse(problem), Aten()))
