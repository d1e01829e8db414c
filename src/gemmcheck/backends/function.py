"""All that `torch.compile` generates: graph passes, the wrapper and every kernel that it launches."""

from __future__ import annotations

import dataclasses
import traceback
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gemmcheck.backends.aten import blas_arithmetic
from gemmcheck.backends.ck_instances import CkInstances, candidate_of
from gemmcheck.backends.templates import Templates, expects_templates
from gemmcheck.ck import instances
from gemmcheck.core.candidate import Backend, Candidate, CompileError, Kernel, Offer, Rejected, Tile
from gemmcheck.core.results import Finding
from gemmcheck.core.target import Target
from gemmcheck.core.triton_config import AMD_OPTIONS, TritonConfig, format_config
from gemmcheck.problem import Problem
from gemmcheck.problem.function.options import PLAIN, Function
from gemmcheck.support.errors import CannotCheck

if TYPE_CHECKING:
    from gemmcheck.inductor.choice import Choice
    from gemmcheck.inductor.function.compilation import CompiledFunction

_ON_THE_CPU = (
    "ATen's product inside a subgraph choice runs on the CPU; only the generated kernels are emulated"
)


@dataclass(frozen=True)
class WholeFunction(Backend):
    """One candidate for each of the inner backend's choices, which is forced in it."""

    inner: Templates | CkInstances
    function: Function = PLAIN

    @property
    def name(self) -> str:
        return self.inner.name

    def arguments(self) -> list[str]:
        return self.inner.arguments() + self.function.arguments()

    def offer(self, problem: Problem, target: Target) -> Offer:
        self.function.check(problem)
        if self.function.mode == "aot" and target.emulated:
            raise CannotCheck("AOTInductor builds a C++ wrapper around the GPU's runtime, so it needs a GPU")
        findings, with_aten = [], True
        try:
            program = self.compiled(problem, target, None, with_aten=True)
        except (CannotCheck, OSError):
            raise
        except Exception as error:
            # Without ATen's choices the others may still be within reach.
            with_aten, program = False, self.compiled(problem, target, None, with_aten=False)
            findings.append(Finding("crash", f"lowering with ATen among the backends raised {error!r}"))
        choices = program.offered
        if isinstance(self.inner, Templates) and self.inner.configs is not None:
            choices = [choice for choice in choices if choice.config]
        candidates = [self._candidate(problem, target, choice, with_aten) for choice in choices]
        if not program.offered and self._choices_are_due(problem):
            findings.append(Finding("no-candidates", f"Inductor offers no choice from {self.name}"))
        elif (
            program.wrapper and isinstance(self.inner, Templates) and (program.kernels or not target.emulated)
        ):
            candidates.append(self._candidate(problem, target, None, with_aten))
        return Offer(list(candidates), findings)

    def compiled(
        self, problem: Problem, target: Target, choice: Choice | None, *, with_aten: bool
    ) -> CompiledFunction:
        from gemmcheck.inductor.function.compilation import CompiledFunction
        from gemmcheck.inductor.lowering import BACKENDS

        inner, program = self.inner, CompiledFunction(problem, self.function, target)
        if isinstance(inner, Templates) and choice and choice.config:
            inner = dataclasses.replace(inner, configs=(TritonConfig(**choice.config),), sample=None)
            if inner.forward_options:
                program.forwarded = {key: value for key, value in choice.config.items() if key in AMD_OPTIONS}
        elif isinstance(inner, CkInstances) and choice and choice.ck:
            inner = dataclasses.replace(inner, instance=choice.ck.instance.name)
        own: dict[str, Any] = {BACKENDS: "ATEN," * with_aten + self.name.upper()}
        # Among several choices Inductor fuses by benchmark, and then into Triton templates only.
        if self.function.mode == "unfused" or (
            isinstance(inner, CkInstances) and self.function.mode != "sole"
        ):
            own |= {"epilogue_fusion": False, "prologue_fusion": False}
        with inner.applied() if isinstance(inner, Templates) else inner.applied(target) as settings:
            program.compile(settings | own, choice.name if choice else None)
        return program

    def _choices_are_due(self, problem: Problem) -> bool:
        if isinstance(self.inner, CkInstances):
            return (self.inner.instance, self.inner.split_k) == ("*", None) and instances.expects_instances(
                problem
            )
        return expects_templates(problem)

    def _candidate(
        self, problem: Problem, target: Target, choice: Choice | None, with_aten: bool
    ) -> ForcedCandidate:
        alone = candidate_of(problem, choice.ck) if choice and choice.ck else None
        if alone:
            fields = {each.name: getattr(alone, each.name) for each in dataclasses.fields(Candidate)}
        else:
            fields = self._triton_fields(problem, target, choice)
        fields["function"] = self.function
        candidate = ForcedCandidate(
            **fields,
            whole=self,
            choice=choice,
            alone=alone,
            with_aten=with_aten,
        )
        # Where a graph pass has taken the bias out of the GEMM, the product is a tensor of its own.
        apart = problem.bias is not None and choice is not None and choice.op in ("mm", "bmm")
        return dataclasses.replace(
            candidate,
            arguments=(*candidate.arguments, *self.function.arguments()),
            facts={
                **candidate.facts,
                **self.function.facts_for(problem),
                **(choice.facts if choice else {}),
                "bias_apart": apart,
            },
            arithmetic=dataclasses.replace(candidate.arithmetic, rounds_product=apart),
        )

    def _triton_fields(self, problem: Problem, target: Target, choice: Choice | None) -> dict[str, Any]:
        name = choice.name if choice else "no-template"
        fields: dict[str, Any] = {"name": name, "backend": self.name, "problem": problem}
        fields["arguments"] = (*self.inner.arguments(), "--candidate", name)
        if choice and choice.config:
            config = fields["config"] = choice.config
            fields["arguments"] = ("--config", format_config(config), *fields["arguments"])
            fields["facts"] = {"template": choice.template}
            fields["tile"] = Tile(config["BLOCK_M"], config["BLOCK_N"], config["BLOCK_K"])
        elif choice:
            fields["arithmetic"] = blas_arithmetic(problem, target)
            fields["toolchain"] = _ON_THE_CPU if target.emulated else None
        return fields


@dataclass(frozen=True, kw_only=True)
class ForcedCandidate(Candidate):
    whole: WholeFunction
    choice: Choice | None  # None where Inductor does not autotune the function
    alone: Candidate | None  # a CK instance by itself, which autotuning would ask about the sizes
    with_aten: bool

    def build(self, target: Target) -> Kernel:
        from gemmcheck.backends.function_kernel import ForcedKernel

        instance = self.alone.build(target) if self.alone else None
        try:
            program = self.whole.compiled(self.problem, target, self.choice, with_aten=self.with_aten)
        except (CannotCheck, CompileError, Rejected, OSError):
            raise
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise CompileError(f"torch.compile raised {error!r} in {place.name}") from error
        if (program.forced is None) != (self.choice is None) or program.offered:
            raise CannotCheck("Inductor did not offer the same choices a second time")
        return ForcedKernel(program, instance)
