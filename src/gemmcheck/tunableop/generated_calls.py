"""The calls that the logging suite makes, drawn by Hypothesis."""

from typing import Any

from hypothesis import strategies as st

from gemmcheck.core.target import Target
from gemmcheck.problem import OPS, Problem
from gemmcheck.support import seeded_hypothesis
from gemmcheck.tunableop.calls import SCALINGS, Call
from gemmcheck.tunableop.prediction import predict

# One call for each rule of the prediction, whatever is drawn.
_CORNERS = (
    "mm-f16-3x7x5",
    "mm-f16-3x7x5-a1:3",
    "mm-f16-3x7x5-b1:5",
    "mm-f16-3x7x5-a1:3-b1:5",
    "mm-bf16-24x16x32-a40:1",  # a slice
    "mm-tf32-6x12x10-a20:2",  # no unit stride
    "mm-f32-1x12x10-a0:1",  # a leading dimension of 0
    "mm-f32-6x12x10 double",
    "mm-f16-4x4x0",
    "addmm-f16-16x48x32",
    "addmm-f16-17x48x32-bias17x48-alpha2-beta0.5",
    "addmm-bf16-16x32x64-b1:64 linear",
    "bmm-f16-1x9x24x16",
    "bmm-f16-3x8x1x16",
    "bmm-f16-3x8x24x32-a0:32:1-b768:1:32",
)
_FUNCTIONS = ("mm", "addmm", "linear", "bmm", "baddbmm")
_SIZES = st.sampled_from([*range(2, 41), 64, 96, 127, 1, 1, 1, 1, 0])
_SCALARS = st.sampled_from([1, 1, 1, 2, 0.5, -1.25])
_STEP = 4  # Hypothesis often varies its last example, so neighbours are alike


def in_precision(calls: list[Call], *, tf32: bool) -> list[Call]:
    """The calls that one process can make.

    On ROCm, TunableOp lists the float op's solutions at its first call, for f32 or for TF32. A process that
    starts in the other precision then aborts on loading a result whose solution it lacks.
    """
    return [call for call in calls if call.problem.tf32 == tf32]


def count_within(seconds: float, seconds_a_call: float) -> int:
    """How many calls of each function the suite can tune in this time. It tunes each one three times."""
    return max(int(seconds / (3 * seconds_a_call) - len(_CORNERS)) // (len(_FUNCTIONS) + 1), 1)


def calls_for(target: Target, each: int, *, seed: int) -> list[Call]:
    """The corner cases, and up to `each` drawn calls of every function. No two can share a key."""
    strategies = [_calls(function) for function in _FUNCTIONS]
    if target.name == "gfx942":
        strategies.append(_scaled_calls("float8_e4m3fnuz", "float8_e5m2fnuz"))
    elif target.name in ("gfx950", "gfx1250", "sm_89", "sm_90"):
        strategies.append(_scaled_calls("float8_e4m3fn", "float8_e5m2"))
    drawn = [
        call
        for number, strategy in enumerate(strategies)
        for call in seeded_hypothesis.draw(strategy, _STEP * each, f"{seed} {number}")[::-_STEP]
    ]
    calls: list[Call] = []
    taken: set[str] = set()
    for call in (*map(Call.parse, _CORNERS), *drawn):
        keys = {str(row.key) for row in predict(call)} or {str(call)}
        if not keys & taken:
            calls.append(call)
            taken |= keys
    return calls


@st.composite
def _calls(draw: st.DrawFn, function: str) -> Call:
    m, n, k = (draw(_SIZES) for _ in range(3))
    batch = draw(st.sampled_from([2, 3, 5, 1])) if function.endswith("bmm") else None
    dtype = draw(st.sampled_from(OPS["mm"].dtypes + ("f64",) * (function != "linear")))
    op = draw(st.sampled_from(["addmm", "addmm", "mm"])) if function == "linear" else function
    rest: dict[str, Any] = {
        "a_strides": draw(_strides(batch, m, k)),
        "b_strides": draw(_strides(batch, k, n)),
    }
    if function in ("addmm", "baddbmm"):
        bias = draw(st.sampled_from([(n,), (n,), (1, n), (m, 1), (m, n)]))
        rest |= {"bias": bias, "alpha": draw(_SCALARS), "beta": draw(_SCALARS | st.just(0))}
    problem = Problem(op, "f32" if dtype == "f64" else dtype, m, n, k, batch, **rest)
    return Call(problem, "double" if dtype == "f64" else "linear" if function == "linear" else "")


@st.composite
def _strides(draw: st.DrawFn, batch: int | None, rows: int, columns: int) -> tuple[int, ...]:
    """Rows or columns, whole or sliced from a wider tensor; every other element; or one row repeated."""
    padding = draw(st.sampled_from([0, 0, 0, 1, 8]))
    by_row, by_column = (columns + padding, 1), (1, rows + padding)
    strides = draw(st.sampled_from([by_row, by_column] * 4 + [(2 * columns, 2), (0, 1)]))
    dense = max(rows * strides[0], columns * strides[1])
    return strides if batch is None else (draw(st.sampled_from([dense, dense, dense + 8, 0])), *strides)


@st.composite
def _scaled_calls(draw: st.DrawFn, e4m3: str, e5m2: str) -> Call:
    """Only what every fp8 device takes: N and K in multiples of 16, B by column, bf16 for row-wise scales."""
    m, n, k = (draw(st.sampled_from(sizes)) for sizes in (range(2, 49), *[(16, 32, 48, 64)] * 2))
    scaling = draw(st.sampled_from(SCALINGS))
    is_rowwise = scaling == "rowwise"
    dtype = "bf16" if is_rowwise else draw(st.sampled_from(["bf16", "f16"]))
    fp8 = (e4m3, e4m3) if is_rowwise else draw(st.sampled_from([(e4m3, e4m3), (e4m3, e5m2), (e5m2, e4m3)]))
    problem = Problem(draw(st.sampled_from(["mm", "addmm"])), dtype, m, n, k, b_strides=(1, k))
    return Call(problem, scaling, fp8)
