"""All that Inductor offers with Triton among its backends."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gemmcheck.backends.aten import blas_arithmetic
from gemmcheck.backends.function import ForcedCandidate, InductorBackend, left_to_aten
from gemmcheck.core.candidate import Arithmetic, Backend, Candidate, Kernel, Offer, Option, Tile
from gemmcheck.core.results import Finding
from gemmcheck.core.target import Target
from gemmcheck.core.triton_config import AMD_OPTIONS, TritonConfig, config_label, format_config
from gemmcheck.inductor import settings as user_settings
from gemmcheck.problem import Problem
from gemmcheck.problem.function.options import Function
from gemmcheck.support.errors import CannotCheck, NotServed, raise_unless_upstream

if TYPE_CHECKING:
    from gemmcheck.core.candidate import TileOrder
    from gemmcheck.inductor.choice import Choice
    from gemmcheck.inductor.triton.templates import TemplateChoice

_ON_THE_CPU = (
    "ATen's product inside a subgraph choice runs on the CPU; only the generated kernels are emulated"
)


@dataclass(frozen=True)
class Triton(InductorBackend):
    """By default, the installed torch's own list of configs."""

    configs: tuple[TritonConfig, ...] | None = None  # instead of that list, exactly as they are
    exhaustive: bool = False
    sample: tuple[int, int] | None = None  # (count, seed): only so many of the list, chosen at random
    forward_options: bool = False
    context: Callable[[], AbstractContextManager[object]] = nullcontext  # entered to lower; picklable

    name = "triton"
    accepts_fusion = owns_replacements = True
    options = (
        Option("config", "this one config, listed by Inductor or not", "KEY=N,..."),
        Option("exhaustive", "Inductor's exhaustive list of configs"),
        Option("forward-options", "pass the AMD options to Triton where torch drops them"),
    )

    @classmethod
    def from_options(cls, given: Mapping[str, Any]) -> Triton:
        configs = (TritonConfig.parse(given["config"]),) if "config" in given else None
        return cls(configs, exhaustive="exhaustive" in given, forward_options="forward-options" in given)

    def arguments(self) -> list[str]:
        if self.configs and len(self.configs) == 1:
            return ["--config", format_config(self.configs[0].to_dict()), *self._flags()]
        return self._flags()

    def _flags(self) -> list[str]:
        return ["--exhaustive"] * self.exhaustive + ["--forward-options"] * self.forward_options

    @contextmanager
    def applied(self, target: Target) -> Iterator[dict[str, Any]]:
        from gemmcheck.inductor.triton import templates

        with ExitStack() as stack:
            stack.enter_context(self.context())
            if self.configs is not None:
                stack.enter_context(templates.exact_configs(self.configs))
            if self.sample:
                stack.enter_context(templates.sampled_configs(*self.sample))
            yield {"max_autotune_gemm_search_space": "EXHAUSTIVE" if self.exhaustive else "DEFAULT"}

    def offer(self, problem: Problem, target: Target) -> Offer:
        from gemmcheck.inductor.lowering import BACKENDS
        from gemmcheck.inductor.triton import templates

        if problem.adds_bias_apart:
            return self.offer_with_wrapper(problem, target)
        findings = []
        with self.applied(target) as settings:
            if self.configs:  # where K is long, decompose-K would take their template's place
                settings["triton.decompose_k_threshold"] = 2**31
            try:
                choices = templates.choices(problem, settings | {BACKENDS: "ATEN,TRITON"})
            except Exception as error:
                raise_unless_upstream(error)
                # Without ATen's choices the templates may still be within reach.
                choices = templates.choices(problem, settings | {BACKENDS: "TRITON"})
                findings.append(Finding("crash", f"lowering with ATen among the backends raised {error!r}"))
        candidates: list[Candidate] = [
            self._candidate(problem, choice) for choice in (choices.templates if choices else [])
        ]
        self.verify(each.config for each in candidates)
        if choices is None or choices.composite or not (candidates or self.expects_choices(problem)):
            # Subgraphs, templates that read a copy, and the kernels that replace the GEMM.
            candidates += [
                each
                for each in self.offer_with_wrapper(problem, target).candidates
                if not (isinstance(each, ForcedCandidate) and each.choice and each.choice.stands_alone)
            ]
        if self._is_reduced(problem) and "coordinate_descent_tuning" not in user_settings.in_force():
            reduced = self.in_function(Function(views="passed", mode="tuned")).offer(problem, target)
            candidates += [
                each for each in reduced.candidates if not each.config and "subgraph" not in each.facts
            ]
        if not candidates and self.sample and self.expects_choices(problem):
            # Some ops filter the list again, which may leave nothing of a sample.
            return dataclasses.replace(self, sample=None).offer(problem, target)
        if not candidates and not findings and not problem.spec.is_plain:
            raise NotServed(left_to_aten(problem, target))
        if not candidates and self.expects_choices(problem):
            findings.append(Finding("no-candidates", "Inductor offers no Triton template"))
        return Offer(candidates, findings)

    def _is_reduced(self, problem: Problem) -> bool:
        """Whether `mode="max-autotune"` puts a reduction kernel in the place of the templates."""
        is_whole_list = self.configs is None and self.sample is None and not self.exhaustive
        is_vector = 1 in (problem.m, problem.n) and problem.op in ("mm", "bmm") and not problem.out_dtype
        return is_whole_list and is_vector and self.expects_choices(problem)

    def expects_choices(self, problem: Problem) -> bool:
        """Inductor may turn empty, outer and dot products into something other than a template.

        Which fp8, int8 and grouped problems get templates depends on the version, the target and the sizes.
        """
        return (
            problem.spec.is_plain
            and problem.flops > 0
            and problem.k >= problem.spec.smallest_template_k
            and problem.m * problem.n > 1
        )

    def verify(self, configs: Iterable[Mapping[str, Any]]) -> None:
        for config in configs if self.configs else ():
            if not any(config.items() <= asked.to_dict().items() for asked in self.configs or ()):
                raise CannotCheck(
                    f"Inductor offers {format_config(config)} in place of the config under test"
                )

    def with_config(self, config: Mapping[str, Any]) -> Triton | None:
        return dataclasses.replace(self, configs=(TritonConfig(**config),), sample=None) if config else None

    def narrowed_to(self, candidate: Candidate) -> Backend:
        if isinstance(candidate, ForcedCandidate):
            return self.in_function(candidate.function).narrowed_to(candidate)
        return self.with_config(candidate.config) or self

    def forcing(self, choice: Choice) -> Triton:
        return self.with_config(choice.config) or self

    def wants(self, choice: Choice) -> bool:
        return self.configs is None or bool(choice.config)

    def forwarded_options(self, choice: Choice) -> dict[str, Any]:
        return _amd_options(choice.config) if self.forward_options else {}

    def forced_candidate(self, problem: Problem, target: Target, choice: Choice | None) -> ForcedCandidate:
        name = choice.name if choice else "no-template"
        candidate = ForcedCandidate(
            name=name,
            backend=self.name,
            problem=problem,
            arguments=(*self._flags(), "--candidate", name),
            inner=self,
            choice=choice,
        )
        if choice is None:  # Inductor may compute each product by itself
            return dataclasses.replace(candidate, arithmetic=Arithmetic(splits=len(problem.spec.products)))
        if choice.template and not choice.config:
            return candidate
        if not choice.config:  # a subgraph, whose product is ATen's
            toolchain = _ON_THE_CPU if target.emulated else None
            return dataclasses.replace(
                candidate, arithmetic=blas_arithmetic(problem, target), toolchain=toolchain
            )
        return dataclasses.replace(
            candidate,
            arguments=("--config", format_config(choice.config), *candidate.arguments),
            config=choice.config,
            facts={"template": choice.template},
            tile=_tile(choice.config),
        )

    def _candidate(self, problem: Problem, choice: TemplateChoice) -> TritonCandidate:
        config = choice.config
        name = f"{choice.template}-{config_label(config)}{choice.variant}"
        selection = ("--candidate", name) if choice.variant else ("--config", format_config(config))
        return TritonCandidate(
            name=name,
            backend=self.name,
            problem=problem,
            arguments=(*selection, *["--forward-options"] * self.forward_options),
            config=config,
            facts={"template": choice.template},
            tile=_tile(config),
            source=choice.source,
            operands=choice.operands,
            extra_arguments=choice.extra_arguments,
            forward_options=self.forward_options,
        )


def _tile(config: Mapping[str, Any]) -> Tile:
    return Tile(config["BLOCK_M"], config["BLOCK_N"], config["BLOCK_K"])


def _amd_options(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: config[key] for key in AMD_OPTIONS if key in config}


@dataclass(frozen=True, kw_only=True)
class TritonCandidate(Candidate):
    """A template that is one launch on the operands as they are."""

    source: str
    operands: tuple[str, ...]
    extra_arguments: tuple[int, ...]
    forward_options: bool

    def build(self, target: Target) -> Kernel:
        from gemmcheck.inductor.triton import templates
        from gemmcheck.inductor.triton.kernel import (
            TemplateKernel,
            compile_first_config,
            load_autotuner,
        )

        forwarded = _amd_options(self.config) if self.forward_options else {}
        templates.log_source(self.name, self.source)
        with user_settings.applied(self.inductor):
            autotuner = load_autotuner(self.source, self.facts["template"])
            built = compile_first_config(autotuner, target, forwarded)
        return TemplateKernel(autotuner, built, (*self.operands, "out"), self.extra_arguments)

    def tile_order(self) -> TileOrder | None:
        from gemmcheck.inductor.triton import tile_order

        assert self.tile is not None
        return tile_order.of(
            self.source, self.facts["template"], self.extra_arguments[-3], self.problem, self.tile
        )
