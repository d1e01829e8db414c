"""`gemmcheck crosscheck`: the same Triton kernels on the MI GPU and in the emulator."""

import argparse
import json
from collections import Counter
from concurrent.futures import Future
from dataclasses import asdict

from tqdm import tqdm

from gemmcheck.checker import Checker, Request
from gemmcheck.checker.crosscheck import CrosscheckResult, compare
from gemmcheck.checker.text import describe_finding, describe_target
from gemmcheck.core.candidate import Candidate, CompileError
from gemmcheck.core.results import Finding
from gemmcheck.problem import Problem
from gemmcheck.support.errors import CannotCheck, Exit
from gemmcheck.support.workers.process import WorkerLost

_PROBLEMS = (
    "bmm-f16-2x133x259x77",
    "mm-f16-256x256x256",
    "addmm-bf16-288x160x192-b1:192-bias160-alpha2-beta0.5",
    "baddbmm-f32-2x65x63x33-a2145:1:65+1-bias65x1",
    "mm-tf32-17x513x512",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "problems", nargs="*", default=_PROBLEMS, metavar="ID", help="such as mm-f16-64x64x64"
    )
    parser.add_argument(
        "--skip-without-mi", action="store_true", help="on another GPU, say so and exit with 0 instead of 3"
    )
    parser.add_argument("--json", action="store_true")


def run(arguments: argparse.Namespace) -> int:
    problems = [Problem.parse(text) for text in arguments.problems]
    with Checker("gpu") as checker:
        if checker.target.architecture is None:
            reason = f"the emulator executes MI code only, and the GPU is {checker.target}"
            if not arguments.skip_without_mi:
                raise CannotCheck(reason)
            print(json.dumps({"skipped": reason}) if arguments.json else f"crosscheck skipped: {reason}")
            return Exit.OK
        comparisons = compare_all(checker, problems)
    counts = Counter(each.status for each in comparisons)
    if arguments.json:
        findings = [asdict(finding) for each in comparisons for finding in each.findings]
        print(
            json.dumps(
                {**checker.target.to_json(), "findings": findings, "kernels": list(map(asdict, comparisons))}
            )
        )
    else:
        print(describe_target(checker.target))
        for each in comparisons:
            for line in [
                *map(describe_finding, each.findings),
                *[each.reason] * (each.status == "unchecked"),
            ]:
                print(f"{each.name} on {each.problem}: {line}")
        print(
            ", ".join(
                f"{counts[status]} {status}" for status in ("agreed", "disagreed", "rejected", "unchecked")
            )
        )
    if counts["disagreed"]:
        return Exit.FINDING
    return Exit.CANNOT_CHECK if counts["unchecked"] or not counts["agreed"] else Exit.OK


def compare_all(checker: Checker, problems: list[Problem]) -> list[CrosscheckResult]:
    offers = {problem: checker.offer(Request(problem)) for problem in problems}
    jobs = [
        (each, checker.pool.submit(compare, each)) for offer in offers.values() for each in offer.candidates
    ]
    not_lowered = [
        CrosscheckResult(str(problem), "lowering", "unchecked", reason)
        for problem, offer in offers.items()
        for reason in [each.message for each in offer.findings]
        or ["it has no kernel"] * (not offer.candidates)
    ]
    return not_lowered + [_result(*job) for job in tqdm(jobs, unit=" kernels", leave=False, disable=None)]


def _result(candidate: Candidate, job: Future[CrosscheckResult]) -> CrosscheckResult:
    problem = str(candidate.problem)
    try:
        return job.result()
    except CompileError as error:
        return CrosscheckResult(problem, candidate.name, "unchecked", str(error))
    except WorkerLost as loss:  # as a GPU memory fault does
        return CrosscheckResult(problem, candidate.name, "disagreed", findings=[Finding("crash", str(loss))])
