"""The options that name workload files, and say what those leave out."""

import argparse
from pathlib import Path

from gemmcheck.workloads import LAYOUTS, Defaults


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--dtype", help="for the GEMMs of a workload file that gives none")
    add("--layout", help=f"the same for the order of A and B: {', '.join(LAYOUTS)}; t is column-major")


def add_with_files(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--shapes", type=Path, action="append", default=[], metavar="FILE", help=f"{purpose}; repeatable"
    )
    add_arguments(parser)


def defaults_of(arguments: argparse.Namespace) -> Defaults:
    return Defaults.of(arguments.dtype, arguments.layout)
