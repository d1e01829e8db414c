"""Inductor's Triton templates, each as one launch on the operands."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from gemmcheck.core.candidate import Backend, Candidate, Element, Kernel, Offer, Tile
from gemmcheck.core.results import Finding
from gemmcheck.core.target import Target
from gemmcheck.core.triton_config import AMD_OPTIONS, TritonConfig, config_label, format_config
from gemmcheck.problem import Problem


@dataclass(frozen=True)
class Templates(Backend):
    """By default, the installed torch's own list of configs."""

    configs: tuple[TritonConfig, ...] | None = None  # instead of that list, exactly as they are
    exhaustive: bool = False
    sample: tuple[int, int] | None = None  # (count, seed): only so many of the list, chosen at random
    forward_options: bool = False
    context: Callable[[], AbstractContextManager[object]] = nullcontext  # entered to lower; picklable

    @property
    def name(self) -> str:
        return "triton"

    def arguments(self) -> list[str]:
        return ["--exhaustive"] * self.exhaustive + ["--forward-options"] * self.forward_options

    @contextmanager
    def applied(self) -> Iterator[dict[str, Any]]:
        """Makes Inductor offer this backend's configs, under the Inductor settings that it yields."""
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

        findings = []
        with self.applied() as settings:
            try:
                choices = templates.choices(problem, settings | {BACKENDS: "ATEN,TRITON"})
            except Exception as error:
                # Without ATen's choices the templates may still be within reach.
                choices = templates.choices(problem, settings | {BACKENDS: "TRITON"})
                findings.append(Finding("crash", f"lowering with ATen among the backends raised {error!r}"))
        candidates: list[Candidate] = [
            self._candidate(problem, choice) for choice in (choices.templates if choices else [])
        ]
        if (choices and choices.composite) or not (candidates or expects_templates(problem)):
            candidates += self._beyond_templates(problem, target)
        if not candidates and expects_templates(problem):
            findings.append(Finding("no-candidates", "Inductor offers no Triton template"))
        return Offer(candidates, findings)

    @abstractmethod
    def _beyond_templates(self, problem: Problem, target: Target) -> list[Candidate]:
        """The choices that are more than one launch on the operands, or the kernels that replace the GEMM."""

    def _candidate(self, problem: Problem, choice: Any) -> TritonCandidate:
        config = choice.config
        return TritonCandidate(
            name=f"{choice.template}-{config_label(config)}",
            backend=self.name,
            problem=problem,
            arguments=("--config", format_config(config), *["--forward-options"] * self.forward_options),
            config=config,
            facts={"template": choice.template},
            tile=Tile(config["BLOCK_M"], config["BLOCK_N"], config["BLOCK_K"]),
            source=choice.source,
            operands=choice.operands,
            extra_arguments=choice.extra_arguments,
            forward_options=self.forward_options,
        )


def expects_templates(problem: Problem) -> bool:
    """Inductor may turn empty, outer and dot products into something other than a template."""
    return problem.flops > 0 and problem.k > 1 and problem.m * problem.n > 1


@dataclass(frozen=True, kw_only=True)
class TritonCandidate(Candidate):
    source: str
    operands: tuple[str, ...]
    extra_arguments: tuple[int, ...]
    forward_options: bool

    def build(self, target: Target) -> Kernel:
        from gemmcheck.inductor.triton import kernel as triton_kernel

        forwarded = {
            key: self.config[key] for key in AMD_OPTIONS if self.forward_options and key in self.config
        }
        autotuner = triton_kernel.load(self.source, self.facts["template"])
        built = triton_kernel.build(autotuner, target, forwarded)
        return triton_kernel.TemplateKernel(autotuner, built, self.operands, self.extra_arguments)

    def workgroups_of(self, elements: Collection[Element]) -> list[int] | None:
        from gemmcheck.inductor.triton import tile_order

        height, width, in_a_batch = self.config["BLOCK_M"], self.config["BLOCK_N"], self.extra_arguments[-3]
        wanted = [(batch, (row // height, column // width)) for batch, row, column in elements]
        tiles = frozenset(tile for _, tile in wanted)
        owners = tile_order.owners(self.source, self.facts["template"], in_a_batch, tiles)
        return [batch * in_a_batch + owners[tile] for batch, tile in wanted] if owners else None
