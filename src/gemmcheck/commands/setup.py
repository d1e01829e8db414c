"""`gemmcheck setup ck`: prepare CK's sources and a compiler for them, in the cache."""

import argparse
import json
from pathlib import Path

from gemmcheck.ck import sources, toolchain
from gemmcheck.support.errors import BadInput, Exit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Without --folder or --commit, the installed ck4inductor is used, or else a hash-pinned copy of CK "
        "is downloaded with pip. Later runs use the last choice."
    )
    parser.add_argument("what", choices=["ck"], type=str.lower)
    named = parser.add_mutually_exclusive_group()
    named.add_argument("--folder", type=Path, help="a CK checkout or a ck4inductor package, used in place")
    named.add_argument("--commit", metavar="HASH", help="a commit of CK to fetch, such as PyTorch's pin")
    parser.add_argument(
        "--repository", metavar="URL", help=f"where --commit is (default {sources.REPOSITORY})"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> Exit:
    if arguments.repository and not arguments.commit:
        raise BadInput("--repository needs --commit; to use a checkout as it is, give --folder")
    ready = toolchain.set_up(
        folder=arguments.folder,
        commit=arguments.commit,
        repository=arguments.repository or sources.REPOSITORY,
    )
    if arguments.json:
        print(
            json.dumps({"ck": str(ready), "package": str(ready.package), "rocm_home": str(ready.rocm.home)})
        )
        return Exit.OK
    print(f"Ready: {ready}")
    if ready.source.origin == sources.PINNED_ORIGIN:
        print(sources.PINNED_NOTICE)
    print(f"  package    {ready.package}\n  ROCm home  {ready.rocm.home} (for emulated targets)")
    return Exit.OK
