"""Data-parallel primitives: the first source comes from another lane of the wave."""

from collections.abc import Callable

import numpy as np

from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Statement
from gemmcheck.emulator.kinds import to_bits
from gemmcheck.emulator.operands import Operand
from gemmcheck.emulator.waves import Wave
from gemmcheck.native import ops
from gemmcheck.native.values import Value

_LANE = np.arange(64)
_ROW, _IN_ROW = _LANE & 48, _LANE & 15
_NONE = -1

# The lane that each lane reads, given the control's argument.
_CONTROLS: dict[str, Callable[[list[int]], np.typing.NDArray[np.int64]]] = {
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
_OF_CDNA5 = {name: each for name, each in _CONTROLS.items() if "wave" not in name and "bcast" not in name} | {
    "row_share": _CONTROLS["row_newbcast"],
    "row_xmask": lambda mask: _LANE ^ mask[0],
}


def execute(
    statement: Statement,
    wave: Wave,
    function: Callable[..., Value],
    values: list[Value],
    result: Operand,
    kind: str,
) -> None:
    known = _OF_CDNA5 if statement.architecture.is_cdna5 else _CONTROLS
    controls = [name for name in known if name in statement.modifiers]
    if len(controls) != 1 or kind == "mask" or result.half is not None:
        raise Unsupported("this form of DPP")
    sources = known[controls[0]](statement.numbers(controls[0], []))[: wave.size]
    rows, banks = statement.number("row_mask", 15), statement.number("bank_mask", 15)
    enabled = (rows >> (_LANE >> 4) & banks >> (_LANE >> 2 & 3) & 1).astype(bool)[: wave.size]
    valid = wave.enabled[sources] & (sources != _NONE)
    value = to_bits(wave, function(ops.where(valid, values[0][sources], 0), *values[1:]), kind)
    is_written = (valid | statement.flag("bound_ctrl")) & enabled
    wave.set_words(result, [ops.where(is_written, value, wave.words(result, 1)[0])])
