"""Which workgroup of a Triton template computes which tile, from the arithmetic on its program id.

The answer only says where to look: a sample is judged by what its workgroups really store.
"""

import ast
import copy
import functools
import itertools
import re
from types import SimpleNamespace
from typing import Any

import numpy as np

Position = tuple[int, int]  # of a tile, counted in tiles: the templates' pid_m and pid_n

_AT_ONCE = 1 << 18


@functools.lru_cache(maxsize=4)  # every trial asks the same
def owners(source: str, name: str, workgroups: int, tiles: frozenset[Position]) -> dict[Position, int] | None:
    """Among the workgroups along x. None if the arithmetic is not understood or leaves a tile out."""
    tree = ast.parse(re.sub(r"\.to\([\w.]+\)", "", source))
    [kernel] = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == name]
    prologue = list(itertools.takewhile(lambda node: not isinstance(node, ast.For), kernel.body))
    found: dict[Position, int] = {}
    for start in range(0, workgroups, _AT_ONCE):
        ids = np.arange(start, min(start + _AT_ONCE, workgroups), dtype=np.int32)
        names = _vocabulary(ids, workgroups)
        with np.errstate(all="ignore"):
            _evaluate(prologue, names)
        if not {"pid_m", "pid_n"} <= names.keys():
            return None
        rows, columns, _ = np.broadcast_arrays(names["pid_m"], names["pid_n"], ids)
        near = np.isin(rows, [row for row, _ in tiles]) & np.isin(columns, [column for _, column in tiles])
        positions = zip(rows[near].tolist(), columns[near].tolist(), strict=True)
        found |= {tile: id for tile, id in zip(positions, ids[near].tolist(), strict=True) if tile in tiles}
        if len(found) == len(tiles):
            return found
    return None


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
        stores = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
        assigned = {node.id for node in stores if isinstance(node.ctx, ast.Store)}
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
