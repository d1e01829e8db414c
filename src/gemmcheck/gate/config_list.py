"""A list of Triton configs, and its TOML file."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.support.errors import BadInput
from gemmcheck.support.files import read_toml, write_atomically

MAX_CONFIGS = 1000
_FORMAT_VERSION = 1
_KEYS = ("format_version", "extends", "config")


@dataclass(frozen=True)
class ConfigList:
    configs: tuple[TritonConfig, ...] = ()
    extends: bool = False  # whether they come on top of the installed torch's

    def applied_to(self, installed: list[TritonConfig]) -> list[TritonConfig]:
        return [*installed * self.extends, *self.configs]

    def without_amd_keys(self) -> ConfigList:
        return ConfigList(
            tuple(TritonConfig(**each.to_dict(amd=False)) for each in self.configs), self.extends
        )


INSTALLED = ConfigList(extends=True)


def read(path: Path) -> ConfigList:
    document = read_toml(path)
    try:
        return _parse(document)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def _parse(document: dict[str, Any]) -> ConfigList:
    values: dict[str, Any] = {}
    for key, value in document.items():
        if key.lower() not in _KEYS:
            raise BadInput(f"not a config list: it has {key!r}, where a list has `extends` and [[config]]")
        if values.setdefault(key.lower(), value) is not value:
            raise BadInput(f"{key.lower()} is spelled in two ways")
    version, extends, entries = (
        values.get("format_version", 1),
        values.get("extends"),
        values.get("config", []),
    )
    if type(version) is not int or version != _FORMAT_VERSION:
        raise BadInput(f"has format version {version!r}; this gemmcheck reads {_FORMAT_VERSION}")
    if extends is not None and str(extends).strip().lower() != "installed":
        raise BadInput(f'extends is {extends!r}; it must be "installed", or be left out for a whole list')
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise BadInput("each config must be a table headed [[config]], with double brackets")
    if not entries and not extends:
        raise BadInput("not a config list: it has no [[config]]")
    if len(entries) > MAX_CONFIGS:
        raise BadInput(f"has {len(entries)} configs; the limit is {MAX_CONFIGS}")
    return ConfigList(tuple(_config(*each) for each in enumerate(entries, 1)), extends is not None)


def _config(number: int, entry: dict[str, Any]) -> TritonConfig:
    if "extends" in entry:
        raise BadInput(f"config {number}: `extends` belongs above the first [[config]]")
    try:
        return TritonConfig.from_mapping(entry)
    except BadInput as error:
        raise BadInput(f"config {number}: {error}") from None


def write(path: Path, configs: list[TritonConfig], *, amd: bool, comment: str) -> None:
    """Writes a whole list."""
    lines = [f"# {' '.join(comment.split())}", f"format_version = {_FORMAT_VERSION}"]
    for config in configs:
        lines += ["", "[[config]]", *(f"{key} = {value}" for key, value in config.to_dict(amd=amd).items())]
    write_atomically(path, "\n".join(lines).encode() + b"\n")
