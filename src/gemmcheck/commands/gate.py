"""`gemmcheck gate`: judge a change to the configs, heuristics or templates."""

import argparse
import json
from pathlib import Path

from gemmcheck.checker import Checker
from gemmcheck.commands import workload_options
from gemmcheck.commands.progress import showing_progress
from gemmcheck.core.target import TARGET_NAMES
from gemmcheck.gate import comment, config_list, render, sides
from gemmcheck.gate.config_list import ConfigList
from gemmcheck.gate.document import to_json
from gemmcheck.gate.probes import comparable, read_workload
from gemmcheck.gate.runner import KernelRunner
from gemmcheck.gate.sides import Side
from gemmcheck.gate.snapshot import Snapshot
from gemmcheck.gate.verdict import GateResult, judge
from gemmcheck.support.errors import BadInput
from gemmcheck.support.files import prepare_outputs, write_atomically
from gemmcheck.timing.baseline import L2_STATES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("new", type=Path, metavar="NEW", help="a TOML config list or a snapshot")
    add("--base", type=Path, metavar="OLD", help="the same; the installed torch by default")
    add("--target", type=str.lower, choices=TARGET_NAMES, default="auto")
    workload_options.add_with_files(parser, "a workload to check and time")
    add("--safety-only", action="store_true", help="time nothing, and exit with 0 if the change is safe")
    add("--l2", type=str.lower, choices=L2_STATES, default="warm", help="cold flushes it before each launch")
    add("--smallest-list", type=Path, metavar="FILE", help="write the fewest configs within 1%% of the best")
    add("--markdown", type=Path, metavar="FILE", help="also write the report for a pull request")
    add("--json", action="store_true")


def run(arguments: argparse.Namespace) -> int:
    _refuse_bad_outputs(arguments)
    new, base = sides.read(arguments.new), sides.read(arguments.base)
    calls, notes = read_workload(arguments.shapes, workload_options.defaults_of(arguments))
    with _checker(arguments.target, new, base) as checker, showing_progress(checker):
        calls, left_out = comparable(calls, checker.target)
        runner = KernelRunner(checker)
        new_side, base_side = Side.of(new, arguments.new, checker), Side.of(base, arguments.base, checker)
        result = judge(runner, new_side, base_side, calls, timed=not arguments.safety_only, l2=arguments.l2)
    result.notes += notes + left_out
    result.versions = {"new": new_side.versions, "base": base_side.versions}
    if arguments.smallest_list:
        _write_smallest_list(result, arguments.smallest_list, arguments.shapes)
    document = to_json(result)
    if arguments.markdown:
        write_atomically(arguments.markdown, comment.as_markdown(document).encode())
    print(json.dumps(document) if arguments.json else render.as_text(document))
    return result.exit_status(safety_only=arguments.safety_only)


def _refuse_bad_outputs(arguments: argparse.Namespace) -> None:
    if arguments.smallest_list and (arguments.safety_only or not arguments.shapes):
        raise BadInput("--smallest-list comes from timings, so it needs --shapes and rules out --safety-only")
    outputs = {"--smallest-list": arguments.smallest_list, "--markdown": arguments.markdown}
    prepare_outputs(outputs, (arguments.new, arguments.base, *arguments.shapes))


def _checker(target: str, *contents: ConfigList | Snapshot) -> Checker:
    """Without an MI GPU, `auto` emulates the architecture that a snapshot was taken for."""
    checker = Checker(target, strict=True)  # known issues count here
    taken = [each.target for each in contents if isinstance(each, Snapshot)]
    if target == "auto" and checker.architecture and taken and taken[0].architecture:
        checker.close()
        return Checker(taken[0].name, strict=True)
    return checker


def _write_smallest_list(result: GateResult, path: Path, workload: list[Path]) -> None:
    if result.smallest is None:
        result.notes.append(f"Nothing was timed, so {path} was not written.")
        return
    timed = f"timed on {result.target} with a {result.l2} L2 cache"
    names = ", ".join(each.name for each in workload)
    remark = f"The fewest configs within 1% of the best on {names}, {timed}."
    config_list.write(path, result.smallest.configs, amd=result.target.is_amd, comment=remark)
    result.notes.append(f"The smallest list is in {path}.")
