"""Turns a column-major BLAS call back into the torch call that made it.

Torch computes row-major C = A B as column-major C' = B' A'. So BLAS's m is torch's N, and
BLAS's first operand is torch's second.
"""

from collections.abc import Mapping
from typing import Any

from gemmcheck.problem.dtypes import FP8
from gemmcheck.support.errors import BadInput
from gemmcheck.workloads.entries import Entry, Reading
from gemmcheck.workloads.values import dtype_named, real_number, shown, whole_number

Fields = Mapping[str, str]  # by hipBLASLt's names, in lower case
_OFF = ("0", "false", "none")
_BEYOND_TORCH = {"gradient": "a gradient epilogue", "grouped_gemm": "a grouped GEMM of a bench tool"}
# The values of scaleA and scaleB, as hipBLASLt's releases have written them. The others are kinds of blocks.
_SCALES = {"2": "row", "v": "row", **dict.fromkeys((*_OFF, "1", "s", "true", "f32_r"), "tensor")}


def torch_call(fields: Fields, *, batched: bool = False) -> Reading:
    require(fields, "m", "n", "k", "a_type")
    m, n, k = (whole_number(name, fields[name]) for name in "mnk")
    count = whole_number("batch_count", fields.get("batch_count", "1"))
    batch = [count] if batched or count != 1 else []
    first = _strides(fields, "a", m, k, bool(batch))
    second = _strides(fields, "b", k, n, bool(batch))
    if n == 1 and fields.get("ldc") == "1" and (batch or m > 1):  # bmm leaves a one-column result unswapped
        a_strides, b_strides = first, second
    else:
        m, n, a_strides, b_strides = n, m, _transposed(second), _transposed(first)

    dtype = _dtype(fields)
    reason = _obstacle(fields)
    epilogue = {} if dtype.startswith("complex") else _epilogue(fields, (*batch, m, n))
    op = (("mm", "addmm"), ("bmm", "baddbmm"))[bool(batch)][bool(epilogue)]
    rest = {"a_strides": a_strides, "b_strides": b_strides, **epilogue}
    activated = _is_on(fields, "activation") or _is_on(fields, "activation_type")
    notes = ["a GEMM with a fused activation is checked without it"] * activated
    if dtype not in (*FP8, "int8"):
        return Entry.of(op, dtype, [*batch, m, n, k], reason or _mixture(fields), **rest), notes
    if dtype in FP8:
        kinds = {_SCALES.get(fields.get(name, "0").lower(), "block") for name in ("scalea", "scaleb")}
        rest["scales"] = "row" if "row" in kinds else None
        reason = reason or ("scales by block cannot be checked" if "block" in kinds else None)
        rest["bias_dtype"] = (
            dtype_named(fields["bias_type"]) if "bias" in rest and "bias_type" in fields else None
        )
        if fields["a_type"] in ("f8_r", "bf8_r"):
            notes.append("f8_r and bf8_r are taken to be e4m3fn and e5m2; the fnuz types end in _fnuz_r")
    return Entry.typed(op, _dtypes(fields), [*batch, m, n, k], reason, **rest), notes


def require(fields: Fields, *names: str) -> None:
    if missing := [name for name in names if name not in fields]:
        raise BadInput(f"no {', '.join(missing)}: the line is cut off or incomplete")


def _strides(fields: Fields, operand: str, rows: int, columns: int, batched: bool) -> tuple[int, ...]:
    """The strides of an operand that is `rows` by `columns` once BLAS has applied its transpose flag."""
    flag = fields.get(f"trans{operand}", "n").lower()
    if flag not in ("n", "t", "c"):
        raise BadInput(f"trans{operand.upper()} {shown(flag)} is not N, T or C")
    inner, outer = (rows, columns) if flag == "n" else (columns, rows)
    leading = whole_number(f"ld{operand}", fields.get(f"ld{operand}", str(inner)))
    strides = (1, leading) if flag == "n" else (leading, 1)
    if not batched:
        return strides
    name = f"stride_{operand}"
    # No real batch writes every result to one place: zeros there ask a bench tool for its defaults.
    if name not in fields or fields[name] == fields.get("stride_c") == "0":
        return (max(leading, inner) * outer, *strides)
    return (whole_number(name, fields[name]), *strides)


def _transposed(strides: tuple[int, ...]) -> tuple[int, ...]:
    return (*strides[:-2], strides[-1], strides[-2])


def _dtype(fields: Fields) -> str:
    dtype = dtype_named(fields["a_type"])
    if dtype != "f32":
        return dtype
    compute = dtype_named(fields.get("compute_type", "f32").removeprefix("c_").replace("_pedantic", ""))
    return "tf32" if compute == "tf32" or fields.get("math_mode") == "1" else dtype


def _dtypes(fields: Fields) -> tuple[str, str, str]:
    """Of torch's A and B, and of the result."""
    a, b, out = (dtype_named(fields.get(name, fields["a_type"])) for name in ("b_type", "a_type", "d_type"))
    return a, b, out


def _mixture(fields: Fields) -> str | None:
    a, b, out = _dtypes(fields)
    return None if a == b == out else f"mixed dtypes cannot be checked: {a} times {b} gives {out}"


def _obstacle(fields: Fields) -> str | None:
    """Why no op of torch makes this call."""
    for name, what in _BEYOND_TORCH.items():
        if _is_on(fields, name):
            return f"{what} cannot be checked"
    if _is_on(fields, "bias_vector") and _dtypes(fields)[0] in ("f16", "bf16", "f32") and _beta(fields):
        return "adding both a matrix and a bias vector cannot be checked"
    return None


def _epilogue(fields: Fields, out: tuple[int, ...]) -> dict[str, Any]:
    alpha, beta = real_number("alpha", fields.get("alpha", "1")), _beta(fields)
    if _is_on(fields, "bias_vector"):
        return {"alpha": alpha, "bias": out[-1:]}
    if (alpha, beta) == (1, 0):
        return {}
    # Torch has copied the bias into the result by now, so its own shape is not in the log.
    return {"alpha": alpha, "beta": beta, "bias": out}


def _beta(fields: Fields) -> float:
    return real_number("beta", fields.get("beta", "0"))


def _is_on(fields: Fields, name: str) -> bool:
    return fields.get(name, "0").lower() not in _OFF
