"""Dtypes and numbers under the spellings that logs and people use."""

import re

from gemmcheck.support.errors import BadInput

ASSUMED_DTYPE = "f16"
NO_DTYPE = f"no dtype is given, so {ASSUMED_DTYPE} is assumed"

_SPELLINGS = {
    "f16": "fp16 float16 half f16_r h",
    "bf16": "bfloat16 bf16_r",
    "f32": "fp32 float32 float single f32_r s",
    "tf32": "xf32 xf32_r tfloat32",
    "f64": "fp64 float64 double f64_r d",
    "complex64": "cfloat c10::complex<float> f32_c c",
    "complex128": "cdouble c10::complex<double> f64_c z",
    "fp8": "f8 float8",
    "bfx9": "",
    "unknown": "",
}
_DTYPES = {spelling: name for name, others in _SPELLINGS.items() for spelling in (name, *others.split())}
_EIGHT_BIT_FLOAT = re.compile(r"(float8|fp8)_?e\dm\d\w{0,8}|b?f8\w{0,8}_r|e\dm\d(fn|fnuz)?")
_OTHER_DTYPE = re.compile(r"u?int\d{1,2}|i\d{1,2}(_r)?|(mx|nv)?fp[468]|float4_\w{1,12}|b?f[46]_r")


def dtype_named(text: str) -> str:
    name = text.lower().removeprefix("torch.")
    if name in _DTYPES:
        return _DTYPES[name]
    if _EIGHT_BIT_FLOAT.fullmatch(name):
        return "fp8"
    if _OTHER_DTYPE.fullmatch(name):
        return re.sub(r"^i(\d+)(_r)?$", r"int\1", name)
    raise BadInput(f"dtype {shown(text)} is not one that is known, such as f16, bf16, f32 or tf32")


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
