"""`gemmcheck cache`: show or clear the builds that are kept."""

import argparse

from gemmcheck.support import cache
from gemmcheck.support.errors import Exit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("show", "clear"), default="show")


def run(arguments: argparse.Namespace) -> int:
    if arguments.action == "clear":
        cache.clear()
    print(cache.describe())
    return Exit.OK
