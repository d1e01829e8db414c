"""Problems that CK serves. They vary only what an instance takes at run time, so that they share builds.

A form is a dtype and the order of A and B: "bf16-rc" has a row-major A and a column-major B.
"""

from typing import Any

from hypothesis import strategies as st

from gemmcheck.ck.instances import WIDEST_VECTOR, Instance
from gemmcheck.problem import Problem
from gemmcheck.problem.layouts import arranged

PADDINGS = ("", "M", "N", "K", "MN", "MK", "NK", "MNK")
# They are compiled in, so each pair costs a build.
SCALARS = {"f16": {"alpha": 2, "beta": 0.5}, "bf16": {"alpha": 1, "beta": 1}}
LAYOUTS = {
    "r": ("contiguous", "shifted", "padded", "sliced", "broadcast-rows", "overlapping"),
    "c": ("transposed", "padded-transposed", "broadcast-columns"),
}
_DENSE_LAYOUTS = {"r": ("contiguous", "shifted"), "c": ("transposed",)}
_ANY_SIZES = (2, 1, 7, 15, 16, 17, 33, 63, 64, 65, 130)
_VECTOR_SIZES = (8, 16, 24, 56, 64, 72, 128, 136, 264)


def in_form(op: str, form: str, m: int, n: int, k: int, *, bias: str = "row", **rest: Any) -> Problem:
    """With dense operands; bmm has a batch of 2, and addmm has `SCALARS`, unless `rest` says otherwise."""
    dtype, orders = form.split("-")
    defaults: dict[str, Any] = {"bmm": {"batch": 2}, "addmm": SCALARS.get(dtype, {})}
    problem = Problem(op, dtype, m, n, k, **{**defaults.get(op, {}), **rest})
    return arranged(problem, LAYOUTS[orders[0]][0], LAYOUTS[orders[1]][0], bias)


def needing(padding: str, op: str, form: str, whole: tuple[int, int, int]) -> Problem:
    """Of the `whole` sizes, but ending inside a tile along the dimensions that `padding` names."""
    m, n, k = (size - WIDEST_VECTOR * (name in padding) for name, size in zip("MNK", whole, strict=True))
    return in_form(op, form, m, n, k)


def made_for(op: str, instance: Instance) -> Problem:
    """Two tiles each way, enough of K for the deepest pipeline, and all the padding that it has."""
    tile = instance.tile
    return needing(instance.padding, op, instance.form, (2 * tile.m, 2 * tile.n, 11 * tile.k))


@st.composite
def problems(draw: st.DrawFn, op: str, form: str) -> Problem:
    """Any sizes that fit the widest vectors, in any layout of the form."""
    orders = form.partition("-")[2]
    along_vectors = {"n", "k" if orders[0] == "r" else "m", "n" if orders[1] == "r" else "k"}
    m, n, k = (
        draw(st.sampled_from(_VECTOR_SIZES if name in along_vectors else _ANY_SIZES)) for name in "mnk"
    )
    batch: dict[str, Any] = {"batch": draw(st.sampled_from((1, 2, 3, 5)))} if op == "bmm" else {}
    # Other batch strides have a test of their own, since a known issue would hide all else here.
    layouts = _DENSE_LAYOUTS if batch.get("batch", 1) > 1 else LAYOUTS
    a, b = (draw(st.sampled_from(layouts[order])) for order in orders)
    bias = draw(st.sampled_from(("row", "matrix", "one-row"))) if op == "addmm" else "row"
    # Inductor lowers K = 1 to a pointwise kernel.
    return arranged(in_form(op, form, m, n, max(k, 2), **batch), a, b, bias)
