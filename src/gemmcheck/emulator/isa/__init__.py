"""The instruction set: each module maps mnemonics to decoders, mostly through a table of small functions."""

from gemmcheck.emulator.instruction import Decoder
from gemmcheck.emulator.isa import (
    atomics,
    control,
    fp8,
    global_memory,
    lanes,
    lds,
    matrix,
    packed,
    scalar,
    vector,
)

DECODERS: dict[str, Decoder] = {
    mnemonic: decoder
    for module in (control, scalar, vector, packed, fp8, lanes, matrix, lds, global_memory, atomics)
    for mnemonic, decoder in module.DECODERS.items()
}
