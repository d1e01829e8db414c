"""The options that say what a workload file leaves out."""

import argparse

from gemmcheck.workloads import LAYOUTS, Defaults


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--dtype", help="for the GEMMs of a workload file that gives none")
    add("--layout", help=f"the same for the order of A and B: {', '.join(LAYOUTS)}; t is column-major")


def defaults_of(arguments: argparse.Namespace) -> Defaults:
    return Defaults.of(arguments.dtype, arguments.layout)
