"""The output elements of a large problem at which index faults show."""

import itertools
import random
from collections.abc import Iterator

from gemmcheck.core.candidate import Element
from gemmcheck.problem import ITEM_SIZES, Layout, Problem

_BOUNDARY_BYTES = 2**31  # its multiples include every multiple of 2^31 and 2^32, in bytes and in elements
_GRID_BOUNDARY = 65535  # batches past this are spread over a further grid dimension
_RANDOM_ELEMENTS = 8


def landmarks(problem: Problem) -> set[Element]:
    """Corners, the middle of each edge, both sides of every 32-bit boundary, and a seeded sample."""
    sizes = (problem.batch or 1, problem.m, problem.n)
    batches, rows, columns = ((0, size // 2, size - 1) for size in sizes)
    found = set(itertools.product(batches[::2], rows, columns))
    splits = (batches[1] - 1, batches[1], _GRID_BOUNDARY - 1, _GRID_BOUNDARY, _GRID_BOUNDARY + 1)
    found |= {(batch, 0, 0) for batch in splits if 0 <= batch < sizes[0]}
    for name, layout in {**problem.operands, "out": problem.out}.items():
        for position in _around_boundaries(layout, _BOUNDARY_BYTES // ITEM_SIZES[problem.dtype]):
            batch, row, column = (0, 0, 0, *position)[-3:]
            found.add((batch, rows[-1] if name == "b" else row, columns[-1] if name == "a" else column))
    draw = random.Random(str(problem)).randrange
    return found | {(draw(sizes[0]), draw(sizes[1]), draw(sizes[2])) for _ in range(_RANDOM_ELEMENTS)}


def _around_boundaries(layout: Layout, step: int) -> Iterator[list[int]]:
    """The last element before each multiple of `step`, and the next one in storage."""
    axes = sorted(
        (axis for axis, stride in enumerate(layout.strides) if stride), key=layout.strides.__getitem__
    )
    for boundary in range(step, layout.extent, step):
        position, rest = [0] * len(layout.shape), boundary - 1
        for axis in reversed(axes):
            position[axis] = min(rest // layout.strides[axis], layout.shape[axis] - 1)
            rest -= position[axis] * layout.strides[axis]
        yield position.copy()
        for axis in axes:
            position[axis] = (position[axis] + 1) % layout.shape[axis]
            if position[axis]:
                break
        yield position
