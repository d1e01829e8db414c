"""A Triton GEMM config, under Inductor's own key names."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

from gemmcheck.support.errors import BadInput

_UNSET = {"matrix_instr_nonkdim": 0, "waves_per_eu": 0, "kpack": 1}  # as if the option were not given
AMD_OPTIONS = tuple(_UNSET)
_TILE = ("BLOCK_M", "BLOCK_N", "BLOCK_K")


@dataclass(frozen=True, order=True)
class TritonConfig:
    """The defaults are ROCm's. Values are not judged here: an odd one is built and checked."""

    BLOCK_M: int
    BLOCK_N: int
    BLOCK_K: int
    GROUP_M: int = 8
    num_stages: int = 2
    num_warps: int = 4
    matrix_instr_nonkdim: int = 16
    waves_per_eu: int = 0
    kpack: int = 1

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> TritonConfig:
        """Keys may be in any letter case."""
        spellings = {key.lower(): key for key in KEYS}
        found: dict[str, int] = {}
        for given, value in values.items():
            key = spellings.get(given.lower())
            if key is None:
                near = difflib.get_close_matches(given.lower(), spellings, n=1)
                hint = f"did you mean {spellings[near[0]]}?" if near else f"the keys are {', '.join(KEYS)}"
                raise BadInput(f"unknown config key {given!r}; {hint}")
            if key in found:
                raise BadInput(f"config key {key} is given twice")
            if type(value) is not int or abs(value) >= 2**31:
                raise BadInput(f"config key {key} must be a 32-bit integer, not {value!r}")
            found[key] = value
        if missing := [key for key in _TILE if key not in found]:
            raise BadInput(f"config lacks {' and '.join(missing)}")
        return cls(**found)

    @classmethod
    def parse(cls, text: str) -> TritonConfig:
        """The inverse of `str`: BLOCK_M=64,kpack=2,..."""
        values: dict[str, Any] = {}
        for item in filter(str.strip, text.split(",")):
            key, equals, value = (part.strip() for part in item.partition("="))
            if not equals:
                raise BadInput(f"config item {item!r} is not KEY=VALUE")
            if key in values:
                raise BadInput(f"config key {key} is given twice")
            values[key] = int(value) if re.fullmatch(r"-?[0-9]{1,20}", value) else value
        return cls.from_mapping(values)

    def to_dict(self, *, amd: bool = True) -> dict[str, int]:
        return {key: value for key, value in asdict(self).items() if amd or key not in AMD_OPTIONS}

    def __str__(self) -> str:
        return format_config(self.to_dict())


KEYS = tuple(field.name for field in fields(TritonConfig))


def dropped_options(config: dict[str, Any], reached: dict[str, Any]) -> dict[str, int]:
    """The config's AMD options that differ from what reached the compiler."""
    return {
        key: config[key] for key, unset in _UNSET.items() if config.get(key, unset) != reached.get(key, unset)
    }


def format_config(config: Mapping[str, Any]) -> str:
    return ",".join(f"{key}={value}" for key, value in config.items())


def config_label(config: Mapping[str, Any]) -> str:
    """A short name: 64x128x32-g8-s2-w4-mfma16-eu0-kpack1."""
    short = dict(zip(KEYS[3:], ("g", "s", "w", "mfma", "eu", "kpack"), strict=True))
    tile = "x".join(str(config[key]) for key in _TILE)
    return "-".join([tile, *(f"{prefix}{config[key]}" for key, prefix in short.items() if key in config)])
