"""The survey's problems for the scaled, int8 and grouped GEMMs, and for operands of mixed dtypes."""

import itertools
import random
from collections.abc import Iterator, Sequence

from gemmcheck.cases.covering import Row, covering_array
from gemmcheck.cases.survey import Surveyed
from gemmcheck.problem import OPS, Problem
from gemmcheck.problem.layouts import arranged

# M, N and K, as torch's rules for these ops allow them. In the last two, no default tile is shrunk.
_SIZES = {
    "decode": ((1, 48, 144), (4, 16, 272)),
    "on-a-tile": ((32, 32, 256), (64, 64, 128)),
    "past-a-tile": ((33, 80, 272), (129, 48, 144)),
    "short": ((40, 32, 16),),
    "long": ((17, 32, 4240),),
    "whole-tiles": ((256, 256, 512),),
    "tall": ((2056, 272, 272),),
}
# Every size and group is a multiple of 16 bytes, so either dimension of an operand can be the dense one.
_ALIGNED_FORMS = (
    "136x32x80-groups8:0:128",
    "40x96x80-ngroups16:0:80",
    "40x32x112-kgroups24:0:88",
    "3x40x32x80",
)


def special_survey(fp8: Sequence[str]) -> list[Surveyed]:
    """`fp8` are the target's types. Each op meets each class of size, and each other value at least once."""
    return [*(_scaled(fp8) if fp8 else ()), *_int8(), *_grouped(fp8[:1]), *grouped_layouts(), *_mixed()]


def grouped_layouts() -> Iterator[Surveyed]:
    """Each form with A and B by row and by column, since the template has code of its own for each."""
    for form, a, b in itertools.product(_ALIGNED_FORMS, *[("contiguous", "transposed")] * 2):
        problem = arranged(Problem.parse(f"grouped_mm-bf16-{form}"), a, b)
        yield _case(problem, {"form and layouts": (form, a, b)})


def _sizes(row: Row) -> tuple[int, int, int]:
    return random.Random(str(row)).choice(_SIZES[row["size"]])


def _case(problem: Problem, row: Row) -> Surveyed:
    """Its features are named apart from those of the plain ops, with which they need not be paired."""
    return Surveyed(problem, tuple((f"{problem.op} {name}", value) for name, value in row.items()))


def _scaled(fp8: Sequence[str]) -> Iterator[Surveyed]:
    factors = {
        "op": ("scaled_mm", "scaled_mm_v2"),
        "size": tuple(_SIZES),
        "scales": OPS["scaled_mm"].scales,
        "types": ((fp8[0], fp8[0]), (fp8[0], fp8[1]), (fp8[1], fp8[0])),
        "out": ("bf16", "f16", "f32", "e4m3fn"),
        "bias": (False, True),
        "fast": (False, True),
        "padded": (False, True),
    }
    paired = [("op", "size"), ("op", "scales"), ("op", "bias"), ("op", "fast"), ("scales", "bias")]
    for row in covering_array(factors, paired=paired):
        (m, n, k), pitch = _sizes(row), _sizes(row)[2] + 16 * row["padded"]
        problem = Problem(
            row["op"],
            row["types"][0],
            m,
            n,
            k,
            a_strides=(pitch, 1),
            b_strides=(1, pitch),
            bias=(n,) if row["bias"] else None,
            out_dtype=row["out"],
            b_dtype=row["types"][1],
            scales=row["scales"],
            fast_accum=row["fast"],
        )
        yield _case(problem, row)


def _int8() -> Iterator[Surveyed]:
    layouts = ("contiguous", "transposed", "padded")
    for row in covering_array({"size": tuple(_SIZES), "a": layouts, "b": layouts}, paired=()):
        m, n, k = _sizes(row)
        ragged = row["size"] == "past-a-tile"
        yield _case(arranged(Problem("int_mm", "i8", m, n - ragged, k - ragged), row["a"], row["b"]), row)


def _grouped(fp8: Sequence[str]) -> Iterator[Surveyed]:
    factors = {"dtype": ("bf16", *fp8), "axis": ("m", "n", "k", None), "size": ("past-a-tile", "whole-tiles")}
    for row in covering_array(factors, paired=[("dtype", "axis"), ("axis", "size")]):
        op, sizes = "scaled_grouped_mm" if row["dtype"] in fp8 else "grouped_mm", _sizes(row)
        fast = row["dtype"] in fp8 and row["size"] == "whole-tiles"
        if axis := row["axis"]:
            size = sizes["mnk".index(axis)]
            groups = (7, 0, size - 8, 1) if axis == "m" else (16, 0, size - 16)
            yield _case(
                Problem(op, row["dtype"], *sizes, groups=groups, group_axis=axis, fast_accum=fast), row
            )
        else:
            yield _case(Problem(op, row["dtype"], *sizes, batch=2, fast_accum=fast), row)


def _mixed() -> Iterator[Surveyed]:
    for text in (
        "mm-bf16-33x47x97-b1:97-btypei8",
        "addmm-f16-32x48x96-bias48-btypei8",
        "addmm-bf16-33x47x97-bias47-biastypef32",
    ):
        yield Surveyed(Problem.parse(text), (("mixed", text),))
