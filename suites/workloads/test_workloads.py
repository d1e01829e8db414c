"""Every candidate is right on the GEMMs of real models: the user's own, and those in fixtures/workloads."""

import pytest

from gemmcheck import workloads
from gemmcheck.backends.ck import Ck
from gemmcheck.checker import Request
from gemmcheck.ck.instances import SERVED
from gemmcheck.harness.run import RUN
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


def is_for_ck(problem):
    return problem.op == "scaled_mm" or (problem.op in SERVED and not problem.is_special)


def pytest_generate_tests(metafunc):
    if metafunc.function is test_the_users_problem_is_right:
        workload = metafunc.config.stash[WORKLOAD]
        metafunc.parametrize(
            "case", list(cases_in(workload)) if workload else [skipped("none", "needs --gemm-shapes FILE")]
        )
    if metafunc.function is test_the_users_problem_is_right_through_ck:
        workload, run = metafunc.config.stash[WORKLOAD], metafunc.config.stash[RUN]
        backend = Ck(first=run.by_tier(1, 4, 8))
        served = [each for each in (workload.calls if workload else ()) if is_for_ck(each) and each.flops]
        cases = [pytest.param(Request(each, backend), id=str(each)) for each in served]
        metafunc.parametrize(
            "case", cases or [skipped("none", "needs --gemm-shapes FILE with a GEMM for CK")]
        )


def test_the_users_problem_is_right(gemm, case):
    with gemm.skipping_what_is_not_served():
        gemm.check(case)


@pytest.mark.needs("ck")
def test_the_users_problem_is_right_through_ck(gemm, case):
    """With the instances that serve the most shapes, whose builds all problems of a form share."""
    with gemm.skipping_what_is_not_served():
        result = gemm.run.result(case)
    if not (result.offered or result.findings) or len(result.having("rejected")) == result.offered > 0:
        pytest.skip("CK has no instance for this problem")
    gemm.judge(result)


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
