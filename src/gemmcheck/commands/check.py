"""`gemmcheck check`: every candidate for one problem."""

import argparse
import json
import sys
from concurrent.futures import CancelledError, wait
from dataclasses import asdict, replace
from pathlib import Path

from gemmcheck.checker import CheckedProblem, Checker, Request, Stopped
from gemmcheck.checker.keeping import Keeping
from gemmcheck.checker.known_issues import KnownIssues
from gemmcheck.checker.text import describe_counts, describe_target, describe_trouble
from gemmcheck.commands import check_options
from gemmcheck.commands.progress import showing_progress
from gemmcheck.core.results import CandidateResult, ProblemResult
from gemmcheck.core.target import Target
from gemmcheck.problem import Problem
from gemmcheck.repro import script
from gemmcheck.repro.failure import failures
from gemmcheck.repro.shrinking import shrunk
from gemmcheck.support.errors import Exit, describe_error
from gemmcheck.support.files import prepare_outputs, write_atomically

add_arguments = check_options.add_arguments


def run(arguments: argparse.Namespace) -> int:
    request = check_options.request_of(arguments)
    prepare_outputs({"--repro": arguments.repro, "--repro-test": arguments.repro_test}, ())
    keeping = Keeping.asked("--keep", arguments.keep, every=arguments.keep_all)
    if (warning := request.backend.cost_warning()) and not (arguments.max_candidates or arguments.candidate):
        print(f"gemmcheck: {warning}; see --max-candidates", file=sys.stderr)
    with Checker(arguments.target, strict=arguments.strict, keeping=keeping) as checker:
        result, stop = _check(checker, request)
        status = (
            Exit.INTERRUPTED if stop and stop.interrupted else result.exit_status(strict=arguments.strict)
        )
        stale = [] if stop else _stale(checker.known, request, result)
        target = checker.target
        print(_json(result, target, stop, stale) if arguments.json else _text(result, target, status, stale))
        if isinstance(result, CheckedProblem) and not stop and (arguments.repro or arguments.repro_test):
            sys.stdout.flush()
            _export(checker, result, arguments.repro, arguments.repro_test)
    return status


def _check(checker: Checker, request: Request) -> tuple[ProblemResult, Stopped | None]:
    with showing_progress(checker, "parts" if request.every_workgroup else "candidates"):
        job = checker.start(request)
        try:
            wait([job])
        except KeyboardInterrupt:
            checker.close()  # which ends the workers, and with them the job
    try:
        return job.result(), None
    except CancelledError:  # before any candidate was begun
        raise KeyboardInterrupt from None
    except Stopped as error:
        print(f"gemmcheck: stopped early: {error}", file=sys.stderr)
        return error.result, error


def _stale(known: KnownIssues, request: Request, result: ProblemResult) -> list[str]:
    """The known issues whose own command this is, and that did not show."""
    if result.having("unchecked") or not result.executed:
        return []
    stale = []
    for name, issue in known.issues.items():
        is_visible = known.emulated or not issue.needs_emulator
        if is_visible and (arguments := check_options.arguments_of(issue)):
            own = check_options.request_of(arguments)
            stale += [name] * (request in (own, replace(own, max_candidates=None)))
    return [name for name in stale if name not in {finding.known for finding in result.findings}]


def _export(checker: Checker, result: CheckedProblem, path: Path | None, test_path: Path | None) -> None:
    """Trouble here does not change the verdict, which stands already."""
    found = failures(result)
    if not found:
        cause = "no script can show these findings" if result.findings else "nothing failed"
        print(f"gemmcheck: {cause}, so no repro was written", file=sys.stderr)
        return
    print(f"gemmcheck: shrinking the {found[0].finding.kind} on {result.problem}", file=sys.stderr)
    checker.keeping, checker.on_progress = None, lambda checked, offered: None
    try:
        failure = shrunk(checker, found[0])
        for each, as_test in ((path, False), (test_path, True)):
            if each:
                write_atomically(each, script.write(checker, failure, as_test=as_test).encode())
                print(f"gemmcheck: wrote {each}, for {failure.request.problem}", file=sys.stderr)
    except Exception as error:
        print(f"gemmcheck: no repro was written: {describe_error(error)}", file=sys.stderr)


def _json(result: ProblemResult, target: Target, stop: Stopped | None, stale: list[str]) -> str:
    findings = [asdict(finding) for finding in result.findings]
    error = {"error": str(stop)} if stop else {}
    return json.dumps(
        {**target.to_json(), **result.to_json(), "findings": findings, "stale_known_issues": stale, **error}
    )


def _text(result: ProblemResult, target: Target, status: Exit, stale: list[str]) -> str:
    lines = [f"{result.problem} through {result.backend}; {describe_target(target)}"]
    lines += sorted({candidate.toolchain for candidate in result.candidates if candidate.toolchain})
    lines += [
        f"  {each.status:9} {each.name}  {_remark(each, result.problem)}".rstrip()
        for each in result.candidates
    ]
    lines += [
        describe_trouble(result, with_known=True),
        f"{result.offered} offered: {describe_counts(result.candidates)}",
    ]
    if status == Exit.CANNOT_CHECK and not result.executed:
        lines.append("Nothing was executed, so nothing was checked.")
    lines += [f"The known issue {name} no longer reproduces." for name in stale]
    return "\n".join(filter(None, lines))


def _remark(candidate: CandidateResult, problem: Problem) -> str:
    known = {finding.known for finding in candidate.findings}
    remarks = [candidate.reason if candidate.status == "rejected" else " ".join(candidate.mfma)]
    if known and all(known):
        remarks.append("known issue")
    if candidate.executed and problem.tf32 and candidate.tf32 is False:
        remarks.append("plain f32: it does not use TF32")
    if candidate.share < 1:
        remarks += [f"{100 * candidate.share:.2g}% of its workgroups executed", candidate.sample]
    return "; ".join(filter(None, remarks))
