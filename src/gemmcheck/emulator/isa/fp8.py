"""Conversions between f32 and the 8-bit floats, whose formats depend on the architecture."""

import numpy as np

from gemmcheck.amdgpu.architectures import FP8_FORMATS, Fp8
from gemmcheck.emulator import floats
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Statement, needing
from gemmcheck.emulator.isa.vector import write_part
from gemmcheck.emulator.kinds import read
from gemmcheck.emulator.waves import Wave


def _format(statement: Statement) -> Fp8:
    return FP8_FORMATS[statement.architecture.fp8["bf8" if "bf8" in statement.mnemonic else "fp8"]]


def _narrow(statement: Statement, wave: Wave) -> None:
    """Two values go to the half of the destination that the last `op_sel` names.

    The scaling form first divides them by the power of two in its third source.
    """
    count = 4 if "scalef32" in statement.mnemonic else 3
    destination, *sources = statement.operands(count)
    *others, half = statement.numbers("op_sel", [0] * count)
    first, second, *scale = (read(wave, source, "f32") for source in sources)
    if any(others):
        raise Unsupported("op_sel on a source")
    if scale:
        power = (scale[0].view(np.uint32) & 0x7F800000).view(np.float32)
        first, second = first / power, second / power
    saturates = wave.header["saturates"] != 0
    low, high = (floats.to_fp8(each, _format(statement), saturates=saturates) for each in (first, second))
    write_part(wave, destination, "u32", low | high << 8, 16 * half, 16)


_KINDS = ("fp8", "bf8")
DECODERS: dict[str, Decoder] = {
    **needing("cdna3", {f"v_cvt_pk_{kind}_f32": _narrow for kind in _KINDS}),
    **needing("cdna4", {f"v_cvt_scalef32_pk_{kind}_f32": _narrow for kind in _KINDS}),
}
