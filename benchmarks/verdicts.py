"""How often the timing verdict cries wolf, and how small a slowdown it finds.

Prints the figures for the samples in fixtures/timing. `--measure FILE` first takes new ones on the GPU.
A kernel is slowed by giving it more K on the same operands.
"""

import argparse
import gzip
import json
import os
import statistics
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from gemmcheck.backends.aten import Aten
from gemmcheck.backends.triton import Triton
from gemmcheck.checker import Checker, Request
from gemmcheck.files import FIXTURES
from gemmcheck.problem import Problem
from gemmcheck.timing import intervals, timer
from gemmcheck.timing.stopwatch import Stopwatch
from gemmcheck.triton_config import TritonConfig

SAMPLES = FIXTURES / "timing" / "h100_40_processes.json.gz"
K, EXTRA_K = 6400, {"0": 0, "0.5": 32, "1": 64, "2": 128, "5": 320}  # by percent
KERNELS = {
    "mm-f16-256x256": TritonConfig(32, 32, 32, num_stages=8, num_warps=4),
    "mm-bf16-128x8192": TritonConfig(128, 64, 32, num_stages=6),
    "addmm-f16-1024x2048": TritonConfig(128, 128, 32, num_stages=5, num_warps=8),
    "bmm-bf16-8x512x1024": TritonConfig(128, 128, 32, num_stages=4),
    "mm-f16-4096x4096": TritonConfig(128, 256, 32, num_stages=4, num_warps=8),
}
REPLAYED = ("0", "0.5", "1", "2")
REFERENCED = [(backend, percent) for backend in ("triton", "aten") for percent in ("0", "5")]


def problem_with(name, percent):
    widest = Problem.parse(f"{name}x{K + max(EXTRA_K.values())}")
    strides = {f"{operand}_strides": widest.operands[operand].strides for operand in "ab"}
    return replace(widest, k=K + EXTRA_K[percent], **strides)


def build(checker, name):
    """The stored kernels and ATen, each checked by the oracle, and the reference."""
    stopwatch, kernels = Stopwatch(checker), {}
    backends = {"triton": Triton(configs=(KERNELS[name],)), "aten": Aten()}
    for backend, percent in {*REFERENCED, *(("triton", percent) for percent in REPLAYED)}:
        result, passed = timer.passing(checker, Request(problem_with(name, percent), backends[backend]))
        assert passed, result
        kernels[backend, percent] = stopwatch.winner(passed, None).candidate
    kernels["reference"] = stopwatch.reference(problem_with(name, "0"), None).candidate
    # One more byte makes the driver load the unchanged kernel a second time, as it does after a rebuild.
    same = kernels["triton", "0"]
    kernels["old"] = replace(same, binary=replace(same.binary, content=same.binary.content + b"\0"))
    return kernels


def one_process(built):
    samples = {}
    with Checker("gpu") as checker:
        for name, kernels in built.items():
            arms = [kernels["old"], *(kernels["triton", percent] for percent in REPLAYED)]
            times = timer.measure(checker, problem_with(name, "5"), arms)
            samples[name] = {"replay": dict(zip(("old", *REPLAYED), times, strict=True))}
            for backend, percent in REFERENCED:
                arms = [kernels[backend, percent], kernels["reference"]]
                times = timer.measure(checker, problem_with(name, percent), arms)
                samples[name].setdefault(backend, {})[percent] = times
    return samples


def measure(path, processes):
    os.environ["GEMMCHECK_WORKERS"] = str(len(KERNELS))
    with Checker("gpu") as checker, ThreadPoolExecutor(len(KERNELS)) as threads:
        target = Stopwatch(checker).target
        built = dict(zip(KERNELS, threads.map(lambda name: build(checker, name), KERNELS), strict=True))
    os.environ["GEMMCHECK_WORKERS"] = "1"
    document = {"format_version": 1, **target.to_json(), "processes": []}
    with ThreadPoolExecutor(6) as threads:  # processes start side by side, and take turns on the GPU
        for samples in threads.map(one_process, [built] * processes):
            document["processes"].append(samples)
            path.write_bytes(gzip.compress(json.dumps(document).encode(), mtime=0))


def load(path=SAMPLES):
    return json.loads(gzip.decompress(path.read_bytes()))


def comparisons(processes, name, method, percent, *, scale=1.0, again=True):
    """One estimate for each process. The process before it is its baseline; those after it measure again."""
    cases = len(processes) * len(KERNELS)  # as if they were all one run

    def estimate(number, baseline):
        new, old = processes[number % len(processes)][name][method], processes[baseline][name][method]
        if method == "replay":
            return intervals.paired([time * scale for time in new[percent]], new["old"], cases=cases)
        times, reference = new[percent]
        return intervals.referenced(([time * scale for time in times], reference), old["0"], cases=cases)

    for number in range(len(processes)):
        series = (estimate(later, number - 1) for later in range(number, number + 3))
        yield intervals.settled(next(series), series.__next__) if again else next(series)


def print_row(processes, method, percent, **options):
    found = {name: list(comparisons(processes, name, method, percent, **options)) for name in KERNELS}
    verdicts = [each.verdict for estimates in found.values() for each in estimates]
    counts = ", ".join(
        f"{verdicts.count(each)} {each}" for each in ("slower", "faster", "same", "inconclusive")
    )
    by_kernel = " ".join(
        f"{sum(each.verdict == 'slower' for each in estimates)}"
        f"({statistics.median(each.ratio for each in estimates) - 1:+.2%})"
        for estimates in found.values()
    )
    print(f"{method:<7} {percent + '% more K':<12} {options or ''!s:<17} {counts}; by kernel {by_kernel}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measure", type=Path, metavar="FILE")
    parser.add_argument("--processes", type=int, default=40)
    arguments = parser.parse_args()
    if arguments.measure:
        measure(arguments.measure, arguments.processes)
    document = load(arguments.measure or SAMPLES)
    processes = document["processes"]
    print(f"{document['device']}, {document['versions']}, {len(processes)} processes")
    for name in KERNELS:
        times = [statistics.median(each[name]["replay"]["old"]) for each in processes]
        aten = statistics.median(statistics.median(each[name]["aten"]["0"][0]) for each in processes)
        print(f"{name}x{K}: Triton {min(times):.1f} to {max(times):.1f} us, ATen {aten:.1f} us")
    for percent in REPLAYED:
        print_row(processes, "replay", percent)
    for backend in ("triton", "aten"):
        print_row(processes, backend, "0")
        print_row(processes, backend, "0", again=False)
        print_row(processes, backend, "5")
        for scale in (1.03, 1.05):
            print_row(processes, backend, "0", scale=scale)
