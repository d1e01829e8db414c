"""`gemmcheck compare`: judge one saved baseline against another."""

import argparse
import json
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from gemmcheck.checker import Checker, find_gpus
from gemmcheck.support.errors import BadInput
from gemmcheck.timing import baseline, costs, verdicts
from gemmcheck.timing.baseline import Baseline
from gemmcheck.timing.comparison import BaselineComparison, CaseResult, unmeasured, vanished
from gemmcheck.timing.stopwatch import Stopwatch
from gemmcheck.timing.timer import Plan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD", help="a file that --gemm-save-baseline wrote")
    parser.add_argument("new", type=Path, metavar="NEW", help="a later one, from the same device")
    parser.add_argument(
        "--no-replay",
        action="store_true",
        help="use the saved samples alone; by default the files' kernels are run, if their GPU is here",
    )
    parser.add_argument("--tolerance", default="0", metavar="PERCENT", help="a slowdown that is no finding")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> int:
    old, new = baseline.read(arguments.old), baseline.read(arguments.new)
    if refusal := baseline.refusal(str(arguments.old), old, str(arguments.new), new):
        raise BadInput(refusal)
    tolerance, before, after = (
        verdicts.parse_tolerance("--tolerance", arguments.tolerance),
        old.cases,
        new.cases,
    )
    taken_over = [key for key in before if key in after and after[key].origin == old.origin(before[key])]
    # Two files that both took a case over have nothing to say about it.
    missed = [key for key in taken_over if before[key].origin is None]
    measured = replace(
        new,
        timings=[case for case in new.timings if case.key not in taken_over],
        costs=[case for case in new.costs if case.key not in taken_over],
    )
    replay = not arguments.no_replay
    case_results = (
        _costs(old, measured) if new.target.emulated else _timings(old, measured, replay, tolerance)
    )
    case_results += [unmeasured(before[key], f"{arguments.new} only took it over") for key in missed]
    case_results += [vanished(case) for key, case in before.items() if key not in after]
    comparison = BaselineComparison(old, new, case_results)
    if arguments.json:
        print(json.dumps(comparison.to_json()))
    else:
        print(*comparison.lines(), sep="\n")
        if comparison.why_incomplete:
            print(f"could not check: {comparison.why_incomplete}")
    return comparison.exit_status


def _costs(old: Baseline, new: Baseline) -> list[CaseResult]:
    before = {case.key: case for case in old.costs}
    return [costs.judge(before.get(case.key), case) for case in new.costs]


def _timings(old: Baseline, new: Baseline, replay: bool, tolerance: float) -> list[CaseResult]:
    before = {case.key: case for case in old.timings}
    with ExitStack() as stack:
        stopwatch = None
        if replay and (gpu := find_gpus()[1]) and baseline.same_device(gpu, new.target):
            stopwatch = Stopwatch(stack.enter_context(Checker("gpu")), Plan(l2=new.l2))
        return [
            verdicts.judge(
                before.get(case.key),
                case,
                cases=len(before),
                stopwatch=stopwatch,
                l2=new.l2,
                tolerance=tolerance,
            )
            for case in new.timings
        ]
