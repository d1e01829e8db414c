"""Which module, and which line of the user's code, an operation comes from."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from traceback import FrameSummary, extract_stack
from typing import Any

import torch

from gemmcheck.inductor.model.found import Site

_LIBRARIES = (Path(torch.__file__).parent, Path(__file__).parents[2])
_FRAME = re.compile(r'File "(.*)", line (\d+)')


def site_of(node: Any, *, backward: bool) -> Site:
    places = _FRAME.findall(node.meta.get("stack_trace") or "")
    frames = [FrameSummary(file, int(line), "", lookup_line=False) for file, line in places]
    stack = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack") or {}
    module = [path for path, _ in stack.values()][-1] if stack else ""
    return Site(module, *users_line(frames), backward)


def current_site() -> Site:
    return Site("", *users_line(extract_stack()))


def name_modules(graph: Any, names: Mapping[int, str]) -> None:
    """Dynamo names a module by a variable of the frame that it compiles. `names` go by the module's id."""
    for node in graph.graph.nodes:
        stack = node.meta.get("nn_module_stack", {})
        for key, (path, kind) in stack.items():
            known = names.get(int(digits)) if (digits := key.partition("@")[0]).isdecimal() else None
            stack[key] = (_tidied(path) if known is None else known or kind.__name__, kind)


def _tidied(path: str) -> str:
    return re.sub(r"(?:\._modules)?\['(\w+)'\]", r".\1", re.sub(r"^[LG]\['(\w+)'\]", r"\1", path))


def _is_pythons(file: str) -> bool:
    return file.startswith("<") or Path(file).parent == Path(os.__file__).parent


def users_line(frames: Iterable[FrameSummary]) -> tuple[str, int]:
    """The innermost outside installed packages or, failing that, outside torch and gemmcheck."""
    outer = [
        (each.filename, each.lineno or 0)
        for each in frames
        if not _is_pythons(each.filename) and not any(map(Path(each.filename).is_relative_to, _LIBRARIES))
    ]
    own = [each for each in outer if not {"site-packages", "dist-packages"} & {*Path(each[0]).parts}]
    return (own or outer or [("", 0)])[-1]
