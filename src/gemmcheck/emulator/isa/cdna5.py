"""What CDNA5 calls the instructions of the earlier generations. The tables use the earlier names."""

import re

_GONE = re.compile(
    r"s_(waitcnt|barrier|cmpk_.*|.*_saveexec_b64)|v_(accvgpr|dot2|pk_mov|permlane32|mad_legacy|subrev_u16|cvt_scalef32_pk_).*"
    r"|buffer_(inv|wbl2)|ds_read_b64_tr.*|global_load_lds.*"
    r"|.*_(load|read)_.*d16.*"  # it has these, but the other half of their register is not established
)
_WORDS = {"dword": 32, **{f"dwordx{count}": 32 * count for count in (2, 3, 4, 8, 16)}}
_SIZES = {
    **{old: f"b{bits}" for old, bits in _WORDS.items()},
    "ubyte": "u8",
    "sbyte": "i8",
    "ushort": "u16",
    "sshort": "i16",
    "byte": "b8",
    "short": "b16",
    "short_d16_hi": "d16_hi_b16",
}
_ATOMICS = {
    **{name: f"{name}_u" for name in ("add", "sub")},
    **{name: f"{name}_b" for name in ("and", "or", "xor", "swap", "cmpswap")},
    "smin": "min_i",
    "smax": "max_i",
    "umin": "min_u",
    "umax": "max_u",
}
# Each applies to the result of those before it.
_CHANGES = {
    r"^s_(add|sub|addk)_([ui]32)$": r"s_\1_co_\2",
    r"^s_(add|sub)[cb]_u32$": r"s_\1_co_ci_u32",
    r"^s_(and|or)n2_": r"s_\1_not1_",
    r"^s_ff1_": "s_ctz_",
    r"^s_flbit_i32$": "s_cls_i32",
    r"^s_flbit_i32_b": "s_clz_i32_u",
    r"^v_(add|sub|subrev)_(u16|u32)$": r"v_\1_nc_\2",
    r"^v_(add|sub)[cb](rev|)_co_": r"v_\1\2_co_ci_",
    r"^v_mad_([ui]64)": r"v_mad_co_\1",
    r"^v_(pk_|)(min3?|max3?|med3)_f": r"v_\1\2_num_f",
    r"^v_ffbh_u32": "v_clz_i32_u32",
    r"^v_ffbh_i32": "v_cls_i32",
    r"^v_ffbl_b32": "v_ctz_i32_b32",
    r"^v_cvt_pkrtz": "v_cvt_pk_rtz",
    r"^ds_read": "ds_load",
    r"^ds_write": "ds_store",
    r"^(ds_[a-z]+)2st64": r"\1_2addr_stride64",
    r"^(ds_[a-z]+)2_": r"\1_2addr_",
}


def name_of(earlier: str) -> str | None:
    """None if CDNA5 has nothing that does the same."""
    if _GONE.fullmatch(earlier):
        return None
    if (match := re.fullmatch(r"([a-z]+_(?:load|store))_(\w+)", earlier)) and match[2] in _SIZES:
        return f"{match[1]}_{_SIZES[match[2]]}"
    if match := re.fullmatch(r"(\w+_atomic)_([a-z]+)(_x2)?", earlier):
        return f"{match[1]}_{_ATOMICS[match[2]]}{64 if match[3] else 32}"
    name = earlier
    for pattern, replacement in _CHANGES.items():
        name = re.sub(pattern, replacement, name)
    return name
