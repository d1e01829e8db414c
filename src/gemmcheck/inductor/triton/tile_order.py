"""Which workgroup of a Triton template computes which tile, from the arithmetic on its program id.

The answer only says where to look: a sample is judged by what its workgroups really store.
"""

from __future__ import annotations

import ast
import copy
import itertools
import math
import re
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from gemmcheck.core.candidate import Tile
from gemmcheck.problem import Problem

if TYPE_CHECKING:
    from gemmcheck.core.candidate import TileOrder

_AT_ONCE = 1 << 16


def of(source: str, name: str, workgroups: int, problem: Problem, tile: Tile) -> TileOrder | None:
    """For so many `workgroups` along x. None unless the arithmetic is understood, and gives each tile one."""
    tree = ast.parse(re.sub(r"\.to\([\w.]+\)", "", source))
    [kernel] = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == name]
    prologue = list(itertools.takewhile(lambda node: not isinstance(node, ast.For), kernel.body))
    prologue = prologue[
        : max((at + 1 for at, node in enumerate(prologue) if _assigns(node) & {"pid_m", "pid_n"}), default=0)
    ]
    height, width = math.ceil(problem.m / tile.m), math.ceil(problem.n / tile.n)
    if workgroups != height * width:
        return None
    owners = np.full((height, width), -1, np.int32)
    for start in range(0, workgroups, _AT_ONCE):
        ids = np.arange(start, min(start + _AT_ONCE, workgroups), dtype=np.int32)
        names = _vocabulary(ids, workgroups)
        with np.errstate(all="ignore"):
            _evaluate(prologue, names)
        if not {"pid_m", "pid_n"} <= names.keys():
            return None
        rows, columns, _ = np.broadcast_arrays(names["pid_m"], names["pid_n"], ids)
        if min(rows.min(), columns.min()) < 0 or rows.max() >= height or columns.max() >= width:
            return None
        owners[rows, columns] = ids
    return (
        (lambda batch, row, column: batch * workgroups + owners[row, column]) if owners.min() >= 0 else None
    )


def _assigns(statement: ast.stmt) -> set[str]:
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {node.id for node in names if isinstance(node.ctx, ast.Store)}


def _vocabulary(ids: Any, workgroups: int) -> dict[str, Any]:
    language = SimpleNamespace(
        **dict.fromkeys(("constexpr", "int32", "int64")),
        full=lambda _shape, value, dtype: value,
        program_id={0: ids}.__getitem__,
        num_programs={0: workgroups}.__getitem__,
        cdiv=lambda a, b: (a + b - 1) // b,
        minimum=np.minimum,
        maximum=np.maximum,
        where=np.where,
    )
    return {"__builtins__": {}, "tl": language, "min": np.minimum, "max": np.maximum}


def _evaluate(statements: list[ast.stmt], names: dict[str, Any]) -> None:
    """For many workgroups at once. What a statement beyond the vocabulary assigns becomes unknown."""
    for statement in statements:
        assigned = _assigns(statement)
        try:
            if isinstance(statement, ast.If):
                condition = eval(ast.unparse(statement.test), names)
                taken, other = ({key: copy.copy(each) for key, each in names.items()} for _ in range(2))
                _evaluate(statement.body, taken)
                _evaluate(statement.orelse, other)
                names |= {key: np.where(condition, taken[key], other[key]) for key in assigned}
            elif assigned:
                exec(ast.unparse(statement), names)
        except Exception:
            for key in assigned:
                names.pop(key, None)
