"""`gemmcheck compare`: judge one saved baseline against another."""

import argparse
import json
from contextlib import ExitStack
from pathlib import Path

from gemmcheck.checker import Checker, find_gpus
from gemmcheck.support.errors import BadInput
from gemmcheck.timing import baseline, costs, verdicts
from gemmcheck.timing.baseline import Baseline
from gemmcheck.timing.comparison import BaselineComparison, CaseResult, vanished
from gemmcheck.timing.stopwatch import Stopwatch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD", help="a file that --gemm-save-baseline wrote")
    parser.add_argument("new", type=Path, metavar="NEW", help="a later one, from the same device")
    parser.add_argument(
        "--no-replay",
        action="store_true",
        help="use the saved samples alone; by default the files' kernels are run, if their GPU is here",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> int:
    old, new = baseline.read(arguments.old), baseline.read(arguments.new)
    if refusal := baseline.refusal(str(arguments.old), old.target, str(arguments.new), new.target):
        raise BadInput(refusal)
    case_results = _costs(old, new) if new.target.emulated else _timings(old, new, not arguments.no_replay)
    kept = new.cases
    case_results += [vanished(case) for key, case in old.cases.items() if key not in kept]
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


def _timings(old: Baseline, new: Baseline, replay: bool) -> list[CaseResult]:
    before = {case.key: case for case in old.timings}
    with ExitStack() as stack:
        stopwatch = None
        if replay and (gpu := find_gpus()[1]) and baseline.same_device(gpu, new.target):
            stopwatch = Stopwatch(stack.enter_context(Checker("gpu")))
        return [
            verdicts.judge(before.get(case.key), case, cases=len(before), stopwatch=stopwatch)
            for case in new.timings
        ]
