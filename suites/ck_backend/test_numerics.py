"""mm, addmm and bmm through CK: the instance gives the right result and stays in bounds.

A build takes most of a minute, so the cases share the few instances that come first for each form
(dtype and operand order). test_rotation.py reaches the others.
"""

import pytest

from gemmcheck.backends.ck import Ck
from gemmcheck.cases.ck import LAYOUTS, PADDINGS, in_form, needing, problems
from gemmcheck.checker import Request
from gemmcheck.ck.instances import SERVED
from gemmcheck.oracle.trials import SPECIAL_VALUES, Trial
from gemmcheck.problem.layouts import arranged

pytestmark = pytest.mark.needs("ck")
premerge = pytest.mark.tier("premerge")

FORMS = [(op, form) for op in ("bmm", "mm", "addmm") for form in SERVED[op]]
SMOKE = [("bmm", "bf16-rc"), ("mm", "f16-rr"), ("mm", "bf16-rc"), ("addmm", "f16-rr"), ("addmm", "bf16-rc")]


def case(problem, *trials, marks=(), **selection):
    backend = Ck(**{"first": 2 if problem.op == "bmm" else 1, **selection})
    name = "-".join([str(problem), *(str(value).strip("*-") for value in selection.values())])
    return pytest.param(Request(problem, backend, trials), id=name, marks=marks)


def tier(op, form):
    return () if (op, form) in SMOKE else premerge


def each_form(*trials):
    return [case(in_form(op, form, 24, 16, 136), *trials, marks=tier(op, form)) for op, form in FORMS]


@pytest.mark.parametrize("case", each_form(Trial.GOLDEN))
def test_results_equal_the_golden_values(gemm, case):
    gemm.check(case)


@pytest.mark.parametrize(
    "case",
    [
        case(in_form("addmm", "f16-rr", 37, 72, 264, bias=bias))
        for bias in ("column", "transposed", "row", "one-row", "matrix")
    ],
)
def test_any_bias_shape(gemm, case):
    gemm.check(case)


@premerge
@pytest.mark.parametrize("case", [case(in_form("addmm", "f16-rr", 37, 72, 264, alpha=-0.1, beta=3))])
def test_alpha_and_beta_need_not_be_positive_or_exact_in_binary(gemm, case):
    gemm.check(case)


@pytest.mark.parametrize("case", each_form(*SPECIAL_VALUES))
def test_special_values_reach_exactly_the_outputs_that_they_should(gemm, case):
    gemm.check(case)


@pytest.mark.parametrize(("op", "form"), [pytest.param(*each, marks=tier(*each)) for each in FORMS])
def test_any_problem(gemm, op, form):
    cases = problems(op, form).map(lambda problem: Request(problem, Ck(first=1)))
    gemm.holds_for(cases, examples=(6, 25, 200))


@pytest.mark.parametrize(
    "case",
    [
        case(arranged(in_form("bmm", "bf16-rc", 24, 40, 136), a, b))
        for a, b in [
            *((a, "transposed") for a in (*LAYOUTS["r"], "broadcast-batch", "batch-inside")),
            *(("contiguous", b) for b in LAYOUTS["c"][1:]),
        ]
    ],
)
def test_any_batch_stride(gemm, case):
    gemm.check(case)


@pytest.mark.parametrize(
    "case",
    [
        case(in_form("mm", form, 40, 72, k), split_k=splits, marks=tier("mm", form))
        for form in SERVED["mm"]
        for k, splits in ((1024, 4), (1000, 3), (136, 2))
    ],
)
def test_split_k_sums_every_part_once(gemm, case):
    if case.problem.dtype == "bf16" and gemm.target.name == "gfx90a":
        pytest.skip("CK refuses to split K in bf16 on gfx90a, which has no atomic addition for it")
    gemm.check(case)


@premerge
@pytest.mark.parametrize(
    "case",
    [
        case(
            needing(padding, "bmm", "bf16-rc", (128, 128, 256)),
            instance=f"*-{padding}Padding-*" if padding else "*-Default-*",
            first=1,
        )
        for padding in PADDINGS
    ],
)
def test_each_specialisation_pads_what_it_names(gemm, case):
    gemm.check(case)


@premerge
@pytest.mark.parametrize(
    "case",
    [
        case(problem, first=1)
        for problem in (
            in_form("bmm", "bf16-rc", 35, 68, 130),
            in_form("mm", "bf16-cr", 34, 18, 67),
            in_form("mm", "bf16-cc", 34, 18, 66),
        )
    ],
)
def test_sizes_that_only_narrow_vectors_fit(gemm, case):
    gemm.check(case)


@premerge
@pytest.mark.parametrize("pipeline", ["v2", "v3", "v4", "v5"])
def test_each_pipeline_with_each_number_of_tiles_left_after_its_main_loop(gemm, pipeline):
    """A pipeline prefetches up to eight tiles of K, and has a kernel for each remainder."""
    for tiles in range(9, 17):
        problem = in_form("bmm", "bf16-rc", 40, 72, 64 * tiles - 32 * (tiles % 2), batch=1)
        gemm.check(Request(problem, Ck(f"*-{pipeline}-*", first=1), (Trial.INTEGERS,)))


@premerge
@pytest.mark.parametrize(
    "case",
    [
        case(in_form("mm", "bf16-rc", 1100, 1304, 1024)),
        case(in_form("mm", "bf16-rc", 32768, 32768, 128)),
        case(in_form("bmm", "bf16-rc", 1024, 1024, 1024, batch=2050), first=1),
    ],
)
def test_sizes_up_to_2_gib_a_matrix(gemm, case):
    gemm.check(case)
