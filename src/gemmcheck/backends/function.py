"""All that `torch.compile` generates: graph passes, the wrapper and every kernel that it launches."""

from __future__ import annotations

import dataclasses
import traceback
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from gemmcheck.backends.aten import blas_arithmetic
from gemmcheck.core.candidate import Backend, Candidate, CompileError, Kernel, Offer, Rejected
from gemmcheck.core.results import Finding
from gemmcheck.core.target import Target
from gemmcheck.inductor import settings as user_settings
from gemmcheck.problem import PLAIN_OPS, Problem
from gemmcheck.problem.function.options import PLAIN, Function
from gemmcheck.support.errors import CannotCheck, NotServed, raise_unless_upstream

if TYPE_CHECKING:
    from gemmcheck.inductor.choice import Choice
    from gemmcheck.inductor.function.compilation import CompiledFunction

_UNFORCED = Function(mode="unforced")
_OPS_WITHOUT_BIAS = {name for name, op in PLAIN_OPS.items() if not op.has_bias}


def left_to_aten(problem: Problem, target: Target) -> str:
    from gemmcheck.inductor.triton.templates import has_grouped_templates_for_rocm

    is_too_old = problem.spec.is_grouped and target.is_amd and not has_grouped_templates_for_rocm()
    torch, newer = target.versions.get("torch"), "; its grouped templates for ROCm came with torch 2.16"
    left = f"torch {torch} leaves {problem} to ATen on {target.name}, and checking ATen needs a GPU"
    return left + newer * is_too_old


class InductorBackend(Backend):
    """A backend whose candidates are autotuning choices. It says how each is forced in a whole function."""

    # Whether Inductor fuses pointwise operations into its kernels when there are several choices.
    accepts_fusion: ClassVar[bool] = False
    # Whether the kernels that Inductor generates in place of an autotuned GEMM count as its candidate.
    owns_replacements: ClassVar[bool] = False

    @property
    def inductor_name(self) -> str:
        """As in Inductor's list of backends."""
        return self.name.upper().replace("-", "")

    @abstractmethod
    def applied(self, target: Target) -> AbstractContextManager[dict[str, Any]]:
        """Makes Inductor offer this backend's choices, under the Inductor settings that it yields."""

    @abstractmethod
    def expects_choices(self, problem: Problem) -> bool:
        """Whether it is a fault if Inductor offers none."""

    @abstractmethod
    def forcing(self, choice: Choice) -> InductorBackend:
        """A backend that offers this choice, and as few others as it can."""

    @abstractmethod
    def forced_candidate(self, problem: Problem, target: Target, choice: Choice | None) -> ForcedCandidate:
        """The candidate for one choice, or for the replacement kernels, in the plain function."""

    def verify(self, configs: Iterable[Mapping[str, Any]]) -> None:
        """Raises `CannotCheck` if Inductor's choices have other configs than this backend asked for."""

    def wants(self, choice: Choice) -> bool:
        """Inductor may offer more than the backend's settings ask for."""
        return True

    def forwarded_options(self, choice: Choice) -> dict[str, Any]:
        """Options to give the compiler where Inductor leaves them out."""
        return {}

    def in_function(self, function: Function) -> WholeFunction:
        return WholeFunction(self, function)

    def offer_with_wrapper(self, problem: Problem, target: Target) -> Offer:
        """For choices that need other kernels around them, such as a copy of an operand."""
        return self.in_function(Function(views="passed")).offer(problem, target)


@dataclass(frozen=True)
class WholeFunction(Backend):
    """One candidate for each of the inner backend's choices, which is forced in it."""

    inner: InductorBackend
    function: Function = PLAIN

    @property
    def name(self) -> str:
        return self.inner.name

    def arguments(self) -> list[str]:
        return self.inner.arguments() + self.function.arguments()

    def cost_warning(self) -> str | None:
        return self.inner.cost_warning()

    def narrowed_to(self, candidate: Candidate) -> Backend:
        assert isinstance(candidate, ForcedCandidate)
        return (
            dataclasses.replace(self, inner=self.inner.forcing(candidate.choice))
            if candidate.choice
            else self
        )

    def offer(self, problem: Problem, target: Target) -> Offer:
        self.function.check(problem)
        if self.function.mode == "aot" and target.emulated:
            raise CannotCheck("AOTInductor builds a C++ wrapper around the GPU's runtime, so it needs a GPU")
        findings, with_aten = [], True
        try:
            compiled = self.compile(problem, target, None, with_aten=True)
        except Exception as error:
            raise_unless_upstream(error)
            # Without ATen's choices the others may still be within reach.
            with_aten, compiled = False, self.compile(problem, target, None, with_aten=False)
            findings.append(Finding("crash", f"lowering with ATen among the backends raised {error!r}"))
        self.inner.verify(each.config for each in compiled.offered if each.config)
        choices: list[Choice | None] = [each for each in compiled.offered if self.inner.wants(each)]
        if not compiled.offered and self.inner.expects_choices(problem) and not compiled.replaces_gemm:
            findings.append(Finding("no-candidates", f"Inductor offers no choice from {self.name}"))
        elif compiled.wrapper and self.inner.owns_replacements and (compiled.kernels or not target.emulated):
            choices.append(None)
        elif (
            not (compiled.offered or findings) and not problem.spec.is_plain and self.inner.owns_replacements
        ):
            raise NotServed(left_to_aten(problem, target))
        candidates = [self.candidate(problem, target, choice, with_aten) for choice in choices]
        if choices == [None]:
            candidates = [
                _with_reduction_config(candidates[0], each) for each in range(compiled.reduction_configs)
            ]
        return Offer(list(candidates), findings)

    def compile(
        self,
        problem: Problem,
        target: Target,
        choice: Choice | None,
        *,
        with_aten: bool,
        reduction_config: int = 0,
    ) -> CompiledFunction:
        from gemmcheck.inductor.function.compilation import CompiledFunction

        inner = self.inner.forcing(choice) if choice else self.inner
        forwarded = inner.forwarded_options(choice) if choice else {}
        compiled = CompiledFunction(problem, self.function, target, forwarded, reduction_config)
        with inner.applied(target) as settings:
            compiled.compile(settings | self.settings(with_aten=with_aten), choice.name if choice else None)
        return compiled

    def settings(self, *, with_aten: bool) -> dict[str, Any]:
        """Of Inductor. Left to itself, it would let a benchmark decide about padding."""
        mode = self.function.mode
        own: dict[str, Any] = {"max_autotune_gemm_backends": "ATEN," * with_aten + self.inner.inductor_name}
        if mode == "unfused" or not (self.inner.accepts_fusion or mode == "sole"):
            own |= {"epilogue_fusion": False, "prologue_fusion": False}
        own |= {"coordinate_descent_tuning": True} if mode == "tuned" else {}
        return own | dict.fromkeys(("shape_padding", "force_shape_pad"), mode == "padded")

    def candidate(
        self, problem: Problem, target: Target, choice: Choice | None, with_aten: bool
    ) -> ForcedCandidate:
        candidate = self.inner.forced_candidate(problem, target, choice)
        # Where a graph pass has taken the bias out of the GEMM, the product is a tensor of its own.
        apart = problem.spec.has_bias and choice is not None and choice.op in _OPS_WITHOUT_BIAS
        return dataclasses.replace(
            candidate,
            function=self.function,
            with_aten=with_aten,
            arguments=(*candidate.arguments, *self.function.arguments()),
            facts={
                **candidate.facts,
                **self.function.facts_for(problem),
                **(choice.facts if choice else {}),
                "bias_apart": apart,
            },
            arithmetic=dataclasses.replace(candidate.arithmetic, rounds_product=apart),
        )


@dataclass(frozen=True, kw_only=True)
class ForcedCandidate(Candidate):
    inner: InductorBackend
    choice: Choice | None  # None where Inductor does not autotune the function
    alone: Candidate | None = None  # the choice by itself, if autotuning would first ask it about the sizes
    with_aten: bool = True
    reduction_config: int = 0  # which of its configs a reduction kernel gets

    @property
    def has_wrapper(self) -> bool:
        return True

    def build(self, target: Target) -> Kernel:
        with user_settings.applied(self.inductor):
            return self._build(target)

    def _build(self, target: Target) -> Kernel:
        from gemmcheck.backends.function_kernel import ForcedKernel

        alone = self.alone.build(target) if self.alone else None
        whole = self.inner.in_function(self.function)
        try:
            compiled = whole.compile(
                self.problem,
                target,
                self.choice,
                with_aten=self.with_aten,
                reduction_config=self.reduction_config,
            )
        except (CompileError, Rejected):
            raise
        except Exception as error:
            raise_unless_upstream(error)
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise CompileError(f"torch.compile raised {error!r} in {place.name}") from error
        if (compiled.forced is None) != (self.choice is None) or compiled.offered:
            raise CannotCheck("Inductor did not offer the same choices a second time")
        return ForcedKernel(compiled, alone)


def _with_reduction_config(candidate: ForcedCandidate, number: int) -> ForcedCandidate:
    name = ("reduction" if candidate.function.mode == "tuned" else candidate.name) + f"-{number}" * bool(
        number
    )
    arguments = tuple(name if word == candidate.name else word for word in candidate.arguments)
    return dataclasses.replace(candidate, name=name, arguments=arguments, reduction_config=number)


@dataclass(frozen=True)
class MaxAutotune(Backend):
    """The ordinary `torch.compile(mode="max-autotune")`, whatever wins in it. It needs a GPU."""

    function: Function = _UNFORCED

    name = "triton"

    def arguments(self) -> list[str]:
        return self.function.arguments()

    def offer(self, problem: Problem, target: Target) -> Offer:
        self.function.check(problem)
        # Anything that follows an addmm may make a graph pass take its bias out.
        apart = problem.adds_bias_apart or (
            problem.spec.has_scalars and bool(set(self.function.fused) - {"negate"})
        )
        candidate = _UnforcedCandidate(
            name="max-autotune",
            backend="compiled",
            problem=problem,
            facts={**self.function.facts_for(problem), "bias_apart": apart},
            arithmetic=dataclasses.replace(blas_arithmetic(problem, target), rounds_product=apart),
            function=self.function,
        )
        return Offer([candidate])


@dataclass(frozen=True, kw_only=True)
class _UnforcedCandidate(Candidate):
    def build(self, target: Target) -> Kernel:
        from gemmcheck.backends.function_kernel import UnforcedKernel

        return UnforcedKernel(self.problem, self.function, user_settings.values(self.inductor))
