"""Inductor's config lists as they are written, and what it makes of each entry."""

import inspect
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import torch

from gemmcheck.core.triton_config import KEYS, TritonConfig
from gemmcheck.inductor.lowering import BACKENDS
from gemmcheck.inductor.triton.templates import choices, heuristics_module, preprocessing
from gemmcheck.problem import Problem

Edit = Callable[[list[TritonConfig]], list[TritonConfig]]  # from Inductor's own list to another
_Process = Callable[[list[Any]], list[Any]]  # from a list's entries to the Triton configs on offer


def written(*, exhaustive: bool = False, backend: str | None = None) -> list[TritonConfig]:
    """The mm list of a backend ("rocm", "cuda", "xpu" or "cpu"); by default of the one in use."""
    module = heuristics_module()
    kind = {
        "rocm": module.ROCmMMTemplateConfigHeuristic,
        "cuda": module.CUDAMMTemplateConfigHeuristic,
        "xpu": module.XPUMMTemplateConfigHeuristic,
        "cpu": module.CPUMMTemplateConfigHeuristic,
    }[backend or ("rocm" if torch.version.hip else "cuda")]
    heuristic = type.__call__(kind)  # not the singleton, whose entries may have been rewritten by now
    generator = heuristic.get_exhaustive_mm_configs() if exhaustive else heuristic.get_mm_configs()
    return [_of_entry(entry) for entry in generator.keywords["configs"]]


def offered(problem: Problem, *, exhaustive: bool) -> list[TritonConfig]:
    """What is left of the list for this problem. Nothing is rendered, so a long list is quick too."""
    found: list[TritonConfig] = []

    def collect(_heuristic: Any, configs: list[Any], process: _Process) -> list[Any]:
        found.extend(map(_of_offer, process(configs)))
        return []

    with _with_configs(collect):
        choices(problem, search_settings(exhaustive=exhaustive))
    return found


def search_settings(*, exhaustive: bool) -> dict[str, str]:
    return {
        BACKENDS: "ATEN,TRITON",
        "max_autotune_gemm_search_space": "EXHAUSTIVE" if exhaustive else "DEFAULT",
    }


@dataclass
class Survey:
    entries: list[tuple[TritonConfig, TritonConfig | None]] = field(default_factory=list)  # written, offered
    count: int = 0  # of the configs offered, whether they were rendered or not


@contextmanager
def surveyed(edit: Edit, against: Edit | None, only: Collection[TritonConfig] = ()) -> Iterator[Survey]:
    """Offer an edited list, and note what becomes of each entry.

    Given another edit, only the tiles on which the two differ are passed on to be rendered.
    Given some entries in `only`, only their tiles are.
    An added entry that Inductor drops is passed on as it is written.
    """
    survey = Survey()

    def replace(heuristic: Any, configs: list[Any], process: _Process) -> list[Any]:
        own = [_of_entry(entry) for entry in configs]
        entry_of = dict(zip(own, configs, strict=True))

        def entries(wanted: list[TritonConfig]) -> list[Any]:
            return configs if wanted == own else [entry_of.get(each) or _entry(each) for each in wanted]

        def outcome(config: TritonConfig) -> TritonConfig | None:
            return next(map(_of_offer, process(entries([config]))), None)

        def with_tiles_of(some: Collection[TritonConfig], offers: list[Any]) -> list[Any]:
            tiles = set()
            for each in some:
                with suppress(Exception):  # the fault of the list that has it, whose own survey reports it
                    tiles |= {_tile(_of_offer(offer)) for offer in process(entries([each]))}
            return [offer for offer in offers if _tile(_of_offer(offer)) in tiles]

        listed = edit(own)
        outcomes = {config: outcome(config) for config in listed}
        offers = process(entries(listed))
        survey.entries += [(config, outcomes[config]) for config in listed]
        survey.count += len(offers)
        if against is not None:
            ours, theirs = Counter(listed), Counter(against(own))
            offers = with_tiles_of((ours - theirs) + (theirs - ours), offers)
        if only:
            offers = with_tiles_of(only, offers)
        dropped = [config for config, final in outcomes.items() if final is None and config not in own]
        return offers + [heuristic.triton_config(**_keys(config)) for config in dropped]

    with _with_configs(replace):
        yield survey


def _with_configs(replace: Callable[[Any, list[Any], _Process], list[Any]]) -> AbstractContextManager[None]:
    """Hands `replace` the heuristic, its list, and Inductor's preprocessing for the problem at hand."""

    def intercept(original: Any, *args: Any, **named: Any) -> list[Any]:
        call = inspect.signature(original).bind(*args, **named)

        def process(entries: list[Any]) -> list[Any]:
            call.arguments["configs"] = entries
            return list(original(*call.args, **call.kwargs))

        return replace(args[0], call.arguments["configs"], process)

    return preprocessing(intercept)


def _keys(config: TritonConfig) -> dict[str, int]:
    return config.to_dict(amd=bool(torch.version.hip))


def _entry(config: TritonConfig) -> Any:
    module = heuristics_module()
    kind = module.ROCmGemmConfig if torch.version.hip else module.GemmConfig
    return kind(**{key.lower(): value for key, value in _keys(config).items()})


def _of_entry(entry: Any) -> TritonConfig:
    return _config({key: getattr(entry, key.lower(), None) for key in KEYS})


def _of_offer(offer: Any) -> TritonConfig:
    return _config({**offer.kwargs, "num_stages": offer.num_stages, "num_warps": offer.num_warps})


def _config(values: dict[str, Any]) -> TritonConfig:
    return TritonConfig(**{key: int(values[key]) for key in KEYS if values.get(key) is not None})


def _tile(config: TritonConfig) -> tuple[int, int, int]:
    return config.BLOCK_M, config.BLOCK_N, config.BLOCK_K
