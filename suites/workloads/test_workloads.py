"""Every candidate is right on the GEMMs of real models: the user's own, and those in fixtures/workloads."""

import pytest

from gemmcheck import workloads
from gemmcheck.checker import Request
from gemmcheck.harness.workload import WORKLOAD
from gemmcheck.support.files import FIXTURES


def skipped(name, reason):
    return pytest.param(None, id=name, marks=pytest.mark.skip(reason=reason))


def cases_in(workload):
    for entry in workload.entries:
        yield (
            pytest.param(Request(entry.problem), id=str(entry))
            if entry.problem
            else skipped(str(entry), entry.reason)
        )
    for line, reason in workload.skipped:
        yield skipped(f"line{line}", f"line {line} could not be read: {reason}")


def pytest_generate_tests(metafunc):
    if metafunc.function is test_the_users_problem_is_right:
        workload = metafunc.config.stash[WORKLOAD]
        metafunc.parametrize(
            "case", list(cases_in(workload)) if workload else [skipped("none", "needs --gemm-shapes FILE")]
        )


def test_the_users_problem_is_right(gemm, case):
    gemm.check(case)


@pytest.mark.tier("nightly")
@pytest.mark.needs("gpu")
@pytest.mark.parametrize(
    "case",
    [
        pytest.param(Request(problem), id=f"{path.stem}-{problem}")
        for path in sorted((FIXTURES / "workloads").glob("*.csv"))
        for problem in workloads.read(path).calls
    ],
)
def test_a_published_models_problem_is_right(gemm, case):
    gemm.check(case)
