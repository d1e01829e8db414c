"""Compares all that `torch.compile` generates on two sides: graph passes, wrappers and the other choices."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from gemmcheck.backends.function import WholeFunction
from gemmcheck.backends.triton import Triton
from gemmcheck.cases.subset import cost_of, covering_subset
from gemmcheck.cases.survey import Surveyed, survey
from gemmcheck.cases.surveyed_functions import surveyed_functions
from gemmcheck.core.candidate import Candidate
from gemmcheck.core.results import Finding
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.devices.budget import MOST_FUNCTION_BYTES
from gemmcheck.gate.findings import GateFindings
from gemmcheck.gate.runner import KernelRunner, execute
from gemmcheck.gate.selection import edit_between
from gemmcheck.gate.sides import Side
from gemmcheck.gate.source_diff import SourceDiff
from gemmcheck.inductor import recorder
from gemmcheck.inductor.triton.live_code import live_code
from gemmcheck.problem import Problem
from gemmcheck.problem.function.options import Function
from gemmcheck.support.errors import CannotCheck, raise_unless_upstream
from gemmcheck.support.workers.process import WorkerLost

if TYPE_CHECKING:
    from gemmcheck.inductor.function.compilation import CompiledFunction

# The lists are compared elsewhere. One fixed config keeps a change to them from showing in every wrapper.
_ONE_CONFIG = Triton(
    configs=(TritonConfig.parse("BLOCK_M=32,BLOCK_N=32,BLOCK_K=32,num_stages=2,num_warps=2"),)
)
_ATEN = Triton(configs=())
_PASSED = Function(views="passed")
_LARGEST_OPERAND = 1 << 26
_ALL_UP_TO = 40
_BATCH = 8
_Key = TypeVar("_Key")


@dataclass(frozen=True)
class _Case:
    problem: Problem
    backend: WholeFunction
    features: tuple[Hashable, ...]


@dataclass
class _Generated:
    """What one side makes of a case: for each choice, its code and the candidate that checks it."""

    choices: dict[str, tuple[str, Candidate]] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)  # the same code with its own names, to be shown
    crash: str | None = None


def _generate(problem: Problem, backend: WholeFunction) -> _Generated:
    """Runs in a worker."""
    from gemmcheck.devices import current

    target, generated = current.target(), _Generated()
    for with_aten in (True, False):  # without ATen's choices the others may still be within reach
        try:
            first = backend.compile(problem, target, None, with_aten=with_aten)
            for choice in [*first.offered] if first.offered else (None,):
                compiled = backend.compile(problem, target, choice, with_aten=with_aten) if choice else first
                candidate = backend.candidate(problem, target, choice, with_aten)
                generated.choices[candidate.name] = _code(compiled), candidate
                generated.texts[candidate.name] = _with_wrapper(
                    compiled, [each.source for each in compiled.kernels]
                )
            break
        except Exception as error:
            if not isinstance(error, CannotCheck):
                raise_unless_upstream(error)
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
            generated.crash = generated.crash or f"torch.compile raised {cause}"
    return generated


def _code(compiled: CompiledFunction) -> str:
    """The wrapper and its kernels, without comments and without what counts this process's compilations."""
    kernels = [live_code(kernel.source) for kernel in compiled.kernels]
    for kernel in kernels:
        recorder.note_kernel(kernel.branches)
    return _with_wrapper(compiled, [kernel.text for kernel in kernels])


def _with_wrapper(compiled: CompiledFunction, kernels: list[str]) -> str:
    wrapper = Path(compiled.wrapper.__file__).read_text() if compiled.wrapper else ""
    wrapper = re.sub(r"(?s)'''.*?'''|\ndef (get_args|benchmark_compiled_module).*", "", wrapper)
    text = "\n".join([re.sub(r"\s*#.*", "", wrapper), *kernels])
    return re.sub(r"(_split|contiguous_(?:add)?mm)_\d+", r"\1", text)


def _cases(surveyed: Sequence[Surveyed]) -> Iterator[_Case]:
    for each in surveyed:
        if each.config is None and all(
            one.extent <= _LARGEST_OPERAND for one in each.problem.operands.values()
        ):
            yield _Case(each.problem, WholeFunction(_ONE_CONFIG, _PASSED), each.features)
    for problem, function in surveyed_functions():
        yield _Case(problem, WholeFunction(_ONE_CONFIG, function), (function, ("op", problem.op)))
    for each in survey(paired=[("op", "scalars"), ("op", "bias")], m=[24], n=[17], k=[40]):
        yield _Case(each.problem, WholeFunction(_ATEN, _PASSED), each.features)


def without_needless_giants(
    edits: Mapping[_Key, frozenset[str]], problem_of: Callable[[_Key], Problem]
) -> list[_Key]:
    """A function that is too large to emulate stays only if it has an edit that no smaller one has."""
    fitting = {key for key in edits if problem_of(key).bytes <= MOST_FUNCTION_BYTES}
    shown = frozenset().union(*(edits[key] for key in fitting))
    return [key for key, edit in edits.items() if key in fitting or not (edit and edit <= shown)]


class FunctionComparison:
    def __init__(self, runner: KernelRunner, new: Side, base: Side, surveyed: Sequence[Surveyed]) -> None:
        self._runner, self._new_side, self._base_side = runner, new, base
        cases = list(dict.fromkeys(_cases(surveyed)))
        pairs = runner.map(lambda case: (_generated(new, case), _generated(base, case)), cases)
        self._sides = dict(zip(cases, pairs, strict=True))
        self.differing = {
            (case, name): edit_between(code, theirs.choices[name][0] if name in theirs.choices else "")
            for case, (ours, theirs) in self._sides.items()
            for name, (code, _) in ours.choices.items()
            if name not in theirs.choices or code != theirs.choices[name][0]
        }
        self.removed = sum(len(theirs.choices.keys() - ours.choices.keys()) for ours, theirs in pairs)
        self.compared, self.executed = sum(len(ours.choices) for ours, _ in pairs), 0
        self.unchecked: list[str] = []
        self.inherited: set[str] = set()
        self._failing: list[tuple[_Case, str]] = []

    def example(self) -> SourceDiff | None:
        """Of a function that has an error, if there is one."""
        for case, name in [*self._failing, *self.differing]:
            ours, theirs = self._sides[case]
            if name in theirs.choices:
                return SourceDiff.of(name, case.problem, theirs.texts[name], ours.texts[name])
        return None

    def judge(self, findings: GateFindings) -> None:
        """Stops at the first batch with an error."""
        for case, (ours, theirs) in self._sides.items():
            if ours.crash and not theirs.crash:
                findings.add("error", Finding("crash", ours.crash), case.problem)
        chosen = without_needless_giants(self.differing, lambda key: key[0].problem)
        if len(chosen) > _ALL_UP_TO:
            traits = {key: set(self._traits(*key)) for key in chosen}
            chosen = covering_subset(traits, {key: cost_of(key[0].problem, None) for key in chosen})
        for start in range(0, len(chosen), _BATCH):
            if findings.errors:
                return
            self._runner.map(lambda key: self._judge_one(*key, findings), chosen[start : start + _BATCH])
            self.executed += len(chosen[start : start + _BATCH])

    def _traits(self, case: _Case, name: str) -> Iterator[Hashable]:
        kind = re.sub(r"\d+", "", name)
        yield from itertools.product([kind], case.features)
        yield from itertools.product(self.differing[case, name], [case.problem.dtype, case.problem.op])

    def _judge_one(self, case: _Case, name: str, findings: GateFindings) -> None:
        ours, theirs = self._sides[case]
        result = execute(self._new_side.checker, ours.choices[name][1])
        if result.status not in ("failed", "unchecked"):
            return
        before = execute(self._base_side.checker, theirs.choices[name][1]) if name in theirs.choices else None
        if result.status == "unchecked" or (before and before.status == "unchecked"):
            self.unchecked.append(f"{case.problem}: {result.reason or (before and before.reason)}")
            return
        old = {(each.kind, each.known) for each in before.findings} if before else set()
        for fault in result.findings:
            if (fault.kind, fault.known) in old:
                self.inherited.add(fault.known or fault.kind)
            else:
                self._failing.append((case, name))
                named = replace(fault, message=f"{name}: {fault.message}")
                findings.add("error", named, case.problem, command=result.command)


def _generated(side: Side, case: _Case) -> _Generated:
    try:
        return side.checker.pool.submit(_generate, case.problem, case.backend).result()
    except WorkerLost as loss:
        return _Generated(crash=loss.as_crash("compiling"))
