"""Every Triton candidate that Inductor offers gives the right result and stays in bounds.

The mm and bmm suites each hold their pair of ops to this.
"""

import pytest

from gemmcheck.backends.aten import Aten
from gemmcheck.backends.function import MaxAutotune
from gemmcheck.cases.designed import DesignedCases, for_each_config, generated, surveyed
from gemmcheck.cases.strategies import problems
from gemmcheck.gate.lowering import installed_configs
from gemmcheck.oracle.trials import SPECIAL_VALUES, Trial

PARTS = 6  # the list is only known once a worker has imported torch, so tests take a part of it each


def conformance_of(plain, biased):
    design = DesignedCases(plain, biased)

    class Conformance:
        @pytest.mark.parametrize("case", design.each_op_and_dtype(Trial.GOLDEN))
        def test_results_equal_the_golden_values(self, gemm, case):
            gemm.check(case)

        @pytest.mark.parametrize("case", design.each_op_and_dtype(*SPECIAL_VALUES))
        def test_special_values_reach_exactly_the_outputs_that_they_should(self, gemm, case):
            gemm.check(case)

        @pytest.mark.parametrize("case", design.epilogues())
        def test_any_bias_shape_alpha_and_beta(self, gemm, case):
            gemm.check(case)

        @pytest.mark.parametrize("case", design.layouts())
        def test_any_layout_on_either_side(self, gemm, case):
            gemm.check(case)

        @pytest.mark.parametrize("case", design.degenerate_sizes())
        def test_sizes_of_zero_and_one(self, gemm, case):
            gemm.check(case)

        @pytest.mark.parametrize("case", design.tile_edges())
        def test_sizes_below_on_and_past_a_tile(self, gemm, case):
            gemm.check(case)

        @pytest.mark.parametrize("case", design.other_choices())
        def test_subgraphs_and_replacement_kernels(self, gemm, case):
            gemm.check(case)

        @pytest.mark.parametrize("case", design.large_and_dense())
        def test_large_in_every_dimension(self, gemm, case):
            gemm.check(case)

        @pytest.mark.parametrize("case", surveyed(plain, biased))
        def test_any_two_features_together(self, gemm, case):
            gemm.check(case)

        @pytest.mark.tier("premerge")
        @pytest.mark.parametrize("part", range(PARTS))
        def test_each_config_on_every_path_of_its_loop_and_its_groups(self, gemm, part):
            configs = gemm.run.checker.pool.submit(installed_configs).result()
            cases = for_each_config(configs[part::PARTS], plain)
            gemm.run.start_early(cases)
            results = [gemm.run.result(case) for case in cases]
            # A default config may be too large for this GPU, and autotuning then drops it.
            fitting = [each for each in results if each.findings or not each.having("rejected")]
            for result in fitting or results:
                gemm.judge(result)

        @pytest.mark.parametrize(("op", "dtype"), design.ops_and_dtypes())
        def test_any_problem(self, gemm, op, dtype):
            # A stepped operand takes a whole compilation for each candidate, which is slow at tf32's sizes.
            without = ["stepped"] * (dtype == "tf32" and gemm.run.tier == "smoke")
            drawn = problems(op, dtype, largest_tile=gemm.run.by_tier(16, 128, 256), without=without)
            gemm.holds_for(drawn.map(lambda each: generated(each, gemm.run.tier)), examples=(1, 6, 60))

        @pytest.mark.needs("gpu")
        @pytest.mark.parametrize("case", design.each_op_and_dtype(backend=Aten()))
        def test_aten_is_right(self, gemm, case):
            gemm.check(case)

        @pytest.mark.needs("gpu")
        @pytest.mark.parametrize("case", design.each_op_and_dtype(backend=MaxAutotune()))
        def test_the_winner_of_max_autotune_is_right(self, gemm, case):
            gemm.check(case)

    return Conformance
