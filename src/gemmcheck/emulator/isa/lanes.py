"""Moves between the lanes of a wave, and between lanes and scalar registers."""

import re

import numpy as np

from gemmcheck.emulator.arrays import LANES, Array, every_lane, unpack_lanes
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Instruction, Statement, needing
from gemmcheck.emulator.operands import reader, writer
from gemmcheck.emulator.waves import EXEC, Waves


def _from_lanes(value: Array, lanes: Array) -> Array:
    if value.shape[2] == 1:
        return value
    if lanes.size == 1:
        return value[..., lanes.item(), None].copy()
    return np.take_along_axis(value, lanes.astype(np.intp), axis=2)


def _read_lane(statement: Statement) -> Instruction:
    destination, *sources = statement.operands(3)
    write, (value, lane) = writer(destination, "u32"), (reader(source, "u32") for source in sources)
    return Instruction(lambda waves: write(waves, _from_lanes(value(waves), lane(waves) & 63)))


def _read_first_lane(statement: Statement) -> Instruction:
    destination, source = statement.operands(2)
    write, read = writer(destination, "u32"), reader(source, "u32")

    def execute(waves: Waves) -> None:
        first = unpack_lanes(waves.scalar_pair(EXEC)).argmax(axis=2, keepdims=True)
        write(waves, _from_lanes(read(waves), first))

    return Instruction(execute)


def _write_lane(statement: Statement) -> Instruction:
    destination, *sources = statement.operands(3)
    register, (value, lane) = destination.span(1).start, (reader(source, "u32") for source in sources)

    def execute(waves: Waves) -> None:
        merged = np.where(lane(waves) & 63 == LANES, value(waves), waves.registers[register])
        waves.set_regardless_of_exec(register, merged)

    return Instruction(execute)


def _swap(statement: Statement) -> Instruction:
    first, second = (operand.span(1).start for operand in statement.operands(2))

    def execute(waves: Waves) -> None:
        a, b = waves.registers[first], waves.registers[second]
        waves.set_vector(first, b)
        waves.set_vector(second, a)

    return Instruction(execute)


def _swap_rows(width: int) -> Decoder:
    """The odd rows of the first operand change places with the even rows of the second."""
    odd, partner = LANES & width != 0, LANES.ravel() ^ width

    def decode(statement: Statement) -> Instruction:
        first, second = (operand.span(1).start for operand in statement.operands(2))

        def execute(waves: Waves) -> None:
            if waves.lanes is not None and (waves.lanes.any(axis=2) != waves.lanes.all(axis=2)).any():
                raise Unsupported(f"{statement.mnemonic} with some lanes disabled")
            a, b = every_lane(waves.registers[first]), every_lane(waves.registers[second])
            waves.set_vector(first, np.where(odd, b[..., partner], a))
            waves.set_vector(second, np.where(odd, b, a[..., partner]))

        return Instruction(execute)

    return decode


def _pulled(waves: Waves, value: Array, lanes: Array) -> Array:
    """A disabled lane passes on zero."""
    return _from_lanes(value if waves.lanes is None else np.where(waves.lanes, value, np.uint32(0)), lanes)


def _pushed(waves: Waves, value: Array, lanes: Array) -> Array:
    """The highest lane that pushes to a lane wins. A lane that none pushes to gets zero."""
    pushes = lanes[..., None, :] == LANES[..., None]
    if waves.lanes is not None:
        pushes = pushes & waves.lanes[..., None, :]
    highest = 63 - pushes[..., ::-1].argmax(axis=3)
    return np.where(pushes.any(axis=3), _from_lanes(value, highest), np.uint32(0))


def _permute(statement: Statement) -> Instruction:
    move = _pulled if statement.mnemonic == "ds_bpermute_b32" else _pushed
    destination, *sources = statement.operands(3)
    write, (address, value) = writer(destination, "u32"), (reader(source, "u32") for source in sources)
    offset = statement.number("offset")

    def execute(waves: Waves) -> None:
        write(waves, move(waves, value(waves), address(waves) + offset >> 2 & 63))

    return Instruction(
        execute, touches=sources[0].mask | sources[1].mask, queue="lds", loads=destination.mask
    )


def _swizzle(statement: Statement) -> Instruction:
    destination, source = statement.operands(2)
    write, read = writer(destination, "u32"), reader(source, "u32")
    lanes = _swizzled_lanes(statement.modifiers.pop("offset"))
    return Instruction(
        lambda waves: write(waves, _pulled(waves, read(waves), lanes)),
        touches=source.mask,
        queue="lds",
        loads=destination.mask,
    )


def _swizzled_lanes(pattern: str) -> Array:
    match re.findall(r"\w+", pattern):
        case ["swizzle", "SWAP", size]:
            return LANES ^ int(size)
        case ["swizzle", "REVERSE", size]:
            return LANES ^ int(size) - 1
        case ["swizzle", "BROADCAST", size, lane]:
            return LANES // int(size) * int(size) + int(lane)
        case ["swizzle", "QUAD_PERM", *order]:
            return LANES & 60 | np.array(order).astype(np.uint32)[LANES & 3]
        case ["swizzle", "BITMASK_PERM", rules]:  # for each bit, highest first: 0, 1, preserve or invert
            keep, flip = (
                int("".join(str(int(rule in which)) for rule in rules), 2) for which in ("pi", "1i")
            )
            return LANES & (32 | keep) ^ flip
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
}
