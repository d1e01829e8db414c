"""The elements of a large output at which faults are most likely."""

import itertools
from collections.abc import Iterator

from gemmcheck.core.candidate import Element
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.problem import Layout, Problem

_BOUNDARY_BYTES = 2**31  # its multiples include every multiple of 2^31 and 2^32, in bytes and in elements
_GRID_BOUNDARY = 65535  # batches past this are spread over a further grid dimension


def edges(problem: Problem) -> list[Element]:
    """The corners, and then the middle of each edge."""
    batches, rows, columns = ((0, size - 1, size // 2) for size in (problem.layers, problem.m, problem.n))
    return [
        *itertools.product(batches[:2], rows[:2], columns[:2]),
        *itertools.product(batches[:2], rows, columns),
    ]


def boundaries(problem: Problem) -> list[Element]:
    """Both sides of every 32-bit boundary, and of those between the layers of a grid."""
    count = problem.layers
    splits = (count // 2 - 1, count // 2, _GRID_BOUNDARY - 1, _GRID_BOUNDARY, _GRID_BOUNDARY + 1)
    found = [(batch, 0, 0) for batch in splits if 0 <= batch < count]
    for name, layout in problem.tensors.items():
        places = _around_boundaries(layout, _BOUNDARY_BYTES // problem.dtype_of(name).size)
        found += [_depending_on(problem, name, position) for position in places]
    return found


def non_finite_elements(inputs: Inputs) -> list[Element]:
    """One for each NaN and infinity that the trial plants."""
    return [
        _depending_on(inputs.problem, name, layout.coordinates(index))
        for name, layout in inputs.problem.operands.items()
        for index in inputs.non_finite_indices(name)
    ]


def _depending_on(problem: Problem, tensor: str, position: list[int]) -> Element:
    axes, (batch, row, column) = problem.spec.tensors[tensor].axes, (0, 0, 0, *position)[-3:]
    return (
        batch,
        min(row, problem.m - 1) if "m" in axes else problem.m - 1,
        min(column, problem.n - 1) if "n" in axes else problem.n - 1,
    )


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
