"""mm and addmm are right in all that torch.compile generates around a Triton template."""

import functools

import pytest

from gemmcheck.backends.function import MaxAutotune
from gemmcheck.cases import functions as cases
from gemmcheck.checker import Request
from gemmcheck.problem import Problem
from gemmcheck.problem.layouts import BIAS_SHAPES, MATRIX_LAYOUTS, arranged

MM = Problem.parse("mm-f16-37x24x56")
ADDMM = Problem.parse("addmm-bf16-37x24x56-bias24-alpha2-beta0.5")
CUBE = Problem.parse("mm-f16-24x24x24")
premerge = pytest.mark.tier("premerge")
each = functools.partial(cases.each, cases.through_triton)


@each(
    (arranged(MM, "sliced", "stepped"), ""),
    (arranged(CUBE, b="transposed"), "shared=a+b"),
    (ADDMM, "fused=relu,dynamic=m48"),
    (Problem.parse("mm-f16-37x21x55"), "mode=padded"),
)
def test_one_of_each_kind(gemm, case):
    gemm.check(case)


@premerge
@each(*cases.views(MM, "ab", MATRIX_LAYOUTS), cases.diagonal(MM))
def test_operands_may_be_views_passed_in_or_made_inside(gemm, case):
    gemm.check(case)


@premerge
@each(*((arranged(ADDMM, bias=bias), words) for bias in BIAS_SHAPES for words in ("", "fused=relu")))
def test_the_bias_may_have_any_shape_that_broadcasts(gemm, case):
    gemm.check(case)


@premerge
@each(
    *(
        (problem, f"shared=a+b,views={views}")
        for b in ("contiguous", "transposed")
        for problem in cases.shared_storage(arranged(CUBE, b=b))
        for views in ("passed", "sliced")
    ),
    *(
        (Problem.parse(f"addmm-f16-24x24x24-bias{bias}"), f"shared={shared},views={views}")
        for bias, shared in (("24", "b+bias"), ("24x24", "a+bias"), ("24x24", "a+b+bias"))
        for views in ("passed", "sliced")
    ),
)
def test_operands_may_share_storage(gemm, case):
    gemm.check(case)


@premerge
@each(
    *cases.fused(MM),
    *cases.fused(ADDMM),
    # Benchmarks may also decide against fusing.
    (arranged(MM, "stepped", "stepped"), "mode=unfused"),
    (ADDMM, "fused=negate+relu,mode=unfused"),
    (Problem.parse("addmm-f16-37x24x56"), "fused=add+relu,mode=unfused"),
    *(
        (Problem.parse(f"addmm-{dtype}-37x24x56-bias{bias}"), f"fused={steps}")
        for dtype, bias in (("f16", "24"), ("f32", "37x24"))
        for steps in ("add", "add+relu", "relu")
    ),
)
def test_pointwise_operations_may_be_fused_in(gemm, case):
    gemm.check(case)


@premerge
@each(
    *cases.dynamic(lambda m, n, k: Problem("mm", "f16", m, n, k), step=1),
    *cases.dynamic(
        lambda m, n, k: arranged(Problem("addmm", "bf16", m, n, k), "sliced", "transposed", "matrix"), step=1
    ),
)
def test_dynamic_sizes_may_take_other_values(gemm, case):
    gemm.check(case)


@premerge
@each(
    (MM, "dynamic=m48,mode=unbacked"),
    (arranged(ADDMM, b="transposed"), "dynamic=m48,mode=unbacked"),
    (Problem.parse("mm-bf16-37x24x56"), "dynamic=m48+n32+k64,mode=unbacked"),
)
def test_a_size_may_depend_on_data(gemm, case):
    gemm.check(case)


@premerge
@each(
    *((Problem.of("mm", shape, "f16"), "mode=padded") for shape in ("37x24x56", "40x21x56", "40x24x55")),
    *(
        (
            arranged(Problem.parse("addmm-bf16-37x21x55-alpha2-beta0.5"), b="transposed", bias=bias),
            "mode=padded",
        )
        for bias in ("row", "column", "matrix", "single")
    ),
    (Problem.parse("mm-f32-37x21x55"), "mode=padded,dynamic=m48"),
    (Problem.parse("mm-f16-97x97x1"), ""),
    (Problem.parse("addmm-f16-37x24x1-bias24-alpha2-beta0.5"), ""),
)
def test_inductor_may_pad_or_rewrite_the_shape(gemm, case):
    gemm.check(case)


@premerge
@pytest.mark.parametrize("problem", ["mm-f16-16x16x512-b1:512", "addmm-f16-16x16x512-b1:512-bias16"])
def test_a_subgraph_may_copy_b_first(gemm, problem):
    def subgraphs(candidates):
        return [candidate for candidate in candidates if not candidate.config]

    request = Request(Problem.parse(problem), select=subgraphs)
    offer = gemm.run.checker.offer(request)
    if not (offer.findings or subgraphs(offer.candidates)):
        pytest.skip("this torch offers no subgraph choice on this target")
    gemm.check(request)


@pytest.mark.needs("gpu")
@each((MM, "mode=aot"), (ADDMM, "mode=aot,fused=relu"))
def test_aot_inductor_gives_the_same(gemm, case):
    gemm.check(case)


@premerge
@pytest.mark.needs("gpu")
@pytest.mark.parametrize("case", [Request(problem, MaxAutotune()) for problem in (MM, ADDMM)], ids=str)
def test_whatever_wins_autotuning_is_right(gemm, case):
    gemm.check(case)


@pytest.mark.known_issue("unfused-addmm-loses-scalars")
@each((Problem.parse("addmm-f32-2x2x3-bias2-alpha0.5-beta0.5"), "fused=relu"))
def test_alpha_and_beta_survive_a_relu(gemm, case):
    gemm.check(case)


@pytest.mark.known_issue("unfused-addmm-reads-ignored-bias")
@each((Problem.parse("addmm-f32-64x64x64-bias64-beta0"), "fused=relu"))
def test_beta_of_zero_keeps_a_nan_bias_out_under_a_relu(gemm, case):
    gemm.check(case)
