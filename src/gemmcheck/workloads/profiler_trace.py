"""A trace of torch's profiler. An event's number among the trace's GEMMs stands for its line."""

import functools
import json
import operator
from typing import Any

from gemmcheck.problem import Layout
from gemmcheck.support.errors import BadInput
from gemmcheck.workloads.entries import Entry, Reading, Tally
from gemmcheck.workloads.special_calls import Argument, call_of
from gemmcheck.workloads.values import Defaults, dtype_named, real_number

MAX_BYTES = 2 << 30
MARKERS = (b'"traceEvents"', b'"cpu_op"')
# Each op, and where A stands among its inputs. The ops that only call these, such as linear, are left out.
_FIRST_FACTOR = {"mm": 0, "bmm": 0, "addmm": 1, "baddbmm": 1, "_addmm_activation": 1}
_PARAMETERS = {
    "_int_mm": "a b",
    "_scaled_mm": "a b scale_a scale_b bias scale_result out_dtype fast_accum",
    "_grouped_mm": "a b offs bias out_dtype",
    "_scaled_grouped_mm": "a b scale_a scale_b offs bias scale_result out_dtype fast_accum",
}
_FIRST_FACTOR |= dict.fromkeys(_PARAMETERS, 0)
# A dtype that is passed as an argument shows as its number in c10::ScalarType.
_SCALAR_TYPES = {
    "5": "f16",
    "6": "f32",
    "15": "bf16",
    "23": "e5m2",
    "24": "e4m3fn",
    "25": "e5m2fnuz",
    "26": "e4m3fnuz",
}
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
        if op in _PARAMETERS:
            return _special(op, shapes, strides, types, values or [""] * len(shapes))
        return _described(op, defaults, shapes, strides, types, values or [""] * len(shapes))
    except BadInput:
        raise
    except (ValueError, TypeError, LookupError, AttributeError):
        raise BadInput(f"the inputs of aten::{op} do not form a matrix product") from None


def _described(op: str, defaults: Defaults, shapes: Any, strides: Any, types: Any, values: Any) -> Reading:
    first, notes, is_fused = _FIRST_FACTOR[op], [], op == "_addmm_activation"
    if is_fused:
        op, notes = "addmm", ["a GEMM with a fused activation is checked without it"]
    (*batch, m, k), (*others, rows, n) = shapes[first : first + 2]
    sizes = list(_integers((*(batch or others), m, n, k)))
    a, b = map(dtype_named, types[first : first + 2])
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


def _special(op: str, shapes: Any, strides: Any, types: Any, values: Any) -> Reading:
    names = _PARAMETERS[op].split()
    given = {}
    for at, (name, kind) in enumerate(zip(names, types, strict=False)):
        if kind not in ("", "Scalar"):
            shape = _integers(shapes[at])
            layout = Layout(shape, _integers(strides[at])) if strides else Layout.contiguous(shape)
            given[name] = Argument(layout, dtype_named(kind))
    scalars = dict(zip(names, values, strict=False))
    out = _SCALAR_TYPES.get(scalars.get("out_dtype", ""))
    if op == "_scaled_mm" and out is None and scalars.get("fast_accum"):  # torch's default
        out = given["a"].dtype
    is_fast = scalars.get("fast_accum") == "True"
    entry, notes = call_of(op.lstrip("_"), given, out, has_strides=bool(strides), fast_accum=is_fast)
    return entry, notes + ["a scale_result is left out"] * ("scale_result" in given)


def _integers(values: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, values))
