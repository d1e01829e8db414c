"""`torch._inductor.config.rocm.mfma_nonkdim`, for a torch that lacks it. docs/mfma.md has the table."""

import dataclasses
import functools
import importlib
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal
from unittest.mock import patch

from torch._inductor import config
from torch.utils._config_module import Config, _ConfigEntry

from gemmcheck.inductor.triton.templates import heuristics_module

_NAME = "rocm.mfma_nonkdim"
_VARIABLE = "TORCHINDUCTOR_MFMA_NONKDIM"
_DEFAULT_SIZE = 16
_AUTO_SWEEP = (0, 16, 32)

Setting = int | Literal["auto"] | None


@functools.cache
def enable() -> Literal["torch", "gemmcheck"]:
    """Whose knob is in effect."""
    if hasattr(config.rocm, "mfma_nonkdim"):
        return "torch"
    rocm = heuristics_module().ROCmConfigHeuristic
    # A real entry, so that `config.patch` takes it and Inductor's cache keys include it.
    entry = Config(default=_parse(os.environ.get(_VARIABLE)), value_type=int | str | None)
    takes_name = "name" in inspect.signature(_ConfigEntry).parameters
    config._config[_NAME] = _ConfigEntry(entry, _NAME) if takes_name else _ConfigEntry(entry)
    config.rocm.mfma_nonkdim = entry.default  # invalidates what the config module has cached
    rocm.get_mm_configs = _following_knob(rocm.get_mm_configs, _defaulted)
    rocm.get_exhaustive_mm_configs = _following_knob(rocm.get_exhaustive_mm_configs, _swept)
    return "gemmcheck"


@contextmanager
def patched(value: object) -> Iterator[None]:
    """`config.patch`, with fresh heuristics: with torch's own knob, each may read it only once."""
    enable()
    module = heuristics_module()
    registry = importlib.import_module(module.register_template_heuristic.__module__)
    with (
        config.patch({_NAME: value}),
        patch.dict(module.BaseHeuristicSingleton._instances, clear=True),
        patch.dict(getattr(registry, "_HEURISTIC_CACHE", {}), clear=True),
    ):
        yield


def _parse(value: object) -> Setting:
    text = str(value).strip().lower()
    try:
        return "auto" if text == "auto" else int(text)
    except ValueError:
        return None


def _following_knob(method: Any, adapt: Callable[[list[Any], Setting], list[Any]]) -> Any:
    @functools.wraps(method)
    def configs(heuristic: Any) -> Any:
        generator = method(heuristic)
        entries = adapt(generator.keywords["configs"], _parse(config.rocm.mfma_nonkdim))
        return functools.partial(generator, configs=entries)

    return configs


def _size(entry: Any) -> int | None:
    """The lists for int8 and fp8 have no such field, and are left alone."""
    return getattr(entry, "matrix_instr_nonkdim", None)


def _defaulted(entries: list[Any], setting: Setting) -> list[Any]:
    if not isinstance(setting, int):
        return entries
    return [
        dataclasses.replace(entry, matrix_instr_nonkdim=setting) if _size(entry) == _DEFAULT_SIZE else entry
        for entry in entries
    ]


def _swept(entries: list[Any], setting: Setting) -> list[Any]:
    if setting is None:
        return entries
    return [entry for entry in entries if _size(entry) is None] + [
        dataclasses.replace(entry, matrix_instr_nonkdim=size)
        for entry in entries
        if _size(entry) == 0  # one of each set of entries that differ only in their size
        for size in (_AUTO_SWEEP if setting == "auto" else (setting,))
    ]
