"""The cells of a table's row, other than its sizes and dtypes, as fields of a `Problem`."""

import re
from collections.abc import Callable
from typing import Any

from gemmcheck.problem import parse_bias, parse_integers
from gemmcheck.problem.ops import OPERANDS
from gemmcheck.support.errors import BadInput
from gemmcheck.workloads.special_calls import even_groups
from gemmcheck.workloads.values import column_major, dtype_named, real_number, shown

_YES, _NO = ("t", "true", "yes", "y", "1"), ("n", "f", "false", "no", "none", "0", "-")
OFF = (*_NO, "nan", "null", "n/a")


def operands(row: dict[str, str], sizes: list[int], number: Callable[[str, str], int]) -> dict[str, Any]:
    """The row's strides, offsets, bias and scalars, as fields of a Problem."""
    rest: dict[str, Any] = {}
    for operand in OPERANDS:
        if (name := f"{operand}_strides") in row:
            rest[name] = parse_integers(name, re.sub(r"[,;:\s]+", ":", row[name].strip("[]()")), ":")
        if offset := number(name := f"{operand}_offset", row.get(name, "0")):
            rest[name] = offset
    bias = row.get("bias", "no").lower().removesuffix(".0")  # as pandas writes a column with gaps
    if bias not in _NO or bias == "n":
        letters = dict(zip("nmb", map(str, sizes[-2::-1]), strict=False))
        parts = ["n"] if bias in _YES else bias.split("x")
        rest["bias"] = parse_bias("x".join(letters.get(part.strip(), part) for part in parts))
    for name in ("alpha", "beta"):
        value = real_number(name, row.get(name, "1").replace(",", ".").replace("\u2212", "-"))
        if value != 1:
            rest[name] = value
    if (
        rest.get("beta") == 0
        and not rest.keys() & {"bias", "alpha"}
        and "add" not in row.get("op", "").lower()
    ):
        del rest["beta"]  # BLAS's way to write a plain product
    return rest


def scales_and_groups(
    row: dict[str, str], sizes: list[int], number: Callable[[str, str], int], notes: list[str]
) -> dict[str, Any]:
    """The further fields of a Problem that the scaled and the grouped ops have."""
    given = {name: cell.lower() for name, cell in row.items() if cell.lower() not in OFF}
    rest: dict[str, Any] = {"fast_accum": True} if given.get("fast_accum") in _YES else {}
    if "fast_accum" in given.keys() - rest.keys():
        raise BadInput(f"fast_accum {shown(row['fast_accum'])} is neither yes nor no")
    if "bias_dtype" in given:
        rest["bias_dtype"] = dtype_named(given["bias_dtype"])
    if "scales" in given:
        rest["scales"] = re.sub(r"^per|wise$", "", re.sub(r"[-_ ]", "", given["scales"]))
    if given.keys() & {"groups", "group_count"}:
        axis = rest["group_axis"] = row.get("group_axis", "m").lower()
        if axis not in ("m", "n", "k"):
            raise BadInput(f"group_axis {shown(axis)} is not one of m, n, k")
        size = sizes["mnk".index(axis) - 3]
        cells = re.split(r"[,;:+\s]+", (given.get("groups") or given["group_count"]).strip("[]() "))
        groups = tuple(number("groups", cell) for cell in cells)
        if len(groups) == 1 and (groups != (size,) or "groups" not in given):
            groups = even_groups(size, groups[0])
            notes.append("only the number of groups is given, so they are taken to be about equal")
        rest["groups"] = groups
    return rest


def for_each_group(
    operand: str, strides: tuple[int, ...], sizes: list[int], rest: dict[str, Any]
) -> tuple[int, ...]:
    """The operand that the groups do not divide has a matrix for each of them."""
    if len(sizes) == 3 and rest.get("group_axis") == {"a": "n", "b": "m"}[operand]:
        return sizes["ab".index(operand)] * sizes[2], *strides
    return strides


def transposes(row: dict[str, str], sizes: list[int], layout: str) -> dict[str, tuple[int, ...]]:
    """The strides of the operands that are column-major, as the weight of a linear layer is."""
    strides = {}
    for operand, default in zip("ab", layout, strict=True):
        flag = row.get(f"trans_{operand}", default).lower()
        if flag in _YES:
            strides[f"{operand}_strides"] = column_major(operand, sizes)
        elif flag in _NO and operand == "b" and "trans_b" in row:  # not every op has this by default
            strides["b_strides"] = (*[sizes[-1] * sizes[-2]] * (len(sizes) == 4), sizes[-2], 1)
        elif flag not in _NO:
            raise BadInput(f"trans_{operand} {shown(flag)} is neither N nor T")
    return strides
