"""How often the timing verdict cries wolf, and how small a slowdown it finds.

Prints the figures for the samples in fixtures/timing. With `--measure` it first takes new ones on the GPU.
A kernel is slowed by giving it more K on the same operands, or by scaling its samples.
"""

import argparse
import gzip
import json
import statistics
from collections import Counter
from pathlib import Path

from gemmcheck.files import FIXTURES
from gemmcheck.timing import intervals

SAMPLES = FIXTURES / "timing"
ROWS = {  # more K in percent, and the factor on the samples
    "replay": [("0", 1), ("0.5", 1), ("1", 1), ("2", 1), ("0", 1.005), ("0", 1.01), ("0", 1.02)],
    "reference": [("0", 1), ("5", 1), ("0", 1.04), ("0", 1.05)],
}


def load(name, folder=SAMPLES):
    return json.loads(gzip.decompress((folder / f"{name}.json.gz").read_bytes()))


def comparisons(processes, method, percent="0", scale=1, *, again=True):
    """By problem, an estimate for each process. The one before is its baseline; those after measure again."""
    cases = len(processes) * len(processes[0])  # as if they were all one run

    def estimate(problem, number, baseline):
        new, old = processes[number % len(processes)][problem], processes[baseline][problem]
        if method == "replay":
            return intervals.paired([time * scale for time in new[percent]], new["old"], cases=cases)
        times, reference = new[percent]
        return intervals.referenced(([time * scale for time in times], reference), old["0"], cases=cases)

    def verdict(problem, number):
        series = (estimate(problem, later, number - 1) for later in range(number, number + 3))
        return intervals.settled(next(series), series.__next__) if again else next(series)

    return {
        problem: [verdict(problem, number) for number in range(len(processes))] for problem in processes[0]
    }


def tally(found):
    return Counter(each.verdict for estimates in found.values() for each in estimates)


def print_figures(method, document):
    processes = document["processes"]
    print(f"{method}: {document['device']}, {document['versions']}, {len(processes)} processes")
    for problem in processes[0]:
        own = [each[problem]["0"] if method == "replay" else each[problem]["0"][0] for each in processes]
        medians = [statistics.median(samples) for samples in own]
        print(f"  {problem}: {min(medians):.1f} to {max(medians):.1f} us")
    print(f"  unchanged, measured once: {dict(tally(comparisons(processes, method, again=False)))}")
    for percent, scale in ROWS[method]:
        found = comparisons(processes, method, percent, scale)
        by_problem = ", ".join(
            f"{sum(each.verdict == 'slower' for each in estimates)} at "
            f"{statistics.median(each.ratio for each in estimates) - 1:+.2%}"
            for estimates in found.values()
        )
        print(f"  {percent}% more K, times {scale}: {dict(tally(found))}; slower by problem: {by_problem}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", choices=ROWS, action="append")
    parser.add_argument("--measure", action="store_true")
    parser.add_argument("--folder", type=Path, default=SAMPLES)
    arguments = parser.parse_args()
    for method in arguments.method or ROWS:
        if arguments.measure:
            from benchmarks._verdict_samples import measure

            measure(method, arguments.folder / f"{method}.json.gz")
        print_figures(method, load(method, arguments.folder))
