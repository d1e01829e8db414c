"""The options of `gemmcheck check`, and the request that they describe."""

import argparse
import shlex
from collections.abc import Callable
from pathlib import Path

from gemmcheck.backends import registry
from gemmcheck.checker import Request
from gemmcheck.checker.known_issues import KnownIssue
from gemmcheck.core.candidate import Backend, Candidate
from gemmcheck.core.target import TARGET_NAMES
from gemmcheck.inductor import settings
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import DTYPES, OPS, Problem, parse_bias, parse_integers
from gemmcheck.problem.dtypes import dtype_named
from gemmcheck.problem.function.options import Function
from gemmcheck.problem.ops import OPERANDS
from gemmcheck.support.errors import BadInput


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the problem").add_argument
    ids = "or an id such as mm-f16-64x64x64, which stands for this whole group"
    add("op", type=str.lower, metavar="OP", help=f"{', '.join(OPS)}; {ids}")
    add("--shape", help="MxNxK or BxMxNxK: (M, K) times (K, N)")
    add("--dtype", type=dtype_named, help=f"{', '.join(DTYPES)}, or torch's name such as bfloat16")
    add("--out-dtype", type=dtype_named, help="by default bf16 for a scaled op, and otherwise the op's own")
    add("--b-dtype", type=dtype_named, help="another fp8 type, or i8 for weights that a prologue converts")
    add("--bias-dtype", type=dtype_named, help="for addmm and baddbmm, the call is then a @ b + bias")
    for name in OPERANDS:
        add(f"--{name}-strides", metavar="S,S", help="in elements; contiguous by default")
        add(f"--{name}-offset", type=int, metavar="N", help="in elements")
    add("--bias", metavar="SHAPE", help="such as 64, 32x1, 32x64 or scalar; N by default")
    add("--alpha", type=float, help="1 by default")
    add("--beta", type=float, help="1 by default")
    add("--scales", type=str.lower, metavar="KIND", help="tensor, row, or one scale of the shape 1 or 1x1")
    add("--fast-accum", action="store_true", default=None, help="of a scaled op")
    add("--groups", metavar="N,N,...", help="the sizes of a grouped op's groups")
    add("--group-axis", type=str.lower, choices=list("mnk"), help="the size that they divide; m by default")

    add = parser.add_argument_group("the candidates").add_argument
    add("--backend", type=str.lower, choices=list(registry.BACKENDS), default=registry.DEFAULT.name)
    add("--candidate", metavar="NAME", help="only the candidate of this name")
    add("--max-candidates", type=int, metavar="N", help="stop after N that are not rejected")
    add("--inductor", action="append", metavar="KEY=VALUE", help="an Inductor config; repeatable")
    add("--whole", action="store_true", help="run all that torch.compile generates")
    add("--function", metavar="WORDS", help="the function around the GEMM, such as relu; implies --whole")

    for options in dict.fromkeys(backend.options for backend in registry.BACKENDS.values()):
        names = " or ".join(name for name, each in registry.BACKENDS.items() if each.options == options)
        add = parser.add_argument_group(f"with --backend {names}").add_argument
        for option in options:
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
    add(
        "--workgroups",
        type=str.lower,
        choices=("sample", "all"),
        default="sample",
        help="how much of a large problem the emulator executes",
    )
    add("--strict", action="store_true", help="known upstream issues count as findings")
    add("--json", action="store_true")

    add = parser.add_argument_group("from a finding to a bug report").add_argument
    add(
        "--keep", type=Path, metavar="DIR", help="leave each failing candidate's source, IR and assembly here"
    )
    add("--keep-all", action="store_true", help="with --keep: every candidate's")
    add(
        "--repro",
        type=Path,
        metavar="FILE",
        help="shrink a finding, and write a script that needs only torch",
    )
    add("--repro-test", type=Path, metavar="FILE", help="the same as a test in the style of Inductor's own")


def request_of(arguments: argparse.Namespace) -> Request:
    if arguments.max_candidates is not None and arguments.max_candidates < 1:
        raise BadInput(f"--max-candidates {arguments.max_candidates} must be 1 or more")
    select = _named(arguments.candidate) if arguments.candidate else None
    about = _problem(arguments), _backend(arguments), _trials(arguments)
    every, inductor = arguments.workgroups == "all", settings.parse(arguments.inductor or ())
    return Request(*about, arguments.max_candidates, select, every_workgroup=every, inductor=inductor)


def arguments_of(issue: KnownIssue) -> argparse.Namespace | None:
    """None unless its repro is a `gemmcheck check` command."""
    words, parser = shlex.split(issue.repro), argparse.ArgumentParser()
    add_arguments(parser)
    return parser.parse_args(words[2:]) if words[:2] == ["gemmcheck", "check"] else None


def _problem(arguments: argparse.Namespace) -> Problem:
    names = ["shape", "dtype", "out_dtype", "bias", "alpha", "beta"]
    names += ["b_dtype", "bias_dtype", "scales", "fast_accum", "groups", "group_axis"]
    names += [f"{name}_{part}" for part in ("offset", "strides") for name in OPERANDS]
    fields = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    if "-" in arguments.op:
        if fields:
            option = next(iter(fields)).replace("_", "-")
            raise BadInput(f"--{option} does not go with a problem id, which describes the whole problem")
        return Problem.parse(arguments.op.strip())
    if arguments.op not in OPS:
        raise BadInput(f"op {arguments.op!r} is neither one of {', '.join(OPS)} nor a problem id")
    if len(dtypes := OPS[arguments.op].dtypes) == 1:
        fields.setdefault("dtype", dtypes[0])
    if missing := [f"--{name}" for name in ("shape", "dtype") if name not in fields]:
        raise BadInput(f"the following arguments are required: {', '.join(missing)}")
    for name, text in fields.items():
        if name.endswith("_strides") or name == "groups":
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
