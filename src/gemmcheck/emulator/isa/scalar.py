"""The scalar unit's arithmetic."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gemmcheck.emulator import floats
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Statement, needing
from gemmcheck.emulator.isa import bits, float_table
from gemmcheck.emulator.kinds import read, write
from gemmcheck.emulator.waves import Wave
from gemmcheck.native import ops
from gemmcheck.native.values import Value

ScalarFunction = Callable[..., Value]


@dataclass(frozen=True)
class _ScalarOperation:
    """`signature` gives the types of the result and the sources; "scc" as either stands for that bit."""

    signature: str
    function: ScalarFunction
    scc: ScalarFunction | None = None  # of the result and the sources


def _nonzero(result: Value, *_sources: Value) -> Value:
    return result != 0


def _overflows(operation: ScalarFunction) -> ScalarFunction:
    """Whether the operation gives something else in 64 bits."""
    return lambda result, a, *rest: operation(a.astype(np.int64), *rest) != result


def _select(a: Value, b: Value, scc: Value) -> Value:
    return ops.where(scc, a, b)


def _shift_and_add(count: int) -> ScalarFunction:
    return lambda a, b: (a << count) + b


_LOGIC: dict[str, ScalarFunction] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
}
_CARRYING: dict[str, tuple[str, ScalarFunction]] = {
    "s_add_u32": ("u32 u32 u32", operator.add),
    "s_sub_u32": ("u32 u32 u32", operator.sub),
    "s_add_i32": ("i32 i32 i32", operator.add),
    "s_sub_i32": ("i32 i32 i32", operator.sub),
    "s_addc_u32": ("u32 u32 u32 scc", lambda a, b, carry: a + b + carry),
    "s_subb_u32": ("u32 u32 u32 scc", lambda a, b, borrow: a - b - borrow),
    **{f"s_lshl{count}_add_u32": ("u32 u32 u32", _shift_and_add(count)) for count in (1, 2, 3, 4)},
}
_COMPARISONS = {**bits.COMPARISONS, "lg": operator.ne}

_TABLE = {
    **{
        name: _ScalarOperation(types, function, _overflows(function))
        for name, (types, function) in _CARRYING.items()
    },
    "s_mul_i32": _ScalarOperation("u32 u32 u32", operator.mul),
    "s_mul_hi_u32": _ScalarOperation("u32 u32 u32", bits.multiply_high),
    "s_mul_hi_i32": _ScalarOperation("i32 i32 i32", bits.multiply_high),
    "s_abs_i32": _ScalarOperation("i32 i32", ops.absolute, _nonzero),
    "s_flbit_i32": _ScalarOperation("i32 i32", bits.leading_signs),
    "s_sext_i32_i8": _ScalarOperation("i32 u32", lambda a: a.astype(np.int8)),
    "s_sext_i32_i16": _ScalarOperation("i32 u32", lambda a: a.astype(np.int16)),
    "s_bfm_b32": _ScalarOperation(
        "u32 u32 u32", lambda width, offset: (1 << (width & 31)) - 1 << (offset & 31)
    ),
    "s_pack_ll_b32_b16": _ScalarOperation("u32 u32 u32", lambda a, b: a & 0xFFFF | b << 16),
    "s_pack_lh_b32_b16": _ScalarOperation("u32 u32 u32", lambda a, b: a & 0xFFFF | b & 0xFFFF0000),
    "s_pack_hh_b32_b16": _ScalarOperation("u32 u32 u32", lambda a, b: a >> 16 | b & 0xFFFF0000),
    "s_cmp_eq_u64": _ScalarOperation("scc u64 u64", operator.eq),
    "s_cmp_lg_u64": _ScalarOperation("scc u64 u64", operator.ne),
}
for _type in ("u32", "i32"):
    _TABLE[f"s_min_{_type}"] = _ScalarOperation(
        f"{_type} {_type} {_type}", ops.minimum, lambda _, a, b: a < b
    )
    _TABLE[f"s_max_{_type}"] = _ScalarOperation(
        f"{_type} {_type} {_type}", ops.maximum, lambda _, a, b: a >= b
    )
    for _name, _function in _COMPARISONS.items():
        _TABLE[f"s_cmp_{_name}_{_type}"] = _ScalarOperation(f"scc {_type} {_type}", _function)
for _size in (32, 64):
    _u, _i = f"u{_size}", f"i{_size}"
    _TABLE |= {
        **{
            f"s_{name}_b{_size}": _ScalarOperation(f"{_u} {_u} {_u}", logic, _nonzero)
            for name, logic in _LOGIC.items()
        },
        f"s_mov_b{_size}": _ScalarOperation(f"{_u} {_u}", lambda a: a),
        f"s_not_b{_size}": _ScalarOperation(f"{_u} {_u}", operator.invert, _nonzero),
        f"s_brev_b{_size}": _ScalarOperation(f"{_u} {_u}", ops.reverse_bits),
        f"s_cselect_b{_size}": _ScalarOperation(f"{_u} {_u} {_u} scc", _select),
        f"s_lshl_b{_size}": _ScalarOperation(f"{_u} {_u} u32", bits.shift_left, _nonzero),
        f"s_lshr_b{_size}": _ScalarOperation(f"{_u} {_u} u32", bits.shift_right, _nonzero),
        f"s_ashr_i{_size}": _ScalarOperation(f"{_i} {_i} u32", bits.shift_right, _nonzero),
        f"s_bitcmp0_b{_size}": _ScalarOperation(
            f"scc {_u} u32", lambda a, bit: bits.shift_right(a, bit) & 1 == 0
        ),
        f"s_bitcmp1_b{_size}": _ScalarOperation(
            f"scc {_u} u32", lambda a, bit: bits.shift_right(a, bit) & 1 == 1
        ),
        f"s_bcnt1_i32_b{_size}": _ScalarOperation(f"u32 {_u}", ops.count_ones, _nonzero),
        f"s_ff1_i32_b{_size}": _ScalarOperation(f"i32 {_u}", bits.lowest_one),
        f"s_flbit_i32_b{_size}": _ScalarOperation(f"i32 {_u}", bits.leading_zeros),
    }
    for _type in (_u, _i):
        _TABLE[f"s_bfe_{_type}"] = _ScalarOperation(
            f"{_type} {_type} u32", lambda a, place: bits.field(a, place, place >> 16 & 0x7F), _nonzero
        )

# These use their destination as their first source too.
_IN_PLACE = {
    "s_addk_i32": _TABLE["s_add_i32"],
    "s_mulk_i32": _TABLE["s_mul_i32"],
    "s_bitset0_b32": _ScalarOperation("u32 u32 u32", lambda a, bit: a & ~(1 << (bit & 31))),
    "s_bitset1_b32": _ScalarOperation("u32 u32 u32", lambda a, bit: a | 1 << (bit & 31)),
    "s_fmac_f32": _ScalarOperation("f32 f32 f32 f32", lambda c, a, b: ops.fma(a, b, c)),
}
for _size in (32, 64):
    _IN_PLACE[f"s_cmov_b{_size}"] = _ScalarOperation(
        f"u{_size} u{_size} u{_size} scc", lambda old, new, scc: _select(new, old, scc)
    )
# These end in a 16-bit constant, which the name's type extends.
_SHORT = {
    "s_movk_i32": _TABLE["s_mov_b32"],
    "s_addk_i32": _IN_PLACE["s_addk_i32"],
    "s_mulk_i32": _IN_PLACE["s_mulk_i32"],
    **{
        name.replace("cmp", "cmpk"): each
        for name, each in _TABLE.items()
        if name[:6] == "s_cmp_" and "32" in name
    },
}


def _as_on_the_vector_unit(name: str) -> _ScalarOperation:
    signature, function = (float_table.TABLE | float_table.CDNA3 | float_table.CDNA4 | float_table.CDNA5)[
        name
    ]
    return _ScalarOperation(signature.replace("< ", "").replace("mask", "scc"), function)


_FLOAT_NAMES = re.compile(
    r"v_((add|sub|mul|min|max|minimum|maximum|ceil|floor|trunc|rndne|cmp_(?!class)[a-z]+)_f(16|32)"
    r"|fma(ak|mk)_f32|cvt_(f32_[iu]32|[iu]32_f32|f32_f16|f16_f32))"
)
_CDNA5 = {
    "s_add_nc_u64": _ScalarOperation("u64 u64 u64", operator.add),
    "s_sub_nc_u64": _ScalarOperation("u64 u64 u64", operator.sub),
    "s_mul_u64": _ScalarOperation("u64 u64 u64", operator.mul),
    "s_pack_hl_b32_b16": _ScalarOperation("u32 u32 u32", lambda a, b: a >> 16 | b << 16),
    "s_cvt_hi_f32_f16": _ScalarOperation("f32 u32", lambda a: floats.from_f16(a >> 16)),
    **{
        "s" + name[1:].replace("min_", "min_num_").replace("max_", "max_num_"): _as_on_the_vector_unit(name)
        for name in filter(_FLOAT_NAMES.fullmatch, float_table.TABLE | float_table.CDNA3 | float_table.CDNA5)
    },
    **{
        f"v_s_{name}_{kind}": _as_on_the_vector_unit(f"v_{name}_{kind}")
        for name in ("rcp", "rsq", "sqrt", "exp", "log")
        for kind in ("f16", "f32")
    },
}
_CDNA5["s_fmac_f32"] = _IN_PLACE["s_fmac_f32"]
_OPERATIONS = _TABLE | _IN_PLACE | _SHORT | _CDNA5


def _arithmetic(statement: Statement, wave: Wave) -> None:
    mnemonic = statement.mnemonic
    operation = _OPERATIONS[mnemonic]
    result_type, *source_types = types = operation.signature.split()
    operands = statement.operands(len(types) - types.count("scc") - (mnemonic in _IN_PLACE))
    if any(operand.is_vector for operand in operands):
        raise Unsupported("a vector register in a scalar instruction")
    given = iter(operands if result_type == "scc" or mnemonic in _IN_PLACE else operands[1:])
    values = [wave.scc if kind == "scc" else read(wave, next(given), kind, 1) for kind in source_types]
    if mnemonic in _SHORT:
        if not isinstance(operands[-1].constant, int):
            raise Unsupported(f"{operands[-1].text} where a constant is due")
        values[-1] = (
            values[-1].astype(np.int16 if mnemonic.endswith("i32") else np.uint16).astype(values[-1].dtype)
        )
    result = operation.function(*values)
    if result_type == "scc":
        wave.scc = result
        return
    write(wave, operands[0], result_type, result)
    if operation.scc:
        wave.scc = operation.scc(result, *values)


def _save_exec(logic: ScalarFunction) -> Decoder:
    def decode(statement: Statement, wave: Wave) -> None:
        destination, source = statement.operands(2)
        if not statement.mnemonic.endswith(str(wave.size)):
            raise Unsupported(f"a wave has {wave.size} lanes")
        after = logic(read(wave, source, wave.mask_kind, 1), wave.exec)
        write(wave, destination, wave.mask_kind, wave.exec)
        write(wave, wave.exec_register, wave.mask_kind, after)
        wave.scc = after != 0

    return decode


DECODERS: dict[str, Decoder] = {
    **dict.fromkeys(_OPERATIONS, _arithmetic),
    **{f"s_{name}_saveexec_b64": _save_exec(logic) for name, logic in _LOGIC.items()},
    **needing("cdna5", dict.fromkeys(_CDNA5, _arithmetic)),
    **needing("cdna5", {f"s_{name}_saveexec_b32": _save_exec(logic) for name, logic in _LOGIC.items()}),
}
