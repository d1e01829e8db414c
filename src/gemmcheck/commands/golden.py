"""`gemmcheck golden`: regenerate the golden values."""

import argparse
from pathlib import Path

from gemmcheck.oracle import golden
from gemmcheck.problem import Problem
from gemmcheck.support.errors import Exit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("problems", nargs="*", metavar="ID", help="by default, all that have golden values")
    parser.add_argument("-o", "--output", type=Path, default=golden.FOLDER, metavar="DIR")


def run(arguments: argparse.Namespace) -> int:
    for problem in [Problem.parse(text) for text in arguments.problems] or golden.stored_problems():
        golden.save(problem, arguments.output)
        print(golden.path_of(problem, arguments.output))
    return Exit.OK
