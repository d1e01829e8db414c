"""`gemmcheck shapes`: the problems in workload files."""

import argparse
import json
from pathlib import Path
from typing import Any

from gemmcheck import workloads
from gemmcheck.commands import workload_options
from gemmcheck.support.errors import Exit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = "logs, profiler traces or tables; a folder of them; or - for standard input"
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE", help=kinds)
    workload_options.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> int:
    workload = workloads.read(*arguments.files, defaults=workload_options.defaults_of(arguments))
    if arguments.json:
        problems = [_described(entry) for entry in workload.entries]
        skipped = [line._asdict() for line in workload.skipped]
        print(json.dumps({"problems": problems, "skipped": skipped, "notes": workload.notes}))
    else:
        _print_table(workload)
    return Exit.OK


def _described(entry: workloads.Entry) -> dict[str, Any]:
    problem = entry.problem
    return {
        "id": str(entry),
        "op": entry.op,
        "batch": 1 if entry.batch is None else entry.batch,
        "m": entry.m,
        "n": entry.n,
        "k": entry.k,
        "dtype": entry.dtype,
        "a_strides": problem and problem.operands["a"].strides,
        "b_strides": problem and problem.operands["b"].strides,
        "bias": problem and problem.bias,
        "alpha": problem and problem.alpha,
        "beta": problem and problem.beta,
        "calls": entry.calls,
        "out_dtype": problem and problem.out_dtype,
        "b_dtype": problem and problem.b_dtype,
        "scales": problem and (problem.scales or next(iter(problem.spec.scales), None)),
        "groups": problem and problem.groups,
        "line": entry.line,
        "file": entry.file,
        "unchecked": entry.reason,
    }


def _print_table(workload: workloads.Workload) -> None:
    print(f"{'calls':>9}  problem")
    for entry in workload.entries:
        print(f"{entry.calls:>9}  {entry}" + (f"  ({entry.reason})" if entry.reason else ""))
    print("\n".join(workload.remarks()))
