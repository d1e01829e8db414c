"""Reads a scaled, int8 or grouped GEMM from the tensors that it was called with."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gemmcheck.problem import OPS, Layout
from gemmcheck.support.errors import BadInput
from gemmcheck.workloads.entries import Entry, Reading

_GROUP_STEP = 16  # elements; ATen needs groups along N and K to start on 16 bytes


class Argument(NamedTuple):
    layout: Layout
    dtype: str


def call_of(
    op: str, given: Mapping[str, Argument], out: str | None, *, has_strides: bool, **rest: Any
) -> Reading:
    """`given` has a and b, and those of scale_a, scale_b, offs and bias that were passed."""
    a, b = given["a"].layout.shape, given["b"].layout.shape
    if not {len(a), len(b)} <= {2, 2 + OPS[op].is_grouped} or a[-1] != b[-2]:
        raise BadInput(f"the operands of {op} do not form a matrix product")
    sizes, notes, reason = [a[-2], b[-1], a[-1]], [], None
    if len(a) == len(b) == 3:
        sizes.insert(0, a[0])
    elif OPS[op].is_grouped:
        if "offs" not in given or len(given["offs"].layout.shape) != 1:
            raise BadInput(f"{op} of a 2D operand needs a vector of offsets")
        axis = "m" if len(b) == 3 else "n" if len(a) == 3 else "k"
        rest |= {
            "group_axis": axis,
            "groups": even_groups(sizes["mnk".index(axis)], *given["offs"].layout.shape),
        }
        notes.append("the sizes of the groups are not recorded, so they are taken to be about equal")
    if has_strides:
        rest |= {f"{name}_strides": given[name].layout.strides for name in "ab"}
    if "bias" in given:
        rest |= {"bias": given["bias"].layout.shape, "bias_dtype": given["bias"].dtype}
    if OPS[op].scales:
        rest["scales"] = _scales(op, given, sizes)
        reason = None if rest["scales"] else "scales by block cannot be checked"
    return Entry.typed(op, (given["a"].dtype, given["b"].dtype, out), sizes, reason, **rest), notes


def even_groups(size: int, count: int) -> tuple[int, ...]:
    """Sizes in whole steps, as equal as they can be. The last one takes what is left."""
    if not 0 < count < 1 << 20:
        raise BadInput(f"{count} is not a possible number of groups")
    steps, more = divmod(size // _GROUP_STEP, count)
    groups = [(steps + (number < more)) * _GROUP_STEP for number in range(count)]
    return (*groups[:-1], groups[-1] + size % _GROUP_STEP)


def _scales(op: str, given: Mapping[str, Argument], sizes: list[int]) -> str | None:
    if not {"scale_a", "scale_b"} <= given.keys():
        raise BadInput(f"{op} needs two scales")
    first, second = given["scale_a"], given["scale_b"]
    if first.dtype != "f32":
        return None
    if OPS[op].is_grouped:
        return "row"
    kinds = {((), ()): "tensor", ((1,), (1,)): "1", ((1, 1), (1, 1)): "1x1"}
    kinds[(sizes[0], 1), (1, sizes[1])] = "row"
    is_single = first.layout.extent == second.layout.extent == 1
    return kinds.get((first.layout.shape, second.layout.shape), "tensor" if is_single else None)
