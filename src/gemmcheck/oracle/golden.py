"""Golden values: products computed in exact arithmetic with Python's integers, without torch or NumPy.

Inputs are multiples of 1/16 below 8, so every format holds them and f32 holds every partial sum.
The result needs rounding in the 16-bit formats, ties included.
The 8-bit floats and the scales get fewer bits.
"""

import hashlib
import itertools
import math
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

from gemmcheck.problem import Layout, Problem
from gemmcheck.support.errors import BadInput, CannotCheck
from gemmcheck.support.files import FIXTURES, read_versioned_json, write_versioned_json

FOLDER = FIXTURES / "golden"
SCALE = 16
_KIND, _VERSION = "gemmcheck golden values", 1
_MAX_FLOPS = 10**8


def denominator(problem: Problem, operand: str) -> int:
    return 1 if problem.dtype_of(operand).is_integer else SCALE


def numerators(problem: Problem, operand: str) -> list[int]:
    """An operand's storage from its first element to its last, times its `denominator`."""
    stream = hashlib.shake_128(f"{problem} {operand}".encode()).digest(problem.operands[operand].extent)
    if problem.spec.tensors[operand].role == "scale":
        return [byte & 15 | 9 for byte in stream]
    bits = 7 << 3 if problem.dtype_of(operand).is_fp8 else 127
    return [(byte & bits) * (-1 if byte & 128 else 1) for byte in stream]


def compute(problem: Problem) -> list[list[float]]:
    """The rows of the output, batch after batch, each rounded once."""
    out, layout = problem.dtype_of("out"), problem.in_layers("out")
    element = {
        each.name: _reader(problem, each.name) for each in problem.spec.operands if each.role != "offsets"
    }
    flat = [0.0] * layout.extent
    for layers, rows, columns, along in problem.segments():
        for layer in layers:
            # Several products are joined along K.
            pairs = problem.spec.products
            lefts = {m: [element[name](layer, m, k) for name, _ in pairs for k in along] for m in rows}
            rights = {n: [element[name](layer, k, n) for _, name in pairs for k in along] for n in columns}
            for m, n in itertools.product(rows, columns):
                exact = Fraction(problem.alpha) * sum(map(operator.mul, lefts[m], rights[n]))
                exact /= denominator(problem, "a") * denominator(problem, "b")
                if problem.spec.scales:
                    exact *= Fraction(
                        element["scale_a"](layer, m, n) * element["scale_b"](layer, m, n), SCALE**2
                    )
                if problem.spec.has_bias:
                    exact += Fraction(problem.beta) * element["bias"](layer, m, n) / SCALE
                flat[_index(layout, layer, m, n)] = (
                    float(exact) if out.is_integer else out.format.round(exact)
                )
    return [flat[row * problem.n : (row + 1) * problem.n] for row in range(math.prod(problem.out.shape[:-1]))]


def _reader(problem: Problem, operand: str) -> Callable[[int, int, int], int]:
    storage, layout = numerators(problem, operand), problem.in_layers(operand)
    return lambda *position: storage[_index(layout, *position)]


def _index(layout: Layout, *position: int) -> int:
    return sum(map(operator.mul, position, layout.strides))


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
