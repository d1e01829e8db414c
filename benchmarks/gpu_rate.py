"""Candidates checked per second on a GPU from empty caches, against one torch.compile per candidate."""

import os
import tempfile
import time

from gemmcheck.checker import Checker, Request
from gemmcheck.problem import Problem

PROBLEMS = [
    Problem.of(op, f"{'2x' * op.endswith('bmm')}{shape}", dtype)
    for op in ("mm", "addmm", "bmm", "baddbmm")
    for dtype in ("f16", "bf16")
    for shape in ("133x259x77", "256x256x256", "288x160x192")
]
_WARM_UP, _TINY = Problem.parse("mm-f16-128x128x128"), Problem.parse("mm-f16-16x16x16")


def compile_each_candidate(problem: Problem) -> tuple[int, float]:
    """Runs in a worker: the plain way to test every candidate."""
    from unittest.mock import patch

    import torch
    from torch._inductor import config
    from torch._inductor.select_algorithm import AlgorithmSelectorCache

    from gemmcheck.problem.tensors import call, torch_dtype

    dtype = torch_dtype(problem, "a")
    operands = [torch.randn(each.shape, dtype=dtype, device="cuda") for each in problem.operands.values()]
    expected = call(problem, *operands)
    original, index, count = AlgorithmSelectorCache.__call__, 0, 1

    def force(selector, name, choices, *args, **kwargs):
        nonlocal count
        count = len(choices)
        return original(selector, name, [choices[index]], *args, **kwargs)

    settings = {"max_autotune": True, "max_autotune_gemm_backends": "TRITON", "fx_graph_cache": False}
    start = time.perf_counter()
    with config.patch(settings), patch.object(AlgorithmSelectorCache, "__call__", force):
        while index < count:
            torch._dynamo.reset()
            try:
                result = torch.compile(lambda *tensors: call(problem, *tensors), dynamic=False)(*operands)
                torch.testing.assert_close(result, expected, atol=0.5, rtol=0.05)
            except RuntimeError as error:
                if "out of resource" not in str(error):
                    raise
            index += 1
    return count, time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["GEMMCHECK_CACHE"] = cache
        with Checker("gpu") as checker:
            warming = [checker.start(Request(_WARM_UP)) for _ in range(checker.pool.size)]  # start-up aside
            assert all(each.result().executed for each in warming)
            start = time.perf_counter()
            results = [job.result() for job in [checker.start(Request(each)) for each in PROBLEMS]]
            seconds = time.perf_counter() - start
            checked = sum(len(result.having("passed")) for result in results)
            print(
                f"{checker.target}, {checker.pool.size} workers: {checked} passed in {seconds:.1f} s",
                flush=True,
            )
            # The first problem pays for Dynamo's start-up; the others are a sample of those above.
            runs = [
                checker.pool.submit(compile_each_candidate, each).result()
                for each in (_TINY, *PROBLEMS[::11])
            ]
            count, plain_seconds = (sum(column) for column in zip(*runs[1:], strict=True))
    print(f"one torch.compile per candidate: {count} candidates in {plain_seconds:.1f} s")
    rate, plain_rate = checked / seconds, count / plain_seconds
    print(f"{rate:.1f} against {plain_rate:.1f} candidates a second: {rate / plain_rate:.1f} times the rate")
