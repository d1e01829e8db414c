"""`gemmcheck accept`: make a saved run, or some of its cases, the accepted baseline."""

import argparse
from dataclasses import replace
from pathlib import Path

from gemmcheck.support.errors import BadInput, Exit
from gemmcheck.timing import baseline
from gemmcheck.timing.baseline import Baseline, CaseKey


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("new", type=Path, metavar="NEW", help="a file that --gemm-save-baseline wrote")
    add("accepted", type=Path, metavar="ACCEPTED", help="the baseline to update or to create")
    choice = parser.add_mutually_exclusive_group().add_argument
    choice(
        "--case",
        action="append",
        metavar="ID",
        help="accept only this problem, or one backend as in mm-f16-8x8x8-aten, even if it is slower",
    )
    choice("--force", action="store_true", help="also accept slowdowns, and a change of device")


def run(arguments: argparse.Namespace) -> int:
    new, path = baseline.read(arguments.new), arguments.accepted
    old = baseline.read(path) if path.exists() else None
    if old and (refusal := baseline.refusal(str(path), old, str(arguments.new), new)):
        if not arguments.force:
            raise BadInput(f"{refusal}; --force replaces the whole file")
        old = None
    if arguments.case:
        keys = [key for name in arguments.case for key in _named(name, new, arguments.new)]
        baseline.write(path, (old or replace(new, timings=[], costs=[])).with_cases_of(new, keys))
        print(f"accepted into {path}: {_listed(keys)}")
        return Exit.OK
    trends = {key: case.trend for key, case in new.cases.items() if case.origin is None}
    worse = [key for key, trend in trends.items() if trend.verdict in ("slower", "worse")]
    worse += [key for key in (old.cases if old else ()) if key not in new.cases]
    doubtful = [key for key, trend in trends.items() if trend.verdict == "inconclusive" and trend.was_slower]
    if worse and not arguments.force:
        print(f"not accepted, since these are worse or gone: {_listed(worse)}; see --case and --force")
        return Exit.FINDING
    if doubtful and not (arguments.force and old):
        print(f"not accepted, since these measured slower and were then skipped: {_listed(doubtful)}")
        return Exit.CANNOT_CHECK
    baseline.write(path, new.with_cases_of(old, doubtful) if old else new)
    kept = f", but for these, which measured slower and were then skipped: {_listed(doubtful)}"
    print(f"accepted {arguments.new} as {path}{kept if doubtful else ''}")
    return Exit.OK


def _named(name: str, new: Baseline, path: Path) -> list[CaseKey]:
    wanted = "-".join(name.lower().split())
    if keys := [key for key in new.cases if wanted in (key[0], "-".join(key))]:
        return keys
    raise BadInput(f"--case {name!r}: {path} has no such case; one that it has: {'-'.join(min(new.cases))}")


def _listed(keys: list[CaseKey]) -> str:
    return ", ".join(map("-".join, keys))
