"""Moves between the lanes of a wave, and between lanes and scalar registers."""

import re
from typing import Any

import numpy as np

from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Statement, needing
from gemmcheck.emulator.kinds import read, write
from gemmcheck.emulator.state import REGISTER_BYTES
from gemmcheck.emulator.waves import Wave, join
from gemmcheck.native import ops
from gemmcheck.native.statements import load, loop, stack, store, take, when
from gemmcheck.native.values import Value


def need_every_lane(wave: Wave, what: str) -> None:
    wave.refuse_if((wave.exec != 0) & (~wave.exec != 0), f"{what} with some lanes disabled")


def _in_memory(value: Value) -> Value:
    address = stack(REGISTER_BYTES)
    store(address, value)
    return address


def _from_lane(value: Value, lane: Value) -> Value:
    return load(_in_memory(value) + 4 * (lane & value.lanes - 1).astype(np.int64), np.uint32)


def _read_lane(statement: Statement, wave: Wave) -> None:
    destination, source, lane = statement.operands(3)
    write(wave, destination, "u32", _from_lane(read(wave, source, "u32"), read(wave, lane, "u32", 1)))


def _read_first_lane(statement: Statement, wave: Wave) -> None:
    destination, source = statement.operands(2)
    write(wave, destination, "u32", _from_lane(read(wave, source, "u32"), ops.trailing_zeros(wave.exec)))


def _write_lane(statement: Statement, wave: Wave) -> None:
    """It ignores EXEC."""
    destination, *sources = statement.operands(3)
    value, lane = (read(wave, source, "u32") for source in sources)
    wave.reads.add(destination)  # the other lanes stay
    wave.set_words(destination, [value], lanes=lane & wave.size - 1 == wave.lanes)


def _swap(statement: Statement, wave: Wave) -> None:
    first, second = statement.operands(2)
    a, b = wave.words(first, 1), wave.words(second, 1)
    wave.set_words(first, b)
    wave.set_words(second, a)


def _swap_rows(width: int) -> Decoder:
    """The odd rows of the first operand change places with the even rows of the second."""

    def decode(statement: Statement, wave: Wave) -> None:
        first, second = statement.operands(2)
        odd, partner = wave.lanes & width != 0, wave.lanes ^ width
        need_every_lane(wave, statement.mnemonic)
        [a], [b] = wave.words(first, 1), wave.words(second, 1)
        wave.set_words(first, [ops.where(odd, b[partner], a)])
        wave.set_words(second, [ops.where(odd, b, a[partner])])

    return decode


def _pulled(wave: Wave, value: Value, lanes: Value) -> Value:
    """A disabled lane passes on zero."""
    return take(_in_memory(ops.where(wave.enabled, value, 0)), lanes, np.uint32)


def _within_rows(statement: Statement, wave: Wave) -> None:
    """Four bits for each lane of a row say which lane of its own row, or of the other, it reads."""
    destination, source, *selectors = statement.operands(4)
    statement.flag("op_sel")  # only matters for disabled lanes
    need_every_lane(wave, statement.mnemonic)
    nibbles = join(*(read(wave, each, "u32", 1) for each in selectors))
    rows = wave.lanes & 16 ^ 16 * (statement.mnemonic == "v_permlanex16_b32")
    lanes = nibbles >> (4 * (wave.lanes & 15)).astype(np.uint64) & 15 | rows
    write(wave, destination, "u32", _pulled(wave, read(wave, source, "u32"), lanes))


def _pushed(wave: Wave, value: Value, lanes: Value) -> Value:
    """The highest lane that pushes to a lane wins. A lane that none pushes to gets zero."""
    values, targets, result = map(_in_memory, (value, lanes, value & 0))
    with loop(0, wave.size) as lane, when(wave.exec >> lane.astype(np.uint64) & 1):
        store(result + 4 * load(targets + 4 * lane, np.uint32), load(values + 4 * lane, np.uint32))
    return load(result, np.uint32, wave.size)


def _permute(statement: Statement, wave: Wave) -> None:
    move = _pulled if statement.mnemonic == "ds_bpermute_b32" else _pushed
    destination, address, value = statement.operands(3)
    lanes = read(wave, address, "u32") + statement.immediate(wave).astype(np.uint32) >> 2 & wave.size - 1
    write(wave, destination, "u32", move(wave, read(wave, value, "u32"), lanes))
    statement.enqueue("lds", destination)


def _swizzle(statement: Statement, wave: Wave) -> None:
    destination, source = statement.operands(2)
    lanes = _swizzled_lanes(statement.modifiers.pop("offset"), wave.lanes)
    write(wave, destination, "u32", ops.where(wave.enabled, read(wave, source, "u32"), 0)[lanes])
    statement.enqueue("lds", destination)


def _swizzled_lanes(pattern: str, lanes: np.typing.NDArray[np.uint32]) -> np.typing.NDArray[Any]:
    match re.findall(r"\w+", pattern):
        case ["swizzle", "SWAP", size]:
            return lanes ^ int(size)
        case ["swizzle", "REVERSE", size]:
            return lanes ^ int(size) - 1
        case ["swizzle", "BROADCAST", size, lane]:
            return lanes // int(size) * int(size) + int(lane)
        case ["swizzle", "QUAD_PERM", *order]:
            return lanes & 60 | np.array(order).astype(np.uint32)[lanes & 3]
        case ["swizzle", "BITMASK_PERM", rules]:  # for each bit, highest first: 0, 1, preserve or invert
            keep, flip = (
                int("".join(str(int(rule in which)) for rule in rules), 2) for which in ("pi", "1i")
            )
            return lanes & (32 | keep) ^ flip
    raise Unsupported(pattern)


DECODERS: dict[str, Decoder] = {
    "v_readlane_b32": _read_lane,
    "v_readfirstlane_b32": _read_first_lane,
    "v_writelane_b32": _write_lane,
    "v_swap_b32": _swap,
    "ds_bpermute_b32": _permute,
    "ds_permute_b32": _permute,
    "ds_swizzle_b32": _swizzle,
    **needing("cdna4", {"v_permlane16_swap_b32": _swap_rows(16), "v_permlane32_swap_b32": _swap_rows(32)}),
    **needing("cdna5", dict.fromkeys(("v_permlane16_b32", "v_permlanex16_b32"), _within_rows)),
}
