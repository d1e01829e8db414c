"""`gemmcheck check`: every candidate for one problem."""

import argparse
import json
import sys
from collections.abc import Callable
from concurrent.futures import CancelledError, wait
from contextlib import suppress
from dataclasses import asdict

from gemmcheck.backends import registry
from gemmcheck.checker import Checker, Request, Stopped
from gemmcheck.checker.text import describe_counts, describe_target, describe_trouble
from gemmcheck.commands.progress import showing_progress
from gemmcheck.core.candidate import Backend, Candidate
from gemmcheck.core.results import CandidateResult, ProblemResult
from gemmcheck.core.target import TARGET_NAMES, Target
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import DTYPES, OPS, Problem, parse_bias, parse_integers
from gemmcheck.problem.dtypes import dtype_named
from gemmcheck.problem.function.options import Function
from gemmcheck.problem.ops import FACTORS, OPERANDS
from gemmcheck.support.errors import BadInput, Exit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the problem").add_argument
    ids = "or an id such as mm-f16-64x64x64, which stands for this whole group"
    add("op", type=str.lower, metavar="OP", help=f"{', '.join(OPS)}; {ids}")
    add("--shape", help="MxNxK or BxMxNxK: (M, K) times (K, N)")
    add("--dtype", type=dtype_named, help=f"{', '.join(DTYPES)}, or torch's name such as bfloat16")
    add("--out-dtype", type=dtype_named, help="the same as --dtype by default")
    for name in OPERANDS:
        add(f"--{name}-strides", metavar="S,S", help="in elements; contiguous by default")
    for name in FACTORS:
        add(f"--{name}-offset", type=int, metavar="N", help="in elements")
    add("--bias", metavar="SHAPE", help="such as 64, 32x1, 32x64 or scalar; N by default")
    add("--alpha", type=float, help="1 by default")
    add("--beta", type=float, help="1 by default")

    add = parser.add_argument_group("the candidates").add_argument
    add("--backend", type=str.lower, choices=list(registry.BACKENDS), default=registry.DEFAULT.name)
    add("--candidate", metavar="NAME", help="only the candidate of this name")
    add("--max-candidates", type=int, metavar="N", help="stop after N that are not rejected")
    add("--whole", action="store_true", help="run all that torch.compile generates")
    add("--function", metavar="WORDS", help="the function around the GEMM, such as relu; implies --whole")

    for backend in registry.BACKENDS.values():
        add = parser.add_argument_group(f"with --backend {backend.name}").add_argument
        for option in backend.options:
            if option.metavar:
                add(f"--{option.name}", type=option.type, metavar=option.metavar, help=option.help)
            else:
                add(f"--{option.name}", action="store_true", default=None, help=option.help)

    add = parser.add_argument
    add("--target", type=str.lower, choices=TARGET_NAMES, default="auto")
    add(
        "--trials",
        metavar="NAME,...",
        help=f"the inputs to try, of {', '.join(trial.value for trial in Trial)}",
    )
    add("--strict", action="store_true", help="known upstream issues count as findings")
    add("--json", action="store_true")


def run(arguments: argparse.Namespace) -> int:
    if arguments.max_candidates is not None and arguments.max_candidates < 1:
        raise BadInput(f"--max-candidates {arguments.max_candidates} must be 1 or more")
    select = _named(arguments.candidate) if arguments.candidate else None
    request = Request(
        _problem(arguments), _backend(arguments), _trials(arguments), arguments.max_candidates, select
    )
    if (warning := request.backend.cost_warning()) and not (arguments.max_candidates or arguments.candidate):
        print(f"gemmcheck: {warning}; see --max-candidates", file=sys.stderr)
    with Checker(arguments.target) as checker, showing_progress(checker):
        job = checker.start(request)
        with suppress(KeyboardInterrupt):  # leaving the block ends the workers, and with them the job
            wait([job])
    try:
        result, stop = job.result(), None
    except CancelledError:  # before any candidate was begun
        raise KeyboardInterrupt from None
    except Stopped as error:
        result, stop = error.result, error
        print(f"gemmcheck: stopped early: {stop}", file=sys.stderr)
    status = Exit.INTERRUPTED if stop and stop.interrupted else result.exit_status(strict=arguments.strict)
    print(_json(result, checker.target, stop) if arguments.json else _text(result, checker.target, status))
    return status


def _problem(arguments: argparse.Namespace) -> Problem:
    names = ["shape", "dtype", "out_dtype", "bias", "alpha", "beta"]
    names += [*(f"{name}_offset" for name in FACTORS), *(f"{name}_strides" for name in OPERANDS)]
    fields = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    if "-" in arguments.op:
        if fields:
            option = next(iter(fields)).replace("_", "-")
            raise BadInput(f"--{option} does not go with a problem id, which describes the whole problem")
        return Problem.parse(arguments.op.strip())
    if arguments.op not in OPS:
        raise BadInput(f"op {arguments.op!r} is neither one of {', '.join(OPS)} nor a problem id")
    if missing := [f"--{name}" for name in ("shape", "dtype") if name not in fields]:
        raise BadInput(f"the following arguments are required: {', '.join(missing)}")
    for name, text in fields.items():
        if name.endswith("_strides"):
            fields[name] = parse_integers(name.replace("_", "-"), text, ",")
        elif name == "bias":
            fields[name] = parse_bias(text)
    return Problem.of(arguments.op, **fields)


def _backend(arguments: argparse.Namespace) -> Backend:
    given = {
        option.name: value
        for backend in registry.BACKENDS.values()
        for option in backend.options
        if (value := getattr(arguments, option.name.replace("-", "_"))) is not None
    }
    is_whole = arguments.whole or arguments.function is not None
    function = Function.parse(arguments.function or "") if is_whole else None
    return registry.configured(arguments.backend, given, function)


def _trials(arguments: argparse.Namespace) -> tuple[Trial, ...]:
    try:
        return (
            tuple(Trial(name.strip().lower()) for name in arguments.trials.split(","))
            if arguments.trials
            else ()
        )
    except ValueError:
        raise BadInput(
            f"--trials {arguments.trials!r}: the trials are {', '.join(each.value for each in Trial)}"
        ) from None


def _named(name: str) -> Callable[[list[Candidate]], list[Candidate]]:
    def select(candidates: list[Candidate]) -> list[Candidate]:
        chosen = [candidate for candidate in candidates if candidate.name == name]
        if candidates and not chosen:
            raise BadInput(f"--candidate {name!r} is not offered; one that is: {candidates[0].name}")
        return chosen

    return select


def _json(result: ProblemResult, target: Target, stop: Stopped | None) -> str:
    findings = [asdict(finding) for finding in result.findings]
    error = {"error": str(stop)} if stop else {}
    return json.dumps({**target.to_json(), **result.to_json(), "findings": findings, **error})


def _text(result: ProblemResult, target: Target, status: Exit) -> str:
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
    return "\n".join(filter(None, lines))


def _remark(candidate: CandidateResult, problem: Problem) -> str:
    known = {finding.known for finding in candidate.findings}
    remarks = [candidate.reason if candidate.status == "rejected" else " ".join(candidate.mfma)]
    if known and all(known):
        remarks.append("known issue")
    if candidate.executed and problem.tf32 and candidate.tf32 is False:
        remarks.append("plain f32: it does not use TF32")
    if candidate.share < 1:
        remarks.append(f"{100 * candidate.share:.2g}% of its workgroups executed")
    return "; ".join(filter(None, remarks))
