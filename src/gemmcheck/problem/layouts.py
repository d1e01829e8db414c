"""The ways in which an operand can lie in its storage, by name."""

import dataclasses
from collections.abc import Callable
from typing import Any

from gemmcheck.problem.ops import OPS
from gemmcheck.problem.problem import Problem

# (rows, columns) -> (batch stride, row stride, column stride, offset)
_Placement = Callable[[int, int], tuple[int, int, int, int]]


def _padded(size: int) -> int:
    """The next multiple of 16 past `size`, so that vector loads stay possible."""
    return size // 16 * 16 + 16


MATRIX_LAYOUTS: dict[str, _Placement] = {
    "contiguous": lambda rows, columns: (rows * columns, columns, 1, 0),
    "transposed": lambda rows, columns: (rows * columns, 1, rows, 0),
    "padded": lambda rows, columns: ((rows + 1) * _padded(columns), _padded(columns), 1, 16),
    "padded-transposed": lambda rows, columns: ((columns + 1) * _padded(rows), 1, _padded(rows), 0),
    "sliced": lambda rows, columns: ((rows + 2) * (columns + 3), columns + 3, 1, columns + 4),
    "shifted": lambda rows, columns: (rows * columns, columns, 1, 1),
    "stepped": lambda rows, columns: (6 * rows * columns, 6 * columns, 2, 0),
    "broadcast-rows": lambda rows, columns: (columns, 0, 1, 0),
    "broadcast-columns": lambda rows, columns: (rows, 1, 0, 0),
    "overlapping": lambda rows, columns: (3, 2, 1, 0),
}
_BATCH_LAYOUTS = ("broadcast-batch", "batch-inside")
BIAS_SHAPES = ("row", "column", "matrix", "transposed", "expanded", "one-row", "single", "scalar")


def layout_names(op: str) -> tuple[str, ...]:
    return (*MATRIX_LAYOUTS, *_BATCH_LAYOUTS * OPS[op].batched)


def bias_names(op: str) -> tuple[str, ...]:
    return (*BIAS_SHAPES, *("batched", "per-batch") * OPS[op].batched)


def arranged(
    problem: Problem, a: str = "contiguous", b: str = "contiguous", bias: str = "row", **others: str
) -> Problem:
    """The problem with its operands in the named layouts. Operands that are not named are contiguous."""
    names = {"a": a, "b": b, **others}
    fields: dict[str, Any] = {}
    for operand in problem.spec.factors:
        name = names.get(operand, "contiguous")
        *layers, rows, columns = problem.operands[operand].shape
        *strides, offset = _placement(name, max(problem.layers, 1), max(rows, 1), max(columns, 1))
        fields |= {f"{operand}_strides": tuple(strides[not layers :]), f"{operand}_offset": offset}
    if problem.bias is not None:
        bias_strides = {"transposed": (1, problem.m), "expanded": (0, 1)}.get(bias)
        fields |= {"bias": _bias_shape(bias, problem), "bias_strides": bias_strides}
    return dataclasses.replace(problem, **fields)


def _placement(name: str, batch: int, rows: int, columns: int) -> tuple[int, int, int, int]:
    if name == "broadcast-batch":
        return 0, columns, 1, 0
    if name == "batch-inside":  # as attention's heads are
        return columns, batch * columns, 1, 0
    return MATRIX_LAYOUTS[name](rows, columns)


def _bias_shape(name: str, problem: Problem) -> tuple[int, ...]:
    batch, m, n = problem.batch or 0, problem.m, problem.n
    return {
        "row": (n,),
        "column": (m, 1),
        "matrix": (m, n),
        "transposed": (m, n),
        "expanded": (m, n),
        "one-row": (1, n),
        "single": (1,),
        "scalar": (),
        "batched": (batch, m, n),
        "per-batch": (batch, 1, 1),
    }[name]
