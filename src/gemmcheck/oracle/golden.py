"""Golden values: products computed in exact arithmetic with Python's integers, without torch or NumPy.

Inputs are multiples of 1/16 below 8, so every format holds them and f32 holds every partial sum.
The result needs rounding in the 16-bit formats, ties included.
"""

import hashlib
import itertools
import operator
import re
from fractions import Fraction
from pathlib import Path

from gemmcheck.problem import Layout, Problem
from gemmcheck.support.errors import BadInput, CannotCheck
from gemmcheck.support.files import FIXTURES, read_versioned_json, write_versioned_json

FOLDER = FIXTURES / "golden"
SCALE = 16
_KIND, _VERSION = "gemmcheck golden values", 1
_MAX_FLOPS = 10**8


def numerators(problem: Problem, operand: str) -> list[int]:
    """An operand's storage from its first element to its last, times `SCALE`."""
    stream = hashlib.shake_128(f"{problem} {operand}".encode()).digest(problem.operands[operand].extent)
    return [(byte & 127) * (-1 if byte & 128 else 1) for byte in stream]


def compute(problem: Problem) -> list[list[float]]:
    """The rows of the output, batch after batch, each rounded once."""
    left, right = (
        [_matrices(problem, name) for name in side] for side in zip(*problem.spec.products, strict=True)
    )
    bias = numerators(problem, "bias") if problem.bias is not None else None
    alpha, beta = Fraction(problem.alpha) / SCALE**2, Fraction(problem.beta) / SCALE
    rows = []
    for batch in range(1 if problem.batch is None else problem.batch):
        # Several products are joined along K.
        columns = [[row[n] for factor in right for row in factor[batch]] for n in range(problem.n)]
        for m in range(problem.m):
            row = [value for factor in left for value in factor[batch][m]]
            exact = [alpha * sum(map(operator.mul, row, column)) for column in columns]
            if bias is not None:
                layout = problem.operands["bias"]
                exact = [each + beta * bias[_index(layout, batch, m, n)] for n, each in enumerate(exact)]
            rows.append([problem.dtype_of("out").format.round(each) for each in exact])
    return rows


def _matrices(problem: Problem, operand: str) -> list[list[list[int]]]:
    storage, layout = numerators(problem, operand), problem.operands[operand]
    *_, height, width = layout.shape
    return [
        [[storage[_index(layout, batch, row, column)] for column in range(width)] for row in range(height)]
        for batch in range(1 if problem.batch is None else problem.batch)
    ]


def _index(layout: Layout, *position: int) -> int:
    """Broadcasts as torch does."""
    axes = zip(reversed(position), reversed(layout.shape), reversed(layout.strides), strict=False)
    return sum(at * stride for at, size, stride in axes if size > 1)


def path_of(problem: Problem, folder: Path = FOLDER) -> Path:
    return folder / f"{problem}.json".replace(":", "_")


def save(problem: Problem, folder: Path = FOLDER) -> None:
    if problem.flops > _MAX_FLOPS:
        raise BadInput(f"{problem} is past the limit of {_MAX_FLOPS:.0e} operations for golden values")
    rows = [" ".join(map(repr, row)) for row in compute(problem)]
    write_versioned_json(
        path_of(problem, folder), {"problem": str(problem), "rows": rows}, kind=_KIND, version=_VERSION
    )


def stored_problems(folder: Path = FOLDER) -> list[Problem]:
    return [Problem.parse(re.sub(r"_(?=\d)", ":", path.stem)) for path in sorted(folder.glob("*.json"))]


def load(problem: Problem) -> list[float]:
    """The stored output, flat."""
    if not path_of(problem).exists():
        raise CannotCheck(f"there are no golden values for {problem}; run `gemmcheck golden {problem}`")
    document = read_versioned_json(path_of(problem), kind=_KIND, newest=_VERSION, limit=16 << 20)
    return list(map(float, itertools.chain.from_iterable(row.split() for row in document["rows"])))
