"""Conversions between f32 and the 8-bit floats, whose formats depend on the architecture."""

import functools
import operator

import numpy as np

from gemmcheck.amdgpu.architectures import FP8_FORMATS, Fp8
from gemmcheck.emulator import floats
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Statement, needing
from gemmcheck.emulator.kinds import read, write_part
from gemmcheck.emulator.operands import Operand
from gemmcheck.emulator.waves import Wave
from gemmcheck.native import ops
from gemmcheck.native.values import Value


def _format(statement: Statement) -> Fp8:
    return FP8_FORMATS[statement.architecture.fp8["bf8" if "bf8" in statement.mnemonic else "fp8"]]


def _packed(statement: Statement, wave: Wave, values: list[Value], scale: Operand | None) -> Value:
    """A byte for each value. The scaling forms first divide them by the power of two in `scale`."""
    form, saturates = _format(statement), wave.header["saturates"] != 0
    if scale:
        power = (read(wave, scale, "f32").view(np.uint32) & 0x7F800000).view(np.float32)
        values = [each / power for each in values]
    elif statement.architecture.is_cdna5:  # whose manual says that an infinity saturates too
        largest = float(np.finfo(np.float32).max)
        values = [ops.minimum(ops.maximum(each, -largest), largest) for each in values]
    codes = (floats.to_fp8(each, form, saturates=saturates) << 8 * at for at, each in enumerate(values))
    return functools.reduce(operator.or_, codes)


def _narrow_two(statement: Statement, wave: Wave) -> None:
    """They go to the half of the destination that the last `op_sel` names."""
    count = 4 if "scalef32" in statement.mnemonic else 3
    destination, first, second, *scale = statement.operands(count)
    *others, half = statement.numbers("op_sel", [0] * count)
    if any(others):
        raise Unsupported("op_sel on a source")
    values = [read(wave, each, "f32") for each in (first, second)]
    packed = _packed(statement, wave, values, scale[0] if scale else None)
    write_part(wave, destination, "u32", packed, 16 * half, 16)


def _narrow_eight(statement: Statement, wave: Wave) -> None:
    destination, source, scale = statement.operands(3)
    values = [each.view(np.float32) for each in wave.words(source, 8)]
    wave.set_words(destination, [_packed(statement, wave, values[at : at + 4], scale) for at in (0, 4)])


_KINDS = ("fp8", "bf8")
DECODERS: dict[str, Decoder] = {
    **needing("cdna3", {f"v_cvt_pk_{kind}_f32": _narrow_two for kind in _KINDS}),
    **needing("cdna4", {f"v_cvt_scalef32_pk_{kind}_f32": _narrow_two for kind in _KINDS}),
    **needing("cdna5", {f"v_cvt_scalef32_pk8_{kind}_f32": _narrow_eight for kind in _KINDS}),
}
