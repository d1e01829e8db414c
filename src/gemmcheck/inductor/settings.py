"""Inductor configs that the user sets. This module loads without torch."""

import ast
import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from gemmcheck.core.candidate import InductorSettings
from gemmcheck.support.errors import BadInput

_OURS = {
    "max_autotune_gemm_backends": "the backend is chosen with --backend",
    "compile_threads": "gemmcheck compiles in its own workers",
    "fx_graph_cache": "a cached graph would hide the kernels that are to be checked",
}
_in_force: dict[str, Any] = {}


def parse(items: Iterable[str]) -> InductorSettings:
    """Each item is KEY=VALUE. A value is a Python literal, or else plain text."""
    found = {}
    for item in items:
        key, equals, text = (part.strip() for part in item.partition("="))
        key = key.removeprefix("torch._inductor.config.")
        if not (equals and all(map(str.isidentifier, key.split(".")))):
            raise BadInput(
                f"the Inductor config {item!r} is not KEY=VALUE, such as triton.native_matmul=True"
            )
        if key in found or key in _OURS:
            raise BadInput(
                f"the Inductor config {key} "
                + ("is given twice" if key in found else f"is fixed: {_OURS[key]}")
            )
        found[key] = text
    return tuple(found.items())


def arguments(settings: InductorSettings) -> list[str]:
    return [word for key, text in settings for word in ("--inductor", f"{key}={text}")]


def values(settings: InductorSettings) -> dict[str, Any]:
    return {key: _value(text) for key, text in settings}


def _value(text: str) -> Any:
    with suppress(ValueError, SyntaxError, TypeError):
        return ast.literal_eval(text.capitalize() if text.lower() in ("true", "false", "none") else text)
    return text


def in_force() -> dict[str, Any]:
    """They win over what gemmcheck would set."""
    return dict(_in_force)


@contextmanager
def applied(settings: InductorSettings) -> Iterator[None]:
    """In a worker."""
    from torch._inductor import config

    given, before = values(settings), in_force()
    known = config.get_config_copy() if given else {}
    for key, value in given.items():
        if key not in known:
            hint = "".join(f"; did you mean {each}?" for each in difflib.get_close_matches(key, known, n=1))
            raise BadInput(f"this torch has no Inductor config {key}{hint}")
        if isinstance(known[key], int | float) and isinstance(value, str):
            raise BadInput(f"the Inductor config {key} takes a value such as {known[key]}, not {value!r}")
    _in_force.update(given)
    try:
        with config.patch(given):
            yield
    finally:
        _in_force.clear()
        _in_force.update(before)
