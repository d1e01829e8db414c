"""From a torch call to every value that TunableOp must log for it.

BLAS is column-major, so torch computes C = A B as C' = B' A': BLAS's m is N, its n is M,
and its first operand is B. The rules follow ATen's cuBlasCommonArgs.h, Blas.cpp and GemmCommon.h.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from gemmcheck.problem import Layout, Problem
from gemmcheck.tunableop.calls import Call
from gemmcheck.tunableop.keys import Key


class _Type(NamedTuple):
    in_key: str
    operand: str
    compute: str = "f32_r"


_TYPES = {
    "f16": _Type("Half", "f16_r"),
    "bf16": _Type("BFloat16", "bf16_r"),
    "f32": _Type("float", "f32_r"),
    "tf32": _Type("tf32", "f32_r", "xf32_r"),
    "f64": _Type("double", "f64_r", "f64_r"),
    "float8_e4m3fn": _Type("Float8_e4m3fn", "f8_r"),
    "float8_e5m2": _Type("Float8_e5m2", "bf8_r"),
    "float8_e4m3fnuz": _Type("Float8_e4m3fnuz", "f8_fnuz_r"),
    "float8_e5m2fnuz": _Type("Float8_e5m2fnuz", "bf8_fnuz_r"),
}
_COMMON = "function M N K lda ldb ldc ldd stride_a stride_b stride_c stride_d"
_SHAPE = "transA transB batch_count"
_OPERANDS = "a_type b_type c_type d_type"
_FIELDS = {
    "Gemm": f"{_COMMON} alpha beta {_SHAPE} {_OPERANDS} scale_type bias_type compute_type",
    "GemmAndBias": f"{_COMMON} alpha {_SHAPE} {_OPERANDS} activation bias_type scale_type compute_type",
    "GemmStridedBatched": f"{_COMMON} alpha beta {_SHAPE} {_OPERANDS} scale_type compute_type",
    "ScaledGemm": f"{_COMMON} {_SHAPE} scaleA scaleB {_OPERANDS} bias_type scale_type compute_type",
}


@dataclass(frozen=True)
class PredictedRow:
    key: Key
    fields: dict[str, str]  # of BLAS_PARAMS, in order

    @property
    def payload(self) -> str:
        return f"- {{ {', '.join(f'{name}: {value}' for name, value in self.fields.items())} }}"


class _Operand(NamedTuple):
    transpose: str
    leading: int
    batch_stride: int = 0


def predict(call: Call) -> list[PredictedRow]:
    """The rows of which TunableOp must write one, or none if the call never reaches BLAS.

    There are several where the bias could be fused, which depends on the release and the device.
    """
    problem = call.problem
    if problem.flops == 0:
        return []
    if call.is_scaled:
        return [_row(call, "ScaledGemm")]
    if problem.batch not in (None, 1):
        return [_row(call, "GemmStridedBatched")]
    plain = _row(call, "Gemm")
    bias = problem.bias
    if problem.op != "addmm" or problem.beta != 1 or not bias or not bias[-1] == math.prod(bias) == problem.n:
        return [plain]
    fused = _row(call, "GemmAndBias")
    # Newer CUDA builds mark the key when they copy a 1xN bias instead of passing it.
    copied = [replace(fused, key=fused.key._replace(suffix="_bias_None"))] if len(bias) == 2 else []
    return [fused, *copied, plain]


def may_bypass(call: Call, *, rocm: bool) -> bool:
    """Whether some releases compute this call without TunableOp, so that no row is right too."""
    is_outer_product = call.problem.op == "bmm" and call.problem.k == 1
    return is_outer_product or (call.is_scaled and not rocm)


def _row(call: Call, kind: str) -> PredictedRow:
    problem, result = call.problem, _TYPES[call.dtype]
    m, n, first, second, ldc = _blas_call(problem)
    batched = kind == "GemmStridedBatched"
    a, b = (_TYPES[name] for name in call.fp8 or (call.dtype,) * 2)
    dtypes: tuple[str, ...] = (result.in_key,)
    suffix = ""
    values: dict[str, object] = {
        "function": "matmul",
        "M": m,
        "N": n,
        "K": problem.k,
        "lda": first.leading,
        "ldb": second.leading,
        "ldc": ldc,
        "ldd": ldc,
        "stride_a": first.batch_stride * batched,
        "stride_b": second.batch_stride * batched,
        **dict.fromkeys(("stride_c", "stride_d"), m * n * batched),
        "alpha": f"{problem.alpha:.4f}",
        "beta": f"{0 if problem.bias is None else problem.beta:.4f}",
        "transA": first.transpose,
        "transB": second.transpose,
        "batch_count": problem.batch or 1,
        "a_type": b.operand,
        "b_type": a.operand,
        "c_type": result.operand,
        "d_type": result.operand,
        **dict.fromkeys(("scale_type", "compute_type"), result.compute),
        **dict.fromkeys(("scaleA", "scaleB"), "f32_r"),
        "bias_type": result.compute if kind == "Gemm" else result.operand,
        "activation": "None",
    }
    if call.is_scaled:
        # The signature keeps torch's order of dtypes, though BLAS_PARAMS swaps them.
        dtypes = (a.in_key, b.in_key, *dtypes)
        suffix = f"_rw_{int(call.form == 'rowwise')}_bias_{result.in_key if problem.bias else 'None'}"
        if not problem.bias:
            del values["bias_type"]
    flags = first.transpose + second.transpose
    sizes = (m, n, problem.k, problem.batch if batched else None, first.leading, second.leading, ldc)
    key = Key(kind, dtypes, flags.upper(), flags, *sizes, suffix)
    return PredictedRow(key, {name: str(values[name]) for name in _FIELDS[kind].split() if name in values})


def _blas_call(problem: Problem) -> tuple[int, int, _Operand, _Operand, int]:
    """BLAS's m, n, first and second operand, and ldc."""
    a, b = problem.operands["a"], problem.operands["b"]
    if problem.batch is None:
        return problem.n, problem.m, _matrix(b), _matrix(a), problem.n
    if problem.n == 1:  # bmm takes a one-column result for column-major, and does not swap
        return problem.m, 1, _batch(a, swapped=False), _batch(b, swapped=False), 1
    return problem.n, problem.m, _batch(b, swapped=True), _batch(a, swapped=True), problem.n


def _matrix(layout: Layout) -> _Operand:
    (rows, columns), (row_stride, column_stride) = layout.shape, layout.strides
    if _is_contiguous(layout):
        return _Operand("n", row_stride)
    if row_stride == 1 and column_stride >= rows:
        return _Operand("t", column_stride)
    is_slice = column_stride == 1 and row_stride >= columns
    return _Operand("n", row_stride if is_slice else columns)  # anything else is copied first


def _batch(layout: Layout, *, swapped: bool) -> _Operand:
    (_, rows, columns), (batch_stride, row_stride, column_stride) = layout.shape, layout.strides
    by_row, by_column = "nt" if swapped else "tn"
    usable = {}
    if column_stride == 1 and row_stride >= columns:
        usable[by_row] = row_stride
    if row_stride == 1 and column_stride >= rows:
        usable[by_column] = column_stride
    if usable:
        transpose = "n" if "n" in usable else "t"
        return _Operand(transpose, usable[transpose], batch_stride)
    if _is_contiguous(layout) and row_stride and column_stride:
        return _Operand(by_row, row_stride, batch_stride)
    return _Operand(by_row, columns, rows * columns)  # copied first


def _is_contiguous(layout: Layout) -> bool:
    """As torch has it: the stride of a dimension of size 1 does not count."""
    dense = Layout.contiguous(layout.shape).strides
    return all(size == 1 or a == b for size, a, b in zip(layout.shape, layout.strides, dense, strict=True))
