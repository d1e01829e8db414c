"""The instruction set: each module maps mnemonics to decoders, mostly through a table of small functions."""

from gemmcheck.amdgpu.architectures import Architecture
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Statement
from gemmcheck.emulator.isa import (
    atomics,
    cdna5,
    control,
    fp8,
    global_memory,
    lanes,
    lds,
    matrix,
    packed,
    scalar,
    tensor,
    vector,
)
from gemmcheck.emulator.waves import Wave

DECODERS: dict[str, Decoder] = {
    mnemonic: decoder
    for module in (control, scalar, vector, packed, fp8, lanes, matrix, lds, global_memory, atomics, tensor)
    for mnemonic, decoder in module.DECODERS.items()
}
_RENAMED = {new: old for old in DECODERS if (new := cdna5.name_of(old))}


def decoder_of(mnemonic: str, architecture: Architecture) -> tuple[str, Decoder] | None:
    """With the instruction's name in the tables. None if no architecture is known to have it."""
    if architecture.is_cdna5 and mnemonic in _RENAMED:
        return _RENAMED[mnemonic], DECODERS[_RENAMED[mnemonic]]
    if not architecture.is_cdna5 and mnemonic in DECODERS:
        return mnemonic, DECODERS[mnemonic]
    return (mnemonic, _of_another_architecture) if mnemonic in DECODERS or mnemonic in _RENAMED else None


def _of_another_architecture(statement: Statement, wave: Wave) -> None:
    raise Unsupported(f"not an instruction of {statement.architecture.name}")
