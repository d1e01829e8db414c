"""bmm and baddbmm are right in all that torch.compile generates around a Triton template."""

import functools

import pytest

from gemmcheck.backends.function import MaxAutotune
from gemmcheck.cases import functions as cases
from gemmcheck.checker import Request
from gemmcheck.problem import Problem
from gemmcheck.problem.layouts import arranged, layout_names

BMM = Problem.parse("bmm-bf16-3x21x24x40")
BADDBMM = Problem.parse("baddbmm-f16-3x21x24x40-bias3x1x24-alpha2-beta0.5")
CUBE = Problem.parse("bmm-f16-2x24x24x24")
premerge = pytest.mark.tier("premerge")
each = functools.partial(cases.each, cases.through_triton)


@each((arranged(BMM, "batch-inside", "broadcast-batch"), "fused=relu"))
def test_attention_heads_may_meet_one_matrix_under_a_relu(gemm, case):
    gemm.check(case)


@premerge
@each(*cases.views(BMM, "ab", layout_names("bmm")), cases.diagonal(BMM))
def test_batches_may_be_views_passed_in_or_made_inside(gemm, case):
    gemm.check(case)


@premerge
@each(
    *(
        (problem, f"shared=a+b,views={views}")
        for problem in cases.shared_storage(arranged(CUBE, b="transposed"))
        for views in ("passed", "sliced")
    ),
    (Problem.parse("baddbmm-f16-2x24x24x24-bias2x24x24"), "shared=a+b+bias,views=passed"),
)
def test_batches_may_share_storage(gemm, case):
    gemm.check(case)


@premerge
@each(
    *cases.fused(BMM),
    (BMM, "fused=negate+relu,mode=unfused"),
    (BADDBMM, "fused=relu"),
    (Problem.parse("baddbmm-f16-3x21x24x40"), "fused=add"),
)
def test_pointwise_operations_may_be_fused_in(gemm, case):
    gemm.check(case)


@premerge
@each(
    *cases.dynamic(lambda m, n, k: Problem("bmm", "f16", m, n, k, batch=3), step=1),
    *(
        (Problem("baddbmm", "f16", 21, 24, 40, batch, bias=(batch, 1, 24)), "dynamic=batch4")
        for batch in (2, 9)
    ),
    (BMM, "dynamic=batch4,mode=unbacked"),
    (BADDBMM, "dynamic=m48,mode=unbacked"),
)
def test_dynamic_sizes_may_take_other_values(gemm, case):
    gemm.check(case)


@premerge
@each(
    *(
        (Problem.of("bmm", shape, "f16"), "mode=padded")
        for shape in ("2x21x24x40", "2x24x21x39", "2x1x21x39")
    ),
    (arranged(BMM, "broadcast-batch", "transposed"), "mode=padded"),
)
def test_inductor_may_pad_the_shape(gemm, case):
    gemm.check(case)


@premerge
@pytest.mark.needs("gpu")
@each((BMM, "mode=aot"), (BADDBMM, "mode=aot"))
def test_aot_inductor_gives_the_same(gemm, case):
    gemm.check(case)


@premerge
@pytest.mark.needs("gpu")
def test_whatever_wins_autotuning_is_right(gemm):
    gemm.check(Request(BMM, MaxAutotune()))
