"""Each nightly run takes another stretch of all the instances, each on a problem that is made for it."""

import pytest

from gemmcheck.backends.ck import Ck
from gemmcheck.cases.ck import made_for
from gemmcheck.checker import Request
from gemmcheck.ck import rotation
from gemmcheck.ck.toolchain import toolchain_for
from gemmcheck.harness.run import RUN

pytestmark = [pytest.mark.needs("ck"), pytest.mark.tier("nightly")]

INSTANCES_PER_RUN = 32  # with --gemm-budget, more follow for as long as there is time


def pytest_generate_tests(metafunc):
    run = metafunc.config.stash[RUN]
    cases = [pytest.param(None, None, id="pool")]  # deselected by its tier, or skipped for lack of CK
    if run.tier == "nightly" and not run.lacks("ck"):
        pool = rotation.pool(toolchain_for(run.checker.target))
        turn = rotation.turn(pool, run.seed, INSTANCES_PER_RUN)
        if metafunc.config.option.gemm_budget:
            start = pool.index(turn[0])
            turn = pool[start:] + pool[:start]
        cases = [
            pytest.param(
                Request(made_for(op, instance), Ck(instance.name)),
                instance,
                id=f"{op}-{instance.name}",
                marks=[pytest.mark.spare_time] * (number >= INSTANCES_PER_RUN),
            )
            for number, (op, instance) in enumerate(turn)
        ]
    metafunc.parametrize(("case", "instance"), cases)


def test_any_instance_is_right(gemm, case, instance):
    ck, result = toolchain_for(gemm.target), gemm.run.result(case)
    if result.executed:
        rotation.record((case.problem.op, instance), ck, str(gemm.target))
    gemm.notes.append(rotation.progress(ck, str(gemm.target), gemm.run.seed))
    if not result.findings and len(result.having("rejected")) == result.offered:
        pytest.skip(f"{'CK' if result.offered else 'Inductor'} does not run this instance on {gemm.target}")
    gemm.judge(result)
