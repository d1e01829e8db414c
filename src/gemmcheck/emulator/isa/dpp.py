"""Data-parallel primitives: the first source comes from another lane of the wave."""

from collections.abc import Callable

import numpy as np

from gemmcheck.emulator.arrays import Array, every_lane
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Execute, Statement
from gemmcheck.emulator.operands import Operand, Reader, to_bits
from gemmcheck.emulator.waves import Waves

_LANE = np.arange(64)
_ROW, _IN_ROW = _LANE & 48, _LANE & 15
_NONE = -1

# The lane that each lane reads, given the control's argument.
_CONTROLS: dict[str, Callable[[list[int]], Array]] = {
    "quad_perm": lambda order: _LANE & 60 | np.array(order)[_LANE & 3],
    "row_shl": lambda by: np.where(_IN_ROW + by[0] < 16, _LANE + by[0], _NONE),
    "row_shr": lambda by: np.where(by[0] <= _IN_ROW, _LANE - by[0], _NONE),
    "row_ror": lambda by: _ROW | _IN_ROW - by[0] & 15,
    "wave_shl": lambda _: np.where(_LANE < 63, _LANE + 1, _NONE),  # these four always move by one
    "wave_shr": lambda _: np.where(_LANE > 0, _LANE - 1, _NONE),
    "wave_rol": lambda _: _LANE + 1 & 63,
    "wave_ror": lambda _: _LANE - 1 & 63,
    "row_mirror": lambda _: _LANE ^ 15,
    "row_half_mirror": lambda _: _LANE ^ 7,
    "row_newbcast": lambda lane: _ROW | lane[0],
    "row_bcast": lambda lane: {15: _ROW - 1, 31: np.where(_LANE >= 32, 31, _NONE)}[lane[0]],
}


def bind(
    statement: Statement, function: Callable[..., Array], readers: list[Reader], result: Operand, kind: str
) -> Execute:
    controls = [name for name in _CONTROLS if name in statement.modifiers]
    if len(controls) != 1 or kind == "mask":
        raise Unsupported("this form of DPP")
    sources = _CONTROLS[controls[0]](statement.numbers(controls[0], []))
    rows, banks = statement.number("row_mask", 15), statement.number("bank_mask", 15)
    enabled = (rows >> (_LANE >> 4) & banks >> (_LANE >> 2 & 3) & 1).astype(bool)
    zero_fills = statement.flag("bound_ctrl")
    register, convert = result.span(1).start, to_bits(kind)

    def execute(waves: Waves) -> None:
        first, *rest = (read(waves) for read in readers)
        valid = sources != _NONE
        if waves.lanes is not None:
            valid = valid & every_lane(waves.lanes)[..., sources]
        moved = np.where(valid, every_lane(first)[..., sources], first.dtype.type(0))
        value = convert(waves, function(moved, *rest))
        waves.set_vector(register, np.where(enabled & (valid | zero_fills), value, waves.registers[register]))

    return execute
