"""A suite with one result of every sort, for the report's tests. It needs the `pretended_gpu` plugin."""

import pytest

from gemmcheck.core.results import CandidateResult, Finding, ProblemResult
from gemmcheck.problem import Problem

AWKWARD = "</script><b id=typed>a & b</b> ``` | *c* [d](e) @f ]]> \x1b[31m µ"
KNOWN = "template-reads-ignored-bias"


def judge(gemm, problem, **changes):
    """Four candidates. The changes apply to the two that have kpack 2."""
    result = ProblemResult(Problem.parse(problem), "triton", f"gemmcheck check {problem}", offered=4)
    for tile, kpack in [(16, 1), (16, 2), (32, 1), (32, 2)]:
        fields = {"status": "passed", "executed": True, "config": {"BLOCK_M": tile, "kpack": kpack}}
        fields["command"] = f"{result.command} --config BLOCK_M={tile},kpack={kpack}"
        fields |= changes if kpack == 2 else {}
        result.candidates.append(CandidateResult(f"mm-{tile}x16-kpack{kpack}", "triton", **fields))
    gemm.judge(result)


def test_right(gemm):
    gemm.notes.append(AWKWARD)
    judge(gemm, "mm-f16-16x16x16", share=0.25)


@pytest.mark.parametrize("size", [33, 65])
def test_wrong(gemm, size):
    finding = Finding("wrong-result", AWKWARD, picture=["09", "00"])
    judge(gemm, f"mm-f16-{size}x16x16", status="failed", findings=[finding])


def test_known(gemm):
    judge(gemm, "addmm-f16-8x8x8", status="failed", findings=[Finding("wrong-result", "NaN", known=KNOWN)])


def test_unchecked(gemm):
    judge(gemm, "bmm-f16-2x8x8x8", status="unchecked", executed=False, reason=AWKWARD)


def test_skipped():
    pytest.skip(AWKWARD)
