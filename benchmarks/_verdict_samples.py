"""Takes the samples that `verdicts` judges: five problems in each of 40 processes on one GPU."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import replace

from tqdm import tqdm

from gemmcheck.backends.aten import Aten
from gemmcheck.backends.triton import Triton
from gemmcheck.checker import Checker, Request
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.problem import Problem
from gemmcheck.support.files import write_atomically
from gemmcheck.support.workers.pool import Pool
from gemmcheck.timing import timer
from gemmcheck.timing.stopwatch import Stopwatch
from gemmcheck.timing.timer import Plan

PROCESSES = 40
REPLAYED = {
    "mm-f16-256x256x6400": TritonConfig(32, 32, 32, num_stages=8),
    "mm-bf16-128x8192x6400": TritonConfig(128, 64, 32, num_stages=6),
    "addmm-f16-1024x2048x6400": TritonConfig(128, 128, 32, num_stages=5, num_warps=8),
    "bmm-bf16-8x512x1024x6400": TritonConfig(128, 128, 32, num_stages=4),
    "mm-f16-4096x4096x6400": TritonConfig(128, 256, 32, num_stages=4, num_warps=8),
}
REFERENCED = (
    "mm-f16-1024x1024x6400",
    "addmm-f16-2048x2048x2560",
    "mm-bf16-128x8192x6400",
    "bmm-bf16-8x512x1024x6400",
    "mm-f16-4096x4096x6400",
)


def with_more_k(name, percent):
    """Every variant has the strides of the one with 5% more, so all can run on its operands."""
    problem = Problem.parse(name)
    widest = replace(problem, k=problem.k * 105 // 100)
    strides = {f"{operand}_strides": widest.operands[operand].strides for operand in "ab"}
    return replace(problem, k=round(problem.k * (1 + float(percent) / 100)), **strides)


def checked(checker, problem, backend):
    result, passed = timer.passing(checker, Request(problem, backend))
    assert passed, result
    return Stopwatch(checker).winner(passed, None).candidate


def replayed(checker, name):
    """The Triton kernel and its variants, all in the same rounds."""
    backend = Triton(configs=(REPLAYED[name],))
    arms = {each: checked(checker, with_more_k(name, each), backend) for each in ("0", "0.5", "1", "2")}
    # One more byte makes the driver load the unchanged kernel a second time, as it does after a rebuild.
    binary = arms["0"].binary
    arms["old"] = replace(arms["0"], binary=replace(binary, content=binary.content + b"\0"))
    return arms


def referenced(checker, name):
    """ATen and its variant, each in rounds of its own beside the reference."""
    reference = Stopwatch(checker).reference(with_more_k(name, "0"), None).candidate
    return {each: [checked(checker, with_more_k(name, each), Aten()), reference] for each in ("0", "5")}


def load_libraries():
    import torch

    matrix = torch.randn(256, 256, dtype=torch.float16, device="cuda")
    torch.addmm(matrix[0], matrix, matrix).cpu()


def sample(method, target, built):
    """What a worker does for `timer.measure`, in a process that has no need to load Inductor."""
    from gemmcheck.devices.gpu import Gpu
    from gemmcheck.timing import rounds

    def times(name, percent, candidates):
        with Gpu(target).reserved(alone=True):
            kernels = [candidate.build(target) for candidate in candidates]
            return rounds.run(with_more_k(name, percent), kernels, Plan().rounds, Plan().seconds)

    if method == "replay":
        return {
            name: dict(zip(arms, times(name, "5", arms.values()), strict=True))
            for name, arms in built.items()
        }
    return {
        name: {each: times(name, each, pair) for each, pair in arms.items()} for name, arms in built.items()
    }


def measure(method, path):
    """The processes start side by side, and then have the GPU one after the other."""
    build, names = (replayed, REPLAYED) if method == "replay" else (referenced, REFERENCED)
    with ExitStack() as stack:
        pools = [Pool(1, {}, dict) for _ in range(PROCESSES)]
        for pool in pools:
            stack.callback(pool.close)
        with Checker("gpu") as checker, ThreadPoolExecutor(len(names)) as threads:
            starting = [pool.submit(load_libraries) for pool in pools]
            target = Stopwatch(checker).target
            built = dict(zip(names, threads.map(lambda name: build(checker, name), names), strict=True))
        wait(starting)
        document = {"format_version": 1, **target.to_json(), "processes": []}
        for pool in tqdm(pools, unit="process"):
            document["processes"].append(pool.submit(sample, method, target, built).result())
            pool.close()
            write_atomically(path, gzip.compress(json.dumps(document).encode(), 6, mtime=0))
