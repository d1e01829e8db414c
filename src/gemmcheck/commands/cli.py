"""The `gemmcheck` command: finds the subcommand and turns errors into exit statuses."""

import argparse
import importlib
import io
import json
import os
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from gemmcheck import __version__
from gemmcheck.support.errors import BadInput, Exit, describe_error

# Only the chosen command's module is imported.
COMMANDS = {
    "run": "run the suites; takes pytest's arguments",
    "check": "check every candidate for one problem",
    "model": "check every GEMM of a model, as Inductor forms it",
    "repros": "write a script for each known issue",
    "snapshot": "record the installed torch's GEMM configs and kernels",
    "gate": "judge a change to the configs, heuristics or templates",
    "shapes": "list the problems in a workload file",
    "compare": "judge two saved baselines",
    "accept": "make a saved run, or one of its cases, the accepted baseline",
    "setup": "set up Composable Kernel",
    "crosscheck": "run the same kernels on the MI GPU and in the emulator, and compare",
    "golden": "regenerate the golden values",
    "cache": "show or clear the cached builds",
    "doctor": "say what can run here and how to get the rest",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(message)


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(_dispatch(words))
    except BadInput as error:
        return _stop(words, str(error), Exit.BAD_INPUT)
    except Exception as error:  # left to Python, it would exit with 1, which means a finding
        if os.environ.get("GEMMCHECK_TRACEBACK"):
            traceback.print_exc()
        return _stop(words, f"could not check: {describe_error(error)}", Exit.CANNOT_CHECK)
    except KeyboardInterrupt:
        return _stop(words, "interrupted", Exit.INTERRUPTED)


def _dispatch(words: list[str]) -> int:
    parser = _Parser(prog="gemmcheck", description="Check PyTorch's GEMMs for AMD MI GPUs.")
    parser.add_argument("--version", action="version", version=f"gemmcheck {__version__}")
    choices = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    parsers = {name: choices.add_parser(name, help=text, description=text) for name, text in COMMANDS.items()}
    name = parser.parse_args(words[:1]).command
    command = importlib.import_module(f"gemmcheck.commands.{name}")
    if name == "run":  # pytest parses these
        return command.run(words[1:])
    command.add_arguments(parsers[name])
    return command.run(parsers[name].parse_intermixed_args(words[1:]))


def _stop(words: list[str], message: str, status: int) -> int:
    print(f"gemmcheck: {message}", file=sys.stderr)
    if "--json" in words:
        print(json.dumps({"error": message}))
    return int(status)
