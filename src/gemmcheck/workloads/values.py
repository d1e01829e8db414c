"""Dtypes and numbers under the spellings that logs and people use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gemmcheck.support.errors import BadInput

ASSUMED_DTYPE = "f16"
NO_DTYPE = f"no dtype is given, so {ASSUMED_DTYPE} is assumed"

# Whether A and B are row-major (n) or column-major (t), in torch's order.
LAYOUTS = {"nn": "nn", "nt": "nt", "tn": "tn", "tt": "tt", "linear": "nt"}

_SPELLINGS = {
    "f16": "fp16 float16 half c10::half f16_r h",
    "bf16": "bfloat16 c10::bfloat16 bf16_r",
    "f32": "fp32 float32 float single f32_r s",
    "tf32": "xf32 xf32_r tfloat32",
    "f64": "fp64 float64 double f64_r d",
    "complex64": "cfloat c10::complex<float> f32_c c",
    "complex128": "cdouble c10::complex<double> f64_c z",
    "fp8": "f8 float8",
    "e4m3fnuz": "f8_fnuz_r",
    "e5m2fnuz": "bf8_fnuz_r",
    "e4m3fn": "f8_r",
    "e5m2": "bf8_r",
    "int8": "signedchar",
    "int32": "int",
    "bfx9": "",
    "unknown": "",
}
_DTYPES = {spelling: name for name, others in _SPELLINGS.items() for spelling in (name, *others.split())}
_EIGHT_BIT_FLOAT = re.compile(r"(float8|fp8)_?e\dm\d\w{0,8}|b?f8\w{0,8}_r|e\dm\d(fn|fnuz)?")
_OTHER_DTYPE = re.compile(r"u?int\d{1,2}|i\d{1,2}(_r)?|(mx|nv)?fp[468]|float4_\w{1,12}|b?f[46]_r")


def dtype_named(text: str) -> str:
    name = re.sub(r"^(torch|dtypes)\.|^c10::(?=float[48])| ", "", text.lower())
    if known := _DTYPES.get(re.sub(r"^(float8|fp8|f8)_?(?=e\dm\d)", "", name)):
        return known
    if _EIGHT_BIT_FLOAT.fullmatch(name):
        return "fp8"
    if _OTHER_DTYPE.fullmatch(name):
        return re.sub(r"^i(\d+)(_r)?$", r"int\1", name)
    raise BadInput(f"dtype {shown(text)} is not one that is known, such as f16, bf16, f32 or tf32")


@dataclass(frozen=True)
class Defaults:
    """What the user says of a file that does not record it."""

    dtype: str | None = None
    layout: str | None = None

    @classmethod
    def of(cls, dtype: str | None, layout: str | None) -> "Defaults":
        if layout is not None and layout.lower() not in LAYOUTS:
            raise BadInput(f"layout {shown(layout)} is not one of {', '.join(LAYOUTS)}")
        return cls(dtype and dtype_named(dtype), layout and LAYOUTS[layout.lower()])

    def strides(self, sizes: Sequence[int]) -> dict[str, tuple[int, ...]]:
        """Of the operands that the layout makes column-major."""
        flags = zip("ab", self.layout or "nn", strict=True)
        return {f"{name}_strides": column_major(name, sizes) for name, flag in flags if flag == "t"}


def column_major(operand: str, sizes: Sequence[int]) -> tuple[int, ...]:
    *batch, m, n, k = sizes
    rows, columns = (m, k) if operand == "a" else (k, n)
    return (*[rows * columns] * len(batch), 1, rows)


def whole_number(name: str, text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise BadInput(f"{name} {shown(text)} is not a whole number, 0 or more")
    if len(text) > 20:
        raise BadInput(f"{name} has more than the limit of 20 digits")
    return int(text)


def real_number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise BadInput(f"{name} {shown(text)} is not a number") from None


def shown(text: str) -> str:
    """Users' text as it appears in a message: quoted, short and free of control characters."""
    return repr(text if len(text) <= 40 else text[:40] + "...")
