"""How buffer and global instructions find their addresses."""

import functools
from collections.abc import Callable

import numpy as np

from gemmcheck.emulator.arrays import Array, join, uniform
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Statement
from gemmcheck.emulator.operands import Operand, reader
from gemmcheck.emulator.waves import Waves

# Each lane's address, and the lanes that reach memory (None for all). A buffer access that is partly
# out of range comes as one such pair for each word.
Locate = Callable[[Waves], list[tuple[Array, Array | None]]]

_CACHE_POLICIES = ("glc", "slc", "scc", "sc0", "sc1", "nt")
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
    """The vector offset plus the instruction's. This sum wraps at 32 bits; the scalar offset does not."""
    offset = uniform(statement.number("offset"))
    if not statement.flag("offen"):
        return lambda waves: offset
    index = reader(vector, "u32")
    return (lambda waves: index(waves) + offset) if offset.item() else index


def buffer_address(
    offset: Callable[[Waves], Array], descriptor: Operand, scalar: Operand, size: int
) -> Locate:
    """A word that ends past the record count reads zero and stores nothing: compilers mask this way.

    The scalar offset counts. The manual leaves it out, but hardware does not (see docs/emulator.md).
    """
    span, scalar_offset = descriptor.span(4), reader(scalar, "u32")
    last_bytes = _last_bytes(size)

    def locate(waves: Waves) -> list[tuple[Array, Array | None]]:
        base, records, swizzled = waves.derived(("descriptor", span.start), span, _descriptor)
        if swizzled is not None and (swizzled if waves.active is None else swizzled & waves.active).any():
            raise Unsupported("a swizzled buffer")
        if scalar.constant != 0:
            base, records = base + scalar_offset(waves), _less(records, scalar_offset(waves))
        offsets = offset(waves)
        addresses = base + offsets
        whole = offsets < _less(records, last_bytes[-1])
        if size > 4 and ((offsets < records) != whole).any():
            parts = [offsets < _less(records, last) for last in last_bytes]
            return [(addresses + 4 * word, _enabled(waves, part)) for word, part in enumerate(parts)]
        return [(addresses, _enabled(waves, whole))]

    return locate


@functools.cache
def _last_bytes(size: int) -> list[np.uint32]:
    """Of each part of an access that is checked by itself."""
    return [np.uint32(min(at + 4, size) - 1) for at in range(0, size, 4)]


def _descriptor(words: list[Array]) -> tuple[Array, Array, Array | None]:
    """The base, the record count, and any waves in which swizzling or the thread id would change the address.

    Without `idxen` the stride is unused.
    """
    low, high, records, flags = words
    swizzled = high >> 31 | flags & _ADD_THREAD_ID != 0
    return join(low, high & 0xFFFF).view(np.int64), records, swizzled if swizzled.any() else None


def _less(records: Array, amount: Array | np.uint32) -> Array:
    return records - np.minimum(records, amount)


def _enabled(waves: Waves, in_range: Array) -> Array | None:
    if waves.lanes is not None:
        return in_range & waves.lanes
    return None if in_range.all() else in_range
