"""How buffer and global instructions find their addresses."""

from collections.abc import Callable

import numpy as np

from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Statement
from gemmcheck.emulator.operands import Operand, reader
from gemmcheck.emulator.waves import Array, Waves

# Each lane's address, and the lanes that reach memory (None for all). A buffer access that is partly
# out of range comes as one such pair for each word.
Locate = Callable[[Waves], list[tuple[Array, Array | None]]]

_CACHE_POLICIES = ("glc", "slc", "scc", "sc0", "sc1", "nt")
_BASE_BITS = np.uint64(2**48 - 1)
_ADD_THREAD_ID = 1 << 23  # in a descriptor's last word


def ignore_cache_policy(statement: Statement) -> None:
    for name in _CACHE_POLICIES:
        statement.flag(name)


def global_address(statement: Statement, vector: Operand, scalar: Operand) -> Locate:
    offset = statement.number("offset")
    if scalar.text == "off":
        address = reader(vector, "i64")
        return lambda waves: [(address(waves) + offset, waves.lanes)]
    base, index = reader(scalar, "i64"), reader(vector, "u32")
    return lambda waves: [(base(waves) + offset + index(waves), waves.lanes)]


def buffer_offset(statement: Statement, vector: Operand) -> Callable[[Waves], Array]:
    """The part of the address that is checked against the descriptor's record count."""
    offset = np.full((1, 1, 1), statement.number("offset"), np.uint32)
    if not statement.flag("offen"):
        return lambda waves: offset
    index = reader(vector, "u32")
    return (lambda waves: index(waves) + offset) if offset.item() else index


def buffer_address(
    checked: Callable[[Waves], Array], descriptor: Operand, scalar: Operand, size: int
) -> Locate:
    """A word at or past the record count reads zero and stores nothing: compilers mask this way."""
    first, unchecked = descriptor.span(4).start, reader(scalar, "u32")

    def locate(waves: Waves) -> list[tuple[Array, Array | None]]:
        pointer, records = waves.scalar_pair(first), waves.registers[first + 2]
        _require_raw(waves, pointer, waves.registers[first + 3])
        offsets = checked(waves)
        addresses = ((pointer & _BASE_BITS).view(np.int64) + unchecked(waves)) + offsets
        starts = offsets < records
        if size > 4 and (starts & (records - offsets <= size - 4)).any():
            words = range(0, size, 4)
            return [(addresses + at, _enabled(waves, starts & (records - offsets > at))) for at in words]
        return [(addresses, _enabled(waves, starts))]

    return locate


def _require_raw(waves: Waves, pointer: Array, flags: Array) -> None:
    """Without `idxen` the stride is unused. Swizzling and the thread id would change the address."""
    odd = (pointer >> np.uint64(63) | flags & _ADD_THREAD_ID) != 0
    if (odd if waves.active is None else odd & waves.active).any():
        raise Unsupported("a swizzled buffer")


def _enabled(waves: Waves, in_range: Array) -> Array | None:
    if waves.lanes is not None:
        return in_range & waves.lanes
    return None if in_range.all() else in_range
