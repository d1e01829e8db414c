"""The `ck4inductor` package is whole. When it is not, autotuning drops CK and says nothing."""

import pytest

from gemmcheck.backends.ck import Ck
from gemmcheck.cases.ck import in_form
from gemmcheck.checker import Request
from gemmcheck.ck import package_checks
from gemmcheck.ck.toolchain import toolchain_for
from gemmcheck.core.results import Finding
from gemmcheck.support.errors import CannotCheck

pytestmark = pytest.mark.needs("ck")


@pytest.fixture
def ck(gemm):
    toolchain = toolchain_for(gemm.target)
    gemm.notes.append(f"CK package: {toolchain.package}")
    return toolchain


def findings(kind, faults, ck):
    return [Finding(kind, f"{fault}; in {ck}") for fault in faults]


def test_it_offers_every_name_that_inductor_imports(gemm, ck):
    gemm.report(findings("no-candidates", package_checks.import_faults(ck), ck))


def test_its_headers_are_there_and_so_is_the_generated_config(gemm, ck):
    gemm.report(findings("compile-error", package_checks.header_faults(ck), ck))


def test_it_lists_instances_for_every_dtype_and_layout(gemm, ck):
    gemm.report(findings("no-candidates", package_checks.list_faults(ck), ck))


def test_its_commit_is_the_one_that_torch_pins(ck):
    try:
        faults = package_checks.pin_faults(ck, package_checks.torch_pin())
    except CannotCheck as unknown:
        pytest.skip(str(unknown))
    assert not faults


@pytest.mark.parametrize(
    "case",
    [
        Request(in_form(op, form, 64, 64, 64), Ck(first=1))
        for op, form in (("mm", "f16-rr"), ("addmm", "f16-rr"), ("bmm", "bf16-rc"))
    ],
    ids=str,
)
def test_each_op_gets_a_candidate_that_builds_and_runs(gemm, case):
    gemm.check(case)
