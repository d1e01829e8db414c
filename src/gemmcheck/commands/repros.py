"""`gemmcheck repros`: a script for each known issue that `gemmcheck check` can show here."""

import argparse
from pathlib import Path

from gemmcheck.checker import Checker, known_issues
from gemmcheck.commands import check_options
from gemmcheck.core.target import TARGET_NAMES
from gemmcheck.repro import script
from gemmcheck.repro.failure import failures
from gemmcheck.support.errors import BadInput, Exit
from gemmcheck.support.files import prepare_folder, write_atomically


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="gets ID.py for each")
    add("ids", nargs="*", type=str.lower, metavar="ID", help="by default, all that apply to this torch")
    add("--target", type=str.lower, choices=TARGET_NAMES, default="auto")


def run(arguments: argparse.Namespace) -> int:
    if unknown := set(arguments.ids) - {each.id for each in known_issues.load()}:
        raise BadInput(f"{min(unknown)!r} is not the id of a known issue")
    prepare_folder("the folder", arguments.folder)
    with Checker(arguments.target, strict=True) as checker:
        issues = checker.known.issues
        checks = {name: found for name in issues if (found := check_options.arguments_of(issues[name]))}
        if others := set(arguments.ids) - checks.keys():
            raise BadInput(f"{min(others)} is no `gemmcheck check` case for this torch and target")
        jobs = {
            name: checker.start(check_options.request_of(checks[name])) for name in arguments.ids or checks
        }
        status = Exit.OK
        for name, job in jobs.items():
            result, path = job.result(), arguments.folder / f"{name}.py"
            if failure := next((each for each in failures(result) if each.finding.known == name), None):
                write_atomically(path, script.write(checker, failure).encode())
                print(f"wrote {path}", flush=True)
            elif any(each.known == name for each in result.findings):
                print(f"{name}: no script can show this kind of finding")
            else:
                print(f"{name}: did not reproduce")
                status = Exit.CANNOT_CHECK
    return status
