"""`gemmcheck setup ck`: prepare CK's sources and a compiler for them, in the cache."""

import argparse
import json
from contextlib import suppress
from functools import partial
from pathlib import Path

from gemmcheck.ck import package_checks, sources, toolchain
from gemmcheck.support.errors import BadInput, CannotCheck, Exit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Without --folder or --commit, the installed ck4inductor is used, or else a hash-pinned copy of CK "
        "is downloaded with pip. Later runs use the last choice. Without ROCm or clang 22, a compiler is "
        "downloaded from conda-forge, which takes 1.8 GB. GEMMCHECK_NO_DOWNLOAD=1 forbids both downloads."
    )
    parser.add_argument("what", choices=["ck"], type=str.lower)
    named = parser.add_mutually_exclusive_group()
    named.add_argument("--folder", type=Path, help="a CK checkout or a ck4inductor package, used in place")
    named.add_argument("--commit", metavar="HASH", help="a commit of CK to fetch, such as PyTorch's pin")
    named.add_argument("--if-missing", action="store_true", help="do nothing if some CK is ready")
    parser.add_argument(
        "--repository", metavar="URL", help=f"where --commit is (default {sources.REPOSITORY})"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> Exit:
    if arguments.repository and not arguments.commit:
        raise BadInput("--repository needs --commit; to use a checkout as it is, give --folder")
    if arguments.if_missing:
        with suppress(CannotCheck):
            toolchain.find(emulated=True)
            return Exit.OK
    ready = toolchain.set_up(
        folder=arguments.folder,
        commit=arguments.commit,
        repository=arguments.repository or sources.REPOSITORY,
        vet=partial(_refuse_broken, BadInput if arguments.folder or arguments.commit else CannotCheck),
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


def _refuse_broken(error: type[Exception], ck: toolchain.Toolchain) -> None:
    """With any of these faults, Inductor would offer no instance that builds."""
    if faults := package_checks.missing_headers(ck) + package_checks.import_faults(ck):
        more = f", and {len(faults) - 1} more faults" * (len(faults) > 1)
        raise error(f"CK from {ck.source.origin} cannot be built: {faults[0]}{more}")
