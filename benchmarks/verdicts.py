"""How often the timing verdict cries wolf, and how small a slowdown it finds.

Prints the figures for the samples in fixtures/timing. With `--measure` it first takes new ones on the GPU.
A kernel is slowed by giving it more K on the same operands, or by scaling its samples.
"""

import argparse
import gzip
import itertools
import json
import statistics
from collections import Counter
from pathlib import Path

from gemmcheck.support.files import FIXTURES
from gemmcheck.timing import intervals

SAMPLES = FIXTURES / "timing"
ROWS = {  # more K in percent, and the factor on the samples
    "replay": [("0", 1), ("0.5", 1), ("1", 1), ("2", 1), ("0", 1.005), ("0", 1.01), ("0", 1.02)],
    "reference": [("0", 1), ("5", 1), ("0", 1.04), ("0", 1.05)],
}


def load(name, folder=SAMPLES):
    return json.loads(gzip.decompress((folder / f"{name}.json.gz").read_bytes()))


def comparisons(processes, method, percent="0", scale=1, *, again=True):
    """By problem, an estimate that starts at each process. Those after it measure again.

    For the reference method a measurement takes five processes, and the five before are its baseline.
    """
    count = len(processes)
    width = 1 if method == "replay" else intervals.SESSIONS

    def taken(problem, start):
        return [processes[number % count][problem] for number in range(start, start + width)]

    def estimate(new, old):
        if method == "replay":  # as if all the comparisons were one run
            times = [time * scale for time in new[0][percent]]
            return intervals.paired(times, new[0]["old"], cases=count * len(processes[0]))
        sessions = [([time * scale for time in each[percent][0]], each[percent][1]) for each in new]
        return intervals.referenced(sessions, [each["0"] for each in old])

    def verdict(problem, start):
        baseline = taken(problem, start - width)
        series = (estimate(taken(problem, later), baseline) for later in itertools.count(start, width))
        return intervals.confirmed(next(series), series.__next__) if again else next(series)

    return {problem: [verdict(problem, start) for start in range(count)] for problem in processes[0]}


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
