"""What a worker is offered does not depend on the jobs that it ran before."""

import pytest
from edited_torch import install

from gemmcheck.backends.triton import Triton
from gemmcheck.cases.functions import through_triton
from gemmcheck.checker import Checker, Request
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.problem import Problem
from gemmcheck.support import variables

SMALL = Problem.parse("mm-f16-37x21x55")
JOBS = [
    through_triton(SMALL, "fused=relu"),
    through_triton(SMALL, "mode=padded"),
    through_triton(SMALL, "dynamic=m48"),
    Request(SMALL, Triton((TritonConfig(16, 16, 16, kpack=2),), forward_options=True)),
    Request(Problem.parse("mm-f16-16x16x64"), Triton(exhaustive=True)),
    Request(Problem.parse("addmm-tf32-256x256x256")),
    Request(Problem.parse("mm-bf16-16x16x512-b1:512")),
    Request(Problem.parse("bmm-f32-2x256x256x256")),
]


def offers(jobs):
    with Checker("gfx942") as checker:
        found = [checker.offer(job).candidates for job in jobs]
    return [
        [(each.name, dict(each.config), getattr(each, "source", None)) for each in some] for some in found
    ]


@pytest.mark.slow
def test_one_worker_makes_the_same_offers_in_either_order(monkeypatch):
    monkeypatch.setenv("GEMMCHECK_WORKERS", "1")
    forward = offers(JOBS)
    assert all(forward)
    assert offers(JOBS[::-1])[::-1] == forward


def test_a_whole_function_does_not_change_the_assembler_of_later_kernels(monkeypatch, tmp_path):
    monkeypatch.setenv("GEMMCHECK_WORKERS", "1")
    shipping_one = ("torch/_inductor/runtime/compile_tasks.py", '"bin" / "ptxas"', '"/bin/true"')
    with Checker("gfx942", install(tmp_path, shipping_one)) as checker:
        before = checker.pool.submit(variables.of_triton).result()
        checker.check(JOBS[0])
        assert checker.pool.submit(variables.of_triton).result() == before
    assert before["TRITON_PTXAS_PATH"] == "/bin/true"
