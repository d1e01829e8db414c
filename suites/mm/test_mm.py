"""mm and addmm: every Triton candidate that Inductor offers gives the right result and stays in bounds."""

import pytest

from gemmcheck.backends.aten import Aten
from gemmcheck.backends.whole import Compiled
from gemmcheck.cases.designed import Design, request
from gemmcheck.cases.strategies import problems
from gemmcheck.oracle.trials import SPECIAL_VALUES, Trial

design = Design("mm", "addmm")


@pytest.mark.parametrize("case", design.each_op_and_dtype(Trial.GOLDEN))
def test_results_equal_the_golden_values(gemm, case):
    gemm.check(case)


@pytest.mark.parametrize("case", design.each_op_and_dtype(*SPECIAL_VALUES))
def test_special_values_reach_exactly_the_outputs_that_they_should(gemm, case):
    gemm.check(case)


@pytest.mark.parametrize("case", design.epilogues())
def test_any_bias_shape_alpha_and_beta(gemm, case):
    gemm.check(case)


@pytest.mark.parametrize("case", design.layouts())
def test_any_layout_on_either_side(gemm, case):
    gemm.check(case)


@pytest.mark.parametrize("case", design.degenerate_sizes())
def test_sizes_of_zero_and_one(gemm, case):
    gemm.check(case)


@pytest.mark.parametrize("case", design.tile_edges())
def test_sizes_below_on_and_past_a_tile(gemm, case):
    gemm.check(case)


@pytest.mark.parametrize(("op", "dtype"), design.ops_and_dtypes())
def test_any_problem(gemm, op, dtype):
    largest_tile = gemm.run.by_tier(16, 128, 256)
    gemm.holds_for(problems(op, dtype, largest_tile).map(request), examples=(1, 6, 60))


@pytest.mark.needs("gpu")
@pytest.mark.parametrize("case", design.each_op_and_dtype(backend=Aten()))
def test_aten_is_right(gemm, case):
    gemm.check(case)


@pytest.mark.needs("gpu")
@pytest.mark.parametrize("case", design.each_op_and_dtype(backend=Compiled()))
def test_the_winner_of_max_autotune_is_right(gemm, case):
    gemm.check(case)
