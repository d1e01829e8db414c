"""How buffer and global instructions find their addresses."""

import numpy as np

from gemmcheck.emulator.instruction import Statement
from gemmcheck.emulator.kinds import read
from gemmcheck.emulator.operands import Operand
from gemmcheck.emulator.spaces.global_space import Reach
from gemmcheck.emulator.waves import Wave, join
from gemmcheck.native import ops
from gemmcheck.native.values import Value

_CACHE_POLICIES = ("glc", "slc", "scc", "sc0", "sc1", "nt", "th", "scope", "nv")
_ADD_THREAD_ID = 1 << 23  # in a descriptor's last word


def ignore_cache_policy(statement: Statement) -> None:
    for name in _CACHE_POLICIES:
        statement.flag(name)


def global_reach(statement: Statement, wave: Wave, vector: Operand, scalar: Operand, size: int) -> Reach:
    offset = statement.immediate(wave)
    if scalar.text == "off":
        return Reach(read(wave, vector, "i64") + offset, wave.enabled)
    index = read(wave, vector, "i32" if statement.architecture.is_cdna5 else "u32").astype(np.int64)
    return Reach(read(wave, scalar, "i64", 1) + offset + scaled(statement, index, size), wave.enabled)


def scaled(statement: Statement, index: Value, size: int) -> Value:
    return index * size if statement.flag("scale_offset") else index


def buffer_offsets(statement: Statement, wave: Wave, vector: Operand) -> Value:
    """The vector offset plus the instruction's. Before CDNA5 this sum wraps at 32 bits."""
    offset = statement.immediate(wave).astype(np.uint64 if statement.architecture.is_cdna5 else np.uint32)
    return read(wave, vector, "u32") + offset if statement.flag("offen") else offset.spread(wave.size)


def buffer_reach(wave: Wave, offsets: Value, descriptor: Operand, scalar: Operand) -> Reach:
    """A word that ends past the record count reads zero and stores nothing: compilers mask this way.

    The scalar offset counts. The manual leaves it out, but hardware does not (see docs/emulator.md).
    Without `idxen` the stride is unused.
    """
    (low, high, records, flags), scalar_offset = wave.words(descriptor, 4, 1), read(wave, scalar, "u32", 1)
    if wave.architecture.is_cdna5:
        return _long_buffer_reach(wave, offsets + scalar_offset, join(low, high), join(records, flags))
    wave.refuse_if(high >> 31 | flags & _ADD_THREAD_ID, "a swizzled buffer")
    base = join(low, high & 0xFFFF).view(np.int64) + scalar_offset
    return Reach(base + offsets, wave.enabled, _less(_less(records, scalar_offset), offsets))


def _long_buffer_reach(wave: Wave, offsets: Value, lower: Value, upper: Value) -> Reach:
    """The descriptor has 57 bits of address, 45 of record count, and flags from bit 124 on."""
    wave.refuse_if(upper >> 60, "a buffer that is swizzled or checks its stride")
    records = lower >> 57 | (upper & (1 << 38) - 1) << 7
    room = ops.minimum(_less(records, offsets), 2**32 - 1).astype(np.uint32)
    return Reach(((lower & (1 << 57) - 1) + offsets).view(np.int64), wave.enabled, room)


def _less(records: Value, amount: Value) -> Value:
    return records - ops.minimum(records, amount)
