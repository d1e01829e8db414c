"""A trace of torch's profiler. An event's number among the trace's GEMMs stands for its line."""

import functools
import json
import operator
from typing import Any

from gemmcheck.problem import PLAIN_OPS
from gemmcheck.support.errors import BadInput
from gemmcheck.workloads.entries import Entry, Reading, Tally
from gemmcheck.workloads.values import Defaults, dtype_named, real_number

MAX_BYTES = 2 << 30
MARKERS = (b'"traceEvents"', b'"cpu_op"')
# Each op, and where A stands among its inputs. The ops that only call these, such as linear, are left out.
_FIRST_FACTOR = {"mm": 0, "bmm": 0, "addmm": 1, "baddbmm": 1, "_addmm_activation": 1}
_FIRST_FACTOR |= {"_int_mm": 0, "_scaled_mm": 0, "_grouped_mm": 0, "_scaled_grouped_mm": 0}
_TEMPLATES = (
    "the trace has kernels from Inductor's templates, whose shapes it does not give; profile eager mode"
)


def read(tally: Tally, text: str, defaults: Defaults) -> None:
    count = 0

    def take(event: dict[str, Any]) -> dict[str, Any] | None:
        """Each event is dropped once it is read, so that memory holds little more than the text."""
        nonlocal count
        name = event.get("name")
        if not isinstance(name, str):
            return event
        if name.startswith("aten::") and (op := name.removeprefix("aten::")) in _FIRST_FACTOR:
            count, given = count + 1, event.get("args") or {}
            described = [
                given.get(key) for key in ("Input Dims", "Input Strides", "Input type", "Concrete Inputs")
            ]
            tally.add(count, f"{op}{described}", functools.partial(_gemm, op, defaults, *described))
        elif name.startswith("triton_tem_"):
            tally.note(count, _TEMPLATES)
        return None

    try:
        json.loads(text, object_hook=take)
    except (ValueError, RecursionError, AttributeError) as error:
        raise BadInput(f"the trace is cut off or damaged: {error}") from None


def _gemm(op: str, defaults: Defaults, shapes: Any, strides: Any, types: Any, values: Any) -> Reading:
    if not shapes or not types:
        raise BadInput("the event has no shapes; profile with record_shapes=True")
    try:
        return _described(op, defaults, shapes, strides, types, values or [""] * len(shapes))
    except BadInput:
        raise
    except (ValueError, TypeError, IndexError, AttributeError):
        raise BadInput(f"the inputs of aten::{op} do not form a matrix product") from None


def _described(op: str, defaults: Defaults, shapes: Any, strides: Any, types: Any, values: Any) -> Reading:
    first, notes, is_fused = _FIRST_FACTOR[op], [], op == "_addmm_activation"
    if is_fused:
        op, notes = "addmm", ["a GEMM with a fused activation is checked without it"]
    (*batch, m, k), (*others, rows, n) = shapes[first : first + 2]
    sizes = list(_integers((*(batch or others), m, n, k)))
    a, b = map(dtype_named, types[first : first + 2])
    if op not in PLAIN_OPS:
        return Entry.typed(
            op.lstrip("_"), (a, b, a), sizes, f"{op} cannot be checked; {', '.join(PLAIN_OPS)} can"
        ), []
    if (batch, k) != (others, rows):
        raise ValueError
    rest: dict[str, Any] = defaults.strides(sizes)
    if strides:
        rest = {"a_strides": _integers(strides[first]), "b_strides": _integers(strides[first + 1])}
    elif not defaults.layout:
        notes.append("the trace has no strides, so the operands are taken to be contiguous")
    scalars = [text for kind, text in zip(types, values, strict=False) if kind == "Scalar"]
    # The overloads with out_dtype have it before the other scalars, and allow only f32.
    out = "f32" if len(scalars) > 2 * first + is_fused else a
    if first:
        rest |= {"bias": _integers(shapes[0]), "bias_strides": _integers(strides[0]) if strides else None}
        beta, alpha = [*scalars[out != a :], "", ""][:2]
        rest |= {"beta": real_number("beta", beta or "1"), "alpha": real_number("alpha", alpha or "1")}
    return Entry.typed(op, (a, b, out), sizes, None, **rest), notes


def _integers(values: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, values))
