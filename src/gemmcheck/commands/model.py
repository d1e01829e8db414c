"""`gemmcheck model`: every GEMM of a model, as Inductor forms it."""

import argparse
import json
import sys
from pathlib import Path

from gemmcheck.amdgpu.architectures import ARCHITECTURES
from gemmcheck.checker import Checker, architecture_for
from gemmcheck.checker.keeping import Keeping
from gemmcheck.commands.progress import showing_progress
from gemmcheck.model import report
from gemmcheck.model.checking import CK_INSTANCES, Options, check_gemms, compile_model
from gemmcheck.model.sources import InFile
from gemmcheck.support.errors import BadInput
from gemmcheck.support.files import prepare_outputs, write_atomically


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="FILE.py:NAME", help="NAME() returns a module or function, and a tuple of inputs")
    add("--target", default="auto", help=f"auto, {', '.join(ARCHITECTURES)}; always emulated")
    add("--backward", action="store_true", help="compile for training, and check the backward pass too")
    add("--max-candidates", type=int, metavar="N", help="of each problem, not counting rejected ones")
    add("--ck-instances", type=int, default=CK_INSTANCES, metavar="N", help=f"{CK_INSTANCES} by default")
    add("--kernel", type=str.lower, metavar="LABEL", help="only the fused kernel with this label")
    add("--candidate", metavar="NAME", help="with --kernel: only the candidate of this name")
    add("--workload", type=Path, metavar="FILE", help="write the problems as a table, for --shapes")
    add(
        "--keep", type=Path, metavar="DIR", help="leave each failing candidate's source, IR and assembly here"
    )
    add("--keep-all", action="store_true", help="with --keep: every candidate's")
    add("--strict", action="store_true", help="known upstream issues count as findings")
    add("--json", action="store_true")


def run(arguments: argparse.Namespace) -> int:
    source = InFile.parse(arguments.model)
    if arguments.candidate and not arguments.kernel:
        raise BadInput("--candidate needs --kernel")
    options = Options(
        arguments.backward,
        arguments.max_candidates,
        arguments.ck_instances,
        arguments.kernel,
        arguments.candidate,
    )
    prepare_outputs({"--workload": arguments.workload}, [source.path])
    keeping = Keeping.asked("--keep", arguments.keep, every=arguments.keep_all)
    with Checker(architecture_for(arguments.target), strict=arguments.strict, keeping=keeping) as checker:
        found = compile_model(checker, source, options)
        if arguments.workload:
            write_atomically(arguments.workload, report.as_workload(found.gemms).encode())
        with showing_progress(checker):
            checked = check_gemms(checker, source, found, options)
    if checked.stop:
        print(f"gemmcheck: stopped early: {checked.stop}", file=sys.stderr)
    print(json.dumps(report.as_json(checked)) if arguments.json else report.as_text(checked))
    return checked.exit_status(strict=arguments.strict)
