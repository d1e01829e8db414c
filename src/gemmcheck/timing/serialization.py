"""Turns dataclasses into JSON values and back, checking each value against its annotation."""

import base64
import dataclasses
import functools
import math
import types
import typing
import zlib
from typing import Any, TypeVar

from gemmcheck.problem import Problem

T = TypeVar("T")
MAY_BE_ABSENT = {"may_be_absent": True}  # the metadata of a field that older files lack
_annotations = functools.cache(typing.get_type_hints)


def dump(value: Any) -> Any:
    if isinstance(value, Problem):
        return str(value)
    if isinstance(value, bytes):
        return base64.b64encode(zlib.compress(value)).decode()
    if dataclasses.is_dataclass(value):
        return {each.name: dump(getattr(value, each.name)) for each in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: dump(each) for key, each in value.items()}
    return [dump(each) for each in value] if isinstance(value, list) else value


def load(kind: type[T], value: Any, where: str = "") -> T:
    """Raises a `ValueError` that names the place of the first wrong value."""
    return _load(kind, value, where)


def _load(kind: Any, value: Any, where: str) -> Any:
    origin, parameters = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:
        return None if value is None else _load(parameters[0], value, where)
    if origin is list and isinstance(value, list):
        return [_load(parameters[0], each, f"{where}[{index}]") for index, each in enumerate(value)]
    if origin is dict and isinstance(value, dict):
        return {key: _load(parameters[1], each, f"{where}[{key!r}]") for key, each in value.items()}
    if kind in (Problem, bytes):
        return _decoded(kind, _load(str, value, where), where)
    if dataclasses.is_dataclass(kind) and isinstance(value, dict):
        return _instance(kind, value, where)
    if kind in (int, float) and type(value) in (int, kind):
        if 0 <= value < 2**63 and math.isfinite(value):
            return value
    elif kind is Any or type(value) is kind:
        return value
    raise ValueError(f"{where} cannot be {value!r:.40}")


def _decoded(kind: Any, text: str, where: str) -> Problem | bytes:
    try:
        return Problem.parse(text) if kind is Problem else zlib.decompress(base64.b64decode(text))
    except (ValueError, zlib.error):
        raise ValueError(f"{where} cannot be {text!r:.40}") from None


def _instance(kind: Any, value: dict[str, Any], where: str) -> Any:
    fields = {}
    for each in dataclasses.fields(kind):
        place = f"{where}.{each.name}".lstrip(".")
        if each.name in value:
            fields[each.name] = _load(_annotations(kind)[each.name], value[each.name], place)
        elif each.metadata != MAY_BE_ABSENT:
            raise ValueError(f"{place} is missing")
    try:
        return kind(**fields)
    except ValueError as error:
        raise ValueError(f"{where}: {error}".lstrip(": ")) from None
