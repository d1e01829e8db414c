"""mm, addmm and bmm are right in all that torch.compile generates around a CK instance.

Four instances serve every case, and the other CK tests build them too.
"""

import functools

import pytest

from gemmcheck.cases import functions as cases
from gemmcheck.cases.ck import in_form
from gemmcheck.problem import Problem
from gemmcheck.problem.layouts import arranged

pytestmark = pytest.mark.needs("ck")

MM = in_form("mm", "f16-rr", 37, 24, 56)
LINEAR = in_form("mm", "bf16-rc", 37, 24, 56)
ADDMM = in_form("addmm", "f16-rr", 37, 24, 56)
BMM = in_form("bmm", "bf16-rc", 21, 24, 40)
CUBES = [in_form(op, form, 24, 24, 24) for op, form in (("mm", "f16-rr"), ("bmm", "bf16-rc"))]
ROW_MAJOR = ("contiguous", "shifted", "padded", "sliced", "stepped", "broadcast-rows", "overlapping")
premerge = pytest.mark.tier("premerge")
each = functools.partial(cases.each, cases.through_ck)


@each((arranged(MM, a="stepped"), "fused=relu"), (ADDMM, "dynamic=m48"))
def test_the_wrapper_calls_the_instance(gemm, case):
    gemm.check(case)


@premerge
@each(
    *cases.views(MM, "ab", ROW_MAJOR),
    *cases.views(LINEAR, "b", ("transposed", "padded-transposed", "broadcast-columns")),
    *cases.views(BMM, "a", ("contiguous", "shifted", "stepped", "broadcast-batch", "batch-inside")),
    *((arranged(ADDMM, bias=bias), "") for bias in ("row", "matrix", "one-row")),
    cases.diagonal(MM),
)
def test_operands_may_be_views_passed_in_or_made_inside(gemm, case):
    gemm.check(case)


@premerge
@each(
    # With B starting where A does, a passed B is A itself, as in the test of that known issue.
    *((problem, "shared=a+b,views=passed") for problem in list(cases.shared_storage(CUBES[0]))[1:]),
    *((problem, "shared=a+b,views=passed") for problem in cases.shared_storage(CUBES[1])),
    (ADDMM, "shared=b+bias,views=passed"),
    (CUBES[1], "shared=a+b"),
)
def test_operands_may_share_storage(gemm, case):
    gemm.check(case)


@premerge
@each(
    *cases.fused(MM),
    (BMM, "fused=relu"),
    (ADDMM, "fused=transpose"),
    (Problem.parse("addmm-f16-37x24x56"), "fused=add+relu"),
)
def test_pointwise_operations_may_come_before_and_after(gemm, case):
    gemm.check(case)


@premerge
@each(
    *cases.dynamic(lambda m, n, k: in_form("addmm", "f16-rr", m, n, k, bias="matrix"), step=8),
    *cases.dynamic(lambda m, n, k: in_form("mm", "bf16-rc", m, n, k), step=8),
    *((in_form("bmm", "bf16-rc", 21, 24, 40, batch=batch), "dynamic=batch4+m48") for batch in (2, 9)),
)
def test_dynamic_sizes_may_take_other_values(gemm, case):
    gemm.check(case)


@premerge
@each(
    (in_form("mm", "f16-rr", 37, 21, 55), "mode=padded"),
    (in_form("addmm", "f16-rr", 37, 21, 55, bias="matrix"), "mode=padded"),
    (BMM, "mode=padded"),
)
def test_inductor_may_pad_the_shape(gemm, case):
    gemm.check(case)


@premerge
@pytest.mark.needs("gpu")
@each(*((problem, "mode=aot") for problem in (MM, ADDMM, BMM)))
def test_aot_inductor_gives_the_same(gemm, case):
    gemm.check(case)


@pytest.mark.known_issue("ck-loses-view-offset")
@each((Problem.parse("mm-f16-16x16x16-a+16"), "views=strided"))
def test_a_view_made_inside_keeps_its_offset(gemm, case):
    gemm.check(case)


@pytest.mark.known_issue("ck-refusal-is-ignored")
@each((Problem.parse("mm-f16-16x16x17"), "dynamic=k16"))
def test_a_dynamic_size_that_the_instance_refuses_still_gets_a_result(gemm, case):
    gemm.check(case)


@pytest.mark.known_issue("ck-is-fused-into")
@each((MM, "fused=relu,mode=sole"))
def test_an_instance_that_is_the_only_choice_compiles_beside_a_pointwise_operation(gemm, case):
    gemm.check(case)


@premerge
@pytest.mark.known_issue("ck-buffer-used-twice")
@each((CUBES[0], "shared=a+b,views=passed"))
def test_a_matrix_may_be_multiplied_by_itself(gemm, case):
    gemm.check(case)
