"""The tensor data mover, which copies a tile between global memory and LDS. It ignores EXEC.

Two or four groups of scalar registers describe the tile. What lies outside the tensor is loaded as zeros,
and is not stored.
"""

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gemmcheck.emulator.instruction import Decoder, Statement, needing
from gemmcheck.emulator.isa import addressing
from gemmcheck.emulator.spaces import global_space, local, tiles
from gemmcheck.emulator.spaces.global_space import Reach
from gemmcheck.emulator.state import WIDEST
from gemmcheck.emulator.waves import SCRATCH, Wave, join
from gemmcheck.native import ops
from gemmcheck.native.statements import loop, stack, when
from gemmcheck.native.values import Value, value_of

_GROUPS = (4, 8, 4, 4)  # in registers
# The first bit of each dimension's size in the tensor, of its size in the tile, and of the next one's stride.
_TENSOR_SIZES, _TILE_SIZES, _STRIDES = (
    (176, 208, 384, 416, 560),
    (240, 256, 272, 496, 592),
    (288, 336, 448, 512),
)
_MOST_BYTES = 1 << 20  # more than any LDS


@dataclass(frozen=True)
class _Descriptor:
    words: Sequence[Value]

    def field(self, first: int, bits: int) -> Value:
        index, shift = divmod(first, 32)
        high = self.words[index + 1] if shift + bits > 32 else value_of(0, np.uint32)
        return (join(self.words[index], high) >> shift & (1 << bits) - 1).view(np.int64)

    @property
    def rank(self) -> int:
        return 2 if len(self.words) == sum(_GROUPS[:2]) else 5

    @property
    def item_bytes(self) -> Value:
        return 1 << self.field(144, 2)

    @property
    def is_unusual(self) -> Value:
        """Gathering, multicast, barriers in LDS, iteration, or more dimensions than its groups describe."""
        flags = self.field(1, 31) | self.field(128, 16) | self.field(146, 2) | self.field(126, 2) ^ 2
        return flags | self.field(_TILE_SIZES[2], 16) if self.rank == 2 else flags


def _transfer(statement: Statement, wave: Wave) -> None:
    loads = statement.mnemonic == "tensor_load_to_lds"
    groups = zip(statement.operands(2, 4), _GROUPS, strict=False)
    descriptor = _Descriptor([word for group, count in groups for word in wave.words(group, count, 1)])
    addressing.ignore_cache_policy(statement)
    statement.enqueue("tensor")
    statement.form.stores = None if loads else SCRATCH  # its data is in no register
    local.keep_in_step(wave, writes=loads)
    is_valid = descriptor.field(0, 2) != 0
    wave.refuse_if(is_valid & (descriptor.is_unusual != 0), "this mode of the tensor data mover")
    row_bytes = descriptor.field(_TILE_SIZES[0], 16) * descriptor.item_bytes * is_valid
    rows = [descriptor.field(first, 16) for first in _TILE_SIZES[1 : descriptor.rank]]
    is_padded = descriptor.field(148, 1) * loads
    tile = tiles.LdsTile(
        start=descriptor.field(32, 32),
        size=functools.reduce(operator.mul, (ops.maximum(each, 1) for each in rows), row_bytes),
        interval=8 << descriptor.field(150, 3),
        padding=4 * (descriptor.field(153, 7) + 1) * is_padded,
    )
    wave.refuse_if((tile.size > _MOST_BYTES) | (tile.size < 0), "a tile of more than 1 MiB")
    wave.refuse_if(is_padded & (row_bytes & 3 != 0), "padding between rows that are not whole words")
    tiles.note(wave, statement.form, tile, descriptor.field(64, 57), writes=loads)
    inside_bytes = ops.minimum(descriptor.field(_TENSOR_SIZES[0], 32) * descriptor.item_bytes, row_bytes)
    is_wide = (row_bytes | inside_bytes | tile.interval * is_padded) % WIDEST == 0
    for unit in (1, 2, 4, 8, WIDEST):
        with (
            when(ops.where(is_wide, WIDEST, descriptor.item_bytes) == unit),
            loop(0, tile.size, unit * wave.size) as first,
        ):
            at = (first + unit * wave.lanes).astype(np.uint32)
            _move(wave, _reach(descriptor, at, row_bytes, rows), tile, at, unit, loads)


def _reach(descriptor: _Descriptor, at: Value, row_bytes: Value, rows: list[Value]) -> Reach:
    """Where these bytes of the tile lie in global memory, and which of them are inside the tensor."""
    rest = at // row_bytes.astype(np.uint32)
    offsets = at - rest * row_bytes
    is_inside = offsets < descriptor.field(_TENSOR_SIZES[0], 32) * descriptor.item_bytes
    for count, size, stride in zip(rows, _TENSOR_SIZES[1:], _STRIDES, strict=False):
        length = ops.maximum(count, 1).astype(np.uint32)  # 0 says that the dimension is unused
        index, rest = rest % length, rest // length
        offsets += index * descriptor.field(stride, 48) * descriptor.item_bytes
        is_inside &= (index < descriptor.field(size, 32)) | (count == 0)
    return Reach(descriptor.field(64, 57) + offsets, is_inside & (rest == 0))


def _move(wave: Wave, reach: Reach, tile: tiles.LdsTile[Value], at: Value, unit: int, loads: bool) -> None:
    offsets, lanes = tile.offset_of(at).astype(np.uint32), wave.as_mask(at < tile.size)
    if loads:
        local.move(
            wave, offsets, lanes, global_space.read(wave, reach, unit), unit, writes=True, is_noted=False
        )
        return
    data = stack(wave.size * unit)
    with when(wave.launch["is_dry"] == 0):
        local.move(wave, offsets, lanes, data, unit, writes=False, is_noted=False)
    global_space.write(wave, reach, data, unit)


DECODERS: dict[str, Decoder] = needing(
    "cdna5", dict.fromkeys(("tensor_load_to_lds", "tensor_store_from_lds"), _transfer)
)
