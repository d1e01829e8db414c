"""The Triton template choices that Inductor offers, with its own config list or a given one."""

import copy
import dataclasses
import functools
import importlib
import inspect
import random
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
from torch._inductor.codecache import PyCodeCache, output_code_log
from torch._inductor.debug import DebugContext
from torch._inductor.kernel import mm_grouped
from torch._inductor.select_algorithm import ExternKernelCaller, TritonTemplateCaller

from gemmcheck.core.triton_config import KEYS, TritonConfig
from gemmcheck.inductor import lowering, recorder
from gemmcheck.inductor.source_tree import GROUPED_FOR_ROCM
from gemmcheck.inductor.triton.live_code import live_code
from gemmcheck.problem import Problem
from gemmcheck.support import cache
from gemmcheck.support.errors import CannotCheck

_HEURISTICS_MODULES = ("heuristics.template.triton", "template_heuristics.triton")


@dataclasses.dataclass(frozen=True)
class TemplateChoice:
    template: str
    source: str
    config: dict[str, int]
    operands: tuple[str, ...]
    extra_arguments: tuple[Any, ...]
    variant: str = ""


@dataclasses.dataclass(frozen=True)
class Choices:
    templates: list[TemplateChoice]
    composite: bool  # whether some choices are subgraphs, or need more than one launch


def choices(problem: Problem, settings: Mapping[str, Any]) -> Choices | None:
    """None if Inductor does not autotune the problem."""

    def describe(offered: list[Any]) -> Choices:
        generated = [choice for choice in offered if not isinstance(choice, ExternKernelCaller)]
        templates = [_describe(choice) for choice in generated if _stands_alone(choice, problem)]
        if recorder.is_on():
            recorder.note_kernel(_branches([each.source for each in templates]))
        return Choices(templates, composite=len(templates) < len(generated))

    with patch.object(PyCodeCache, "load", _write_only):
        return lowering.choices(problem, settings, describe)


def _branches(sources: list[str]) -> set[tuple[str, bool]]:
    """Finding these costs a third as much as lowering, so they are kept."""
    key = cache.digest("branches", inspect.getsource(sys.modules[live_code.__module__]), sources)
    return cache.cached(key, lambda: set().union(*(live_code(source).branches for source in sources)))


def _write_only(source: str, extra: str = "", **_options: Any) -> Any:
    """Inductor imports each choice's module just to learn its path. The worker that builds it does that."""
    key, path = PyCodeCache.write(source, extra)
    return SimpleNamespace(key=key, __file__=path)


def log_source(name: str, source: str) -> None:
    """For TORCH_LOGS and TORCH_COMPILE_DEBUG. Inductor shows only wrappers, and a template alone has none."""
    output_code_log.debug("Output code of %s: \n%s", name, source)
    if torch._inductor.config.trace.enabled:
        debug = DebugContext()
        with debug, debug.fopen("output_code.py") as file:
            file.write(f"# {name}\n{source}")


def config_of(choice: Any) -> dict[str, int]:
    """The config of a `TritonTemplateCaller`."""
    # Inductor turns every "-" of the description into ", ", minus signs included.
    values = dict(re.findall(r"(\w+)=(-?\d+)", choice.description.replace("=, ", "=-")))
    return {key: int(values[key]) for key in KEYS if key in values}


def variant_of(choice: Any) -> str:
    """For its name, where a template has a block size that no config holds: -q4 for BLOCK_Q=4."""
    return "".join(f"-q{size}" for size in re.findall(r"\bBLOCK_Q=(\d+)", choice.description))


def _stands_alone(choice: Any, problem: Problem) -> bool:
    return (
        isinstance(choice, TritonTemplateCaller)
        and choice.workspace_arg is None
        and all(node.get_name() in problem.operands for node in choice.input_nodes)
    )


def _describe(choice: Any) -> TemplateChoice:
    request = choice.bmreq
    return TemplateChoice(
        template=request.kernel_name,
        source=Path(request.module_path).read_text(),
        config=config_of(choice),
        operands=tuple(dict.fromkeys(node.get_name() for node in choice.input_nodes)),
        extra_arguments=tuple(map(int, request.extra_args)),
        variant=variant_of(choice),
    )


def heuristics_module() -> Any:
    for name in _HEURISTICS_MODULES:
        try:
            return importlib.import_module(f"torch._inductor.{name}")
        except ModuleNotFoundError:
            continue
    raise CannotCheck(f"torch._inductor has neither {' nor '.join(_HEURISTICS_MODULES)}")


def has_grouped_templates_for_rocm(*, in_fp8: bool = False) -> bool:
    serves_fp8 = getattr(mm_grouped, "has_rocm_fp8_hardware_support", lambda: True)
    return hasattr(mm_grouped, GROUPED_FOR_ROCM) and (not in_fp8 or serves_fp8())


def turn_off_origami() -> None:
    """As if it were not installed. It would replace the config under test, after our hook, with its own."""
    heuristics_module().origami = None


def protect_lists() -> None:
    """Inductor rewrites its config lists in place. With copies, every lowering is like a process's first."""
    base = heuristics_module().BaseConfigHeuristic
    original = base.preprocess_mm_configs

    @functools.wraps(original)
    def with_copies(*args: Any, **named: Any) -> Any:
        call = inspect.signature(original).bind(*args, **named)
        call.arguments["configs"] = [copy.copy(entry) for entry in call.arguments["configs"]]
        return original(*call.args, **call.kwargs)

    base.preprocess_mm_configs = with_copies


@contextmanager
def exact_configs(configs: Sequence[TritonConfig]) -> Iterator[None]:
    """Offer these configs as they are: not clamped to the problem, filtered or rewritten."""
    amd = bool(torch.version.hip)

    def replace(_original: Any, heuristic: Any, *_args: Any, **_kwargs: Any) -> list[Any]:
        return [heuristic.triton_config(**config.to_dict(amd=amd)) for config in configs]

    def grouped(*_args: Any) -> list[Any]:
        tiles = (
            {key: value for key, value in each.to_dict().items() if key.startswith("BLOCK")}
            for each in configs
        )
        return [
            mm_grouped.Config(tile, each.num_stages, each.num_warps)
            for tile, each in zip(tiles, configs, strict=True)
        ]

    with preprocessing(replace), patch.object(mm_grouped, "early_config_prune", grouped):
        yield


@contextmanager
def sampled_configs(count: int, seed: int) -> Iterator[None]:
    """Offer a part of the list. Rendering all of the exhaustive one would take a minute."""

    def replace(original: Any, *args: Any, **kwargs: Any) -> list[Any]:
        configs = list(original(*args, **kwargs))
        return random.Random(seed).sample(configs, min(count, len(configs)))

    with preprocessing(replace):
        yield


@contextmanager
def preprocessing(replace: Callable[..., Any]) -> Iterator[None]:
    """Calls `replace(original, heuristic, ...)` where Inductor fits its config list to a problem."""
    base = heuristics_module().BaseConfigHeuristic
    original = base.preprocess_mm_configs
    with patch.object(
        base, "preprocess_mm_configs", lambda *args, **named: replace(original, *args, **named)
    ):
        yield
