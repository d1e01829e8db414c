"""`gemmcheck snapshot`: the installed torch's GEMM configs, their kernels and Inductor's source."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gemmcheck.checker import Checker
from gemmcheck.checker.text import describe_target
from gemmcheck.commands import workload_options
from gemmcheck.commands.progress import counted
from gemmcheck.core.target import TARGET_NAMES
from gemmcheck.gate import config_list, snapshot
from gemmcheck.gate.probes import comparable, probes, read_workload
from gemmcheck.gate.sides import Side
from gemmcheck.support.errors import Exit
from gemmcheck.support.files import prepare_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="FILE")
    add("--target", type=str.lower, choices=TARGET_NAMES, default="auto")
    workload_options.add_with_files(parser, "also record this workload")
    add("--as-list", action="store_true", help="write only the configs, as a TOML list to edit")


def run(arguments: argparse.Namespace) -> int:
    output = arguments.output
    prepare_outputs({"--output": output}, arguments.shapes)
    calls, notes = read_workload(arguments.shapes, workload_options.defaults_of(arguments))
    with Checker(arguments.target) as checker:
        target = checker.target
        side = Side.of(config_list.INSTALLED, None, checker)
        if arguments.as_list:
            config_list.write(output, side.configs, amd=target.is_amd, comment=describe_target(target))
            print(f"{output}: {len(side.configs)} configs; {describe_target(target)}")
            return Exit.OK
        calls, left_out = comparable(calls, target)
        problems = list(dict.fromkeys([*probes(side.configs, target), *calls]))
        print(f"gemmcheck: recording the kernels of {len(problems)} problems", file=sys.stderr)
        with ThreadPoolExecutor(checker.pool.size) as threads:
            done = counted(threads.map(side.offering, problems), len(problems), "problems")
            offerings = dict(zip(problems, done, strict=True))
    snapshot.write(output, snapshot.Snapshot(target, side.configs, offerings, side.source))
    notes += [f"{problem}: {each.crash}" for problem, each in offerings.items() if each.crash]
    counts = f"{len(side.configs)} configs, {sum(each.count for each in offerings.values())} kernels"
    print(
        *notes,
        *left_out,
        f"{output}: {counts} for {len(problems)} problems; {describe_target(target)}",
        sep="\n",
    )
    return Exit.OK
