"""The survey: problems that come from covering arrays over all that Inductor's GEMM code can branch on.

Lowering a problem costs about a hundredth of building its kernels. So the suites and the gate lower all of
these, and build a part.
"""

import math
import random
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gemmcheck.cases.covering import Feature, Row, covering_array
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.problem import PLAIN_OPS, Problem
from gemmcheck.problem.layouts import arranged, bias_names, layout_names

# A problem takes one size of a class. Inductor shrinks a tile to the next power of two, from 16 up.
SIZES: Mapping[str, tuple[int, ...]] = {
    "one": (1,),
    "decode": (2, 4, 8),
    "below-a-tile": (15, 31, 63, 127, 255),
    "on-a-tile": (16, 32, 64, 128, 256),
    "past-a-tile": (17, 33, 65, 129, 257),
    "between-tiles": (24, 48, 72, 96, 160),  # multiples of 8, which keep vector loads
    "large": (512, 1032, 2048, 4099),  # tall in M, wide in N and long in K
}
SCALARS = ((1, 1), (2, 0.5), (1, 3), (-1, 1), (0.1, -0.3), (1, 0), (0, 2))
_BATCHES = (1, 2, 5)
# Layouts in which ROCm's extra choice, which first copies B, is offered if K is long.
_COPIED = ("transposed", "padded", "padded-transposed", "sliced", "broadcast-rows", "broadcast-columns")
_CHEAP = 1 << 22  # multiplications; of the sizes in a class, those that stay below this are preferred
_LARGEST_SIDE = 1 << 17
_LARGEST_PRODUCT = 1 << 33
_DENSE = ("contiguous", "transposed")
_PAST_A_LIMIT = {
    "a batch past the grid's": ("bmm-f16-65537x16x16x16", "baddbmm-bf16-65537x16x16x16"),
    "32 bits in A": ("mm-f16-4200000x16x512", "bmm-f16-33000x256x16x256"),
    "32 bits in B": ("mm-f16-16x4200000x512", "bmm-f16-33000x16x256x256"),
    "32 bits in the output": ("mm-f16-32768x66000x32", "bmm-bf16-8200x512x512x32"),
}


@dataclass(frozen=True)
class Surveyed:
    problem: Problem
    features: tuple[Feature, ...]
    config: TritonConfig | None = None  # if it was made for one


def survey(
    ops: Collection[str] = tuple(PLAIN_OPS),
    *,
    paired: Iterable[tuple[str, str]] | None = None,
    **fixed: Sequence[Any],
) -> list[Surveyed]:
    """`fixed` replaces the values of some factors. A size is a key of `SIZES` or a number."""

    def offered(values_of: Any) -> list[Any]:
        return list(dict.fromkeys(value for op in ops for value in values_of(op)))

    choices = {op: _choices(op) for op in ops}
    factors: dict[str, Sequence[Any]] = {
        **{name: offered(lambda op, name=name: choices[op][name]) for name in _choices("mm")},
        **dict.fromkeys("mnk", tuple(SIZES)),
        **fixed,
    }

    def fits(op: str, row: Row) -> bool:
        if row.get("out") and not any(row.get("dtype", each) == each for each in PLAIN_OPS[op].out_dtypes):
            return False
        if "batch" in row and (row["batch"] is not None) != PLAIN_OPS[op].batched:
            return False
        return all(row[name] in choices[op][name] for name in row.keys() & choices[op].keys() - {"batch"})

    rows = covering_array(factors, lambda row: any(fits(op, row) for op in ops), paired=paired)
    return [Surveyed(_problem(row), tuple(row.items())) for row in rows]


def _choices(name: str) -> dict[str, Sequence[Any]]:
    """The values that each factor, the sizes aside, can take in one op."""
    op = PLAIN_OPS[name]
    return {
        "op": (name,),
        "dtype": op.dtypes,
        "out": (None, *{dtype for others in op.out_dtypes.values() for dtype in others}),
        "batch": _BATCHES if op.batched else (None,),
        "a": layout_names(name),
        "b": layout_names(name),
        "bias": bias_names(name) if op.has_bias else (None,),
        "scalars": SCALARS if op.has_bias else (None,),
    }


def _problem(row: Row) -> Problem:
    pick = random.Random(str(row)).choice
    draws = [[pick(SIZES.get(row[axis], (row[axis],))) for axis in "mnk"] for _ in range(12)]
    cheap = (sizes for sizes in draws if math.prod(sizes) * (row["batch"] or 1) <= _CHEAP)
    m, n, k = next(cheap, min(draws, key=math.prod))
    alpha, beta = row["scalars"] or (1, 1)
    problem = Problem(
        row["op"], row["dtype"], m, n, k, batch=row["batch"], alpha=alpha, beta=beta, out_dtype=row["out"]
    )
    # A second product has the layouts of the first, exchanged.
    return arranged(problem, row["a"], row["b"], row["bias"] or "row", c=row["b"], d=row["a"])


def other_choices(ops: Collection[str] = tuple(PLAIN_OPS)) -> list[Surveyed]:
    """Each layout, bias shape and pair of scalars at the sizes where Inductor offers more than templates.

    Those are a long K for the subgraph choices, and outer and dot products for the replacement kernels.
    """
    regimes: list[tuple[list[str], dict[str, Any]]] = [
        (
            [op for op in ops if not PLAIN_OPS[op].batched],
            {"m": (2, 16), "n": (2, 9), "k": (512, 1024), "b": _COPIED},
        ),
        (list(ops), {"m": (15, 32), "n": (9, 32), "k": (1,)}),
        (list(ops), {"m": (1,), "n": (1,), "k": (7, 64)}),
    ]
    return [
        each
        for some, fixed in regimes
        if (single := [op for op in some if len(PLAIN_OPS[op].products) == 1])
        for each in survey(single, paired=(), **fixed)
    ]


def large_and_dense(ops: Collection[str] = tuple(PLAIN_OPS)) -> list[Surveyed]:
    """Each op in every dtype and pair of dense layouts, large in every dimension at once.

    Models are full of these, but no pair of features implies one.
    """
    usual: dict[str, Any] = {"a": _DENSE, "b": _DENSE, "m": [1040], "n": [1056], "k": [1072], "out": [None]}
    usual |= {"batch": [None, 2], "bias": [None, "row"], "scalars": [None, (1, 1)]}
    return [each for op in ops for each in survey([op], paired=[("a", "b")], **usual)]


def past_a_limit() -> list[Surveyed]:
    return [
        Surveyed(problem, (("op", problem.op), ("limit", limit)))
        for limit, names in _PAST_A_LIMIT.items()
        for problem in map(Problem.parse, names)
    ]


def for_config(config: TritonConfig, op: str) -> Iterator[Surveyed]:
    """Problems that do not shrink the tile, and that take its loop and group order down every path."""
    m, n, k = config.BLOCK_M, config.BLOCK_N, config.BLOCK_K
    group, stages = max(config.GROUP_M, 1), max(config.num_stages, 1)
    shapes = {
        "a second and a partial group, and one round": (m * (2 * group + 1) - 8, 2 * n, k),
        # A pipelined loop has a prologue and an epilogue of stages - 1 rounds.
        **{f"{rounds} rounds": (m, n, k * rounds) for rounds in range(2, min(stages, 8) + 2)},
        "past 4096, with a ragged round": (m, n, 4096 + k + k // 2),
    }
    dtypes = ("f16", "bf16")  # most large tiles do not fit LDS in f32
    for number, (role, sizes) in enumerate(shapes.items()):
        if 0 < min(sizes) <= max(sizes) <= _LARGEST_SIDE:
            problem = Problem(op, dtypes[number % 2], *sizes, batch=1 if PLAIN_OPS[op].batched else None)
            yield Surveyed(problem, (("op", op), ("role", role)), config)


def around(numbers: Collection[float]) -> list[Surveyed]:
    """Sizes on both sides of each number, alone and together, and scalars that equal it."""
    whole = sorted(int(each) for each in numbers if each >= 2 and each == int(each))
    near = list(dict.fromkeys(each + step for each in whole if each <= _LARGEST_SIDE for step in (-1, 0, 1)))
    plain: dict[str, Any] = {
        "a": ["contiguous"],
        "b": ["contiguous", "transposed"],
        "out": [None],
        "bias": [None, "row"],
    }
    plain["scalars"] = [None, (1, 1)]
    found = []
    if near:
        sizes = {axis: [*near, usual] for axis, usual in (("m", 40), ("n", 24), ("k", 72))}
        pairs = [("m", "n"), ("m", "k"), ("n", "k"), *(("op", axis) for axis in "mnk")]
        fixed: dict[str, Any] = plain | sizes
        found += survey(paired=pairs, **fixed)
        found += survey(
            ("bmm", "baddbmm"), paired=[("op", "batch")], **plain, batch=near, m=[24], n=[17], k=[40]
        )
    for each in whole:
        if 1024 <= each <= _LARGEST_PRODUCT:  # it may be a count of elements
            side = 1 << (each.bit_length() // 2)
            other = (max(each // side - 1, 1), math.ceil(each / side), each // side + 1)
            for first, second, third in ("mnk", "mkn", "nkm"):
                fixed = plain | {first: other, second: [side], third: [24], "batch": [None, 1]}
                found += survey(("mm", "bmm"), paired=(), **fixed)
    for number in numbers:
        if number not in (0, 1) and abs(number) < 2**16:
            for op, batch in (("addmm", None), ("baddbmm", 2)):
                problem = Problem(op, "f32", 40, 24, 72, batch=batch)
                found += [
                    Surveyed(replace(problem, alpha=number), (("alpha", number), ("op", op))),
                    Surveyed(replace(problem, beta=number), (("beta", number), ("op", op))),
                ]
    return found
