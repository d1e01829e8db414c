"""Hypothesis strategies for problems. Each list starts with its simplest value, which shrinking heads for.

Only short lists are sampled: Hypothesis mixes constants from whichever modules are loaded into wide
ranges, and the smoke and premerge tiers must not depend on that.
"""

from collections.abc import Collection
from typing import Any

from hypothesis import strategies as st

from gemmcheck.problem import OPS, Problem
from gemmcheck.problem.layouts import arranged, bias_names, layout_names

TILE_SIZES = (16, 32, 64, 128, 256)
_SCALARS = (1, 2, 0.5, -1, 0, 3, -1.5, 0.1)


def edges(largest_tile: int) -> list[int]:
    """Sizes below, on and just past each tile, a few odd ones and multiples of the vector width, 1 and 0."""
    near = {tile + step for tile in TILE_SIZES if tile <= largest_tile for step in (-1, 0, 1)}
    between = {3 * tile // 2 for tile in TILE_SIZES if tile < largest_tile}
    return [*sorted({2, 3, 7, 8} | near | between), 1, 0]


@st.composite
def problems(
    draw: st.DrawFn, op: str, dtype: str, largest_tile: int = 256, without: Collection[str] = ()
) -> Problem:
    """Any sizes, bias, scalars, and layouts but `without`. tf32 gets sizes at which Inductor uses it."""
    sizes: dict[str, Any] = {name: draw(st.sampled_from(edges(largest_tile))) for name in "mnk"}
    if dtype == "tf32":
        sizes = {"m": max(sizes["m"], 16), "n": sizes["n"] + 512, "k": sizes["k"] + 512}
    if OPS[op].batched:
        sizes["batch"] = draw(st.sampled_from((1, 2) if dtype == "tf32" else (1, 2, 3, 5)))
    names = [name for name in layout_names(op) if name not in without]
    layouts = {operand: draw(st.sampled_from(names)) for operand in OPS[op].factors}
    if not OPS[op].has_bias:
        return arranged(Problem(op, dtype, **sizes), **layouts)
    scalars: dict[str, Any] = {name: draw(st.sampled_from(_SCALARS)) for name in ("alpha", "beta")}
    return arranged(
        Problem(op, dtype, **sizes, **scalars), **layouts, bias=draw(st.sampled_from(bias_names(op)))
    )
