"""Python that makes a view with a given layout, by the operations that model code uses."""

import math
from dataclasses import dataclass

from gemmcheck.problem.problem import Layout


@dataclass(frozen=True)
class View:
    base: tuple[int, ...]  # the shape of a contiguous tensor
    methods: str  # what makes the view of it, such as "[1:, :5].permute(1, 0)"


def view_of(layout: Layout, way: str) -> View:
    """Where slices cannot make the layout, windows do. Only `as_strided` makes an empty one."""
    if way == "strided" or not layout.extent:
        return View(
            (layout.offset + layout.extent,), f".as_strided{layout.shape, layout.strides, layout.offset}"
        )
    axes = [axis for axis, stride in enumerate(layout.strides) if stride and layout.shape[axis] > 1]
    axes.sort(key=lambda axis: -layout.strides[axis])
    sizes, strides = ([values[axis] for axis in axes] or [1] for values in (layout.shape, layout.strides))
    ordered = Layout(tuple(sizes), tuple(strides), layout.offset)
    view = _diagonal(ordered) if way == "diagonal" else None
    view = view or (way != "unfolded" and _sliced(ordered, way)) or _unfolded(ordered)
    methods = view.methods
    if axes != sorted(axes):
        methods += f".permute{tuple(map(axes.index, sorted(axes)))}"
    kept = tuple(size if axis in axes else 1 for axis, size in enumerate(layout.shape))
    if len(kept) != len(sizes):
        methods += f".view({kept})"
    return View(view.base, methods + f".expand({layout.shape})" * (kept != layout.shape))


def _sliced(layout: Layout, way: str) -> View | None:
    """For strides in falling order, each a multiple of the next."""
    pitches, sizes, steps = [*layout.strides[:-1], 1], [*layout.shape], [1] * len(layout.shape)
    selects = way == "selected" and layout.strides[-1] > 1
    if selects:  # one of several interleaved tensors
        pitches, sizes, steps = [*layout.strides, 1], [*sizes, 1], [*steps, 1]
    else:
        steps[-1] = layout.strides[-1]
    base, slices, rest = [], [], layout.offset
    for outer, pitch, size, step in zip([0, *pitches], pitches, sizes, steps, strict=False):
        start, rest = divmod(rest, pitch)
        stop = start + (size - 1) * step + 1
        if outer % pitch or 0 < outer // pitch < stop:
            return None
        base.append(outer // pitch or stop)
        slices.append((start, stop, step))
    if way == "split":
        return View(tuple(base), _splits(base, slices))
    parts = [_slice(length, *each) for length, each in zip(base, slices, strict=True)]
    if selects:
        parts[-1] = str(slices[-1][0])
    return View(tuple(base), f"[{', '.join(parts)}]" * (set(parts) != {":"}))


def _slice(length: int, start: int, stop: int, step: int) -> str:
    return f"{start or ''}:{stop if stop < length else ''}" + f":{step}" * (step > 1)


def _splits(base: list[int], slices: list[tuple[int, int, int]]) -> str:
    methods = ""
    for axis, (length, (start, stop, step)) in enumerate(zip(base, slices, strict=True)):
        if stop - start < length:
            parts = [size for size in (start, stop - start, length - stop) if size]
            methods += f".split({parts}, {axis})[{int(start > 0)}]"
        methods += f"[..., ::{step}]" * (step > 1)
    return methods


def _diagonal(layout: Layout) -> View | None:
    """The diagonal of an n by n arrangement of rows has n + 1 times their stride."""
    count = layout.shape[0]
    pitch, rest = divmod(layout.strides[0], count + 1)
    if rest or layout.offset >= pitch or len(layout.shape) == 1:
        return None
    rows = _sliced(Layout(layout.shape, (pitch, *layout.strides[1:]), layout.offset), "sliced")
    return rows and View((count, *rows.base), f".diagonal().movedim(-1, 0){rows.methods}")


def _unfolded(layout: Layout) -> View:
    """Windows that may overlap, within windows."""
    methods = f"[{layout.offset}:]" * (layout.offset > 0)
    for axis, stride in enumerate(layout.strides[:-1], 1):
        methods += f".unfold(-1, {Layout(layout.shape[axis:], layout.strides[axis:]).extent}, {stride})"
    step = layout.strides[-1]
    return View((layout.offset + layout.extent,), methods + f"[..., ::{step}]" * (step > 1))


def from_flat(view: View) -> str:
    """The methods that make the view of a longer, flat storage."""
    if view.methods.startswith(".as_strided"):
        return view.methods
    return f"[:{math.prod(view.base)}].view({view.base}){view.methods}"
