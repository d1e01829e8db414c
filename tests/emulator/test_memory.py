"""Loads and stores in every address space, against plain byte strings."""

import random

import numpy as np
import pytest
from isa_values import signed
from tiny_kernels import DATA, run

from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.isa import global_memory, lds

SIZE = 4096
BYTES = random.Random(0).randbytes(SIZE)
NOISE = [random.Random(lane).getrandbits(128) for lane in range(64)]
SOME = 0xFFFF_0FFF_FFFF_FFF6
BUFFER = f"s_mov_b64 s[8:9], {DATA}; s_mov_b32 s11, 0x27000"  # s10 is the record count
FILL_LDS = f"""v_lshlrev_b32 v20, 4, v0; global_load_dwordx4 v[24:27], v20, {DATA}; s_waitcnt vmcnt(0)
    ds_write_b128 v20, v[24:27]; s_waitcnt lgkmcnt(0); s_barrier"""
DUMP_LDS = f"""s_mov_b64 exec, -1; s_waitcnt vmcnt(0) lgkmcnt(0); s_barrier; ds_read_b128 v[24:27], v20
    s_waitcnt lgkmcnt(0); global_store_dwordx4 v20, v[24:27], {DATA}"""

WORDS = {"dword": 4, "dwordx2": 8, "dwordx3": 12, "dwordx4": 16}
BITS = {f"b{8 * size}": size for size in WORDS.values()}
SPACES = ("buffer", "global")
# The bytes moved, and the register's value given theirs. With ECC on, a d16 load zeroes the other half.
LOADS = {
    **{f"{space}_load_{name}": (size, int) for name, size in WORDS.items() for space in SPACES},
    **{f"ds_read_{name}": (size, int) for name, size in BITS.items()},
}
for names, load in {
    ("ubyte", "u8"): (1, int),
    ("sbyte", "i8"): (1, lambda value: signed(value, 8) % 2**32),
    ("ushort", "u16"): (2, int),
    ("sshort", "i16"): (2, lambda value: signed(value, 16) % 2**32),
    ("short_d16", "u16_d16"): (2, int),
    ("short_d16_hi", "u16_d16_hi"): (2, lambda value: value << 16),
}.items():
    LOADS |= dict.fromkeys(
        (f"buffer_load_{names[0]}", f"global_load_{names[0]}", f"ds_read_{names[1]}"), load
    )
STORES = {
    **{
        f"{space}_store_{name}": size
        for name, size in (WORDS | {"byte": 1, "short": 2, "short_d16_hi": 2}).items()
        for space in SPACES
    },
    **{
        f"ds_write_{name}": size
        for name, size in (BITS | {"b8": 1, "b16": 2, "b8_d16_hi": 1, "b16_d16_hi": 2}).items()
    },
}
# The size of each of the two parts, and the unit of their offsets.
TWO_ADDRESSES = {
    f"2{form}_b{8 * size}": (size, size * step) for size in (4, 8) for form, step in (("", 1), ("st64", 64))
}
SCALAR_LOADS = {"s_load_dword": 4} | {f"s_load_dwordx{count}": 4 * count for count in (2, 4, 8, 16)}
TO_LDS = {
    f"global_load_lds_dword v1, {DATA} offset:16": 4,
    f"global_load_lds_dwordx4 v1, {DATA} offset:16": 16,
    "buffer_load_dword v1, s[8:11], 0 offen offset:16 lds": 4,
    "buffer_load_dwordx4 v1, s[8:11], 0 offen offset:16 lds": 16,
}


def at(address, size):
    return int.from_bytes(BYTES[address : address + size], "little")


def registers(size, file="v", first=4):
    return f"{file}[{first}:{first + size // 4 - 1}]" if size > 4 else f"{file}{first}"


def access(mnemonic, data):
    """At byte v1 + 16."""
    reads = "load" in mnemonic or "read" in mnemonic
    if mnemonic.startswith("buffer"):
        return f"{mnemonic} {data}, v1, s[8:11], 0 offen offset:16"
    operands = f"{data}, v1" if reads else f"v1, {data}"
    return f"{mnemonic} {operands}{'' if mnemonic.startswith('ds') else f', {DATA}'} offset:16"


def first_wave(code, inputs, outputs=(), *, mask=SOME, in_lds=False):
    """Four waves copy the data to LDS and back if it is wanted there. The first runs `code` in between."""
    data = np.frombuffer(BYTES, np.uint8).copy()
    code = f"{BUFFER}; s_mov_b64 exec, s[12:13]; {code}"
    inputs = {"s10": SIZE, "s[12:13]": [mask, 0, 0, 0]} | {
        name: values if isinstance(values, int) else [*values, *[0] * 192] for name, values in inputs.items()
    }
    code = f"{FILL_LDS}; {code}; {DUMP_LDS}" if in_lds else code
    outcome = run(code, inputs, outputs, on="gfx950", threads=256, data=data, lds=SIZE)
    assert outcome.faults == []
    return [outcome[name][:64] for name in outputs], data.tobytes()


def stored(writes, mask=SOME):
    """The data after these (lane, address, size, value)."""
    data = bytearray(BYTES)
    for lane, address, size, value in writes:
        if mask >> lane & 1:
            data[address : address + size] = (value % 256**size).to_bytes(size, "little")
    return bytes(data)


def scattered(misalignment=0):
    return [lane * 37 % 64 * 32 + misalignment for lane in range(64)]


def test_every_memory_instruction_has_a_case():
    assert {
        *LOADS, *STORES, *SCALAR_LOADS,
        *(code.split()[0] for code in TO_LDS),
        *(f"ds_{verb}{form}" for verb in ("read", "write") for form in TWO_ADDRESSES),
        *(f"scratch_{verb}_{name}" for verb in ("load", "store") for name in WORDS),
        "ds_read_b64_tr_b16",
        "ds_read_b64_tr_b8",
        # In test_gfx1250.py
        "ds_load_tr16_b128", "ds_load_tr8_b64",
        *(f"s_load_{name}" for name in ("u8", "i8", "u16", "i16", "b96")),
        *(f"global_load_async_to_lds_b{bits}" for bits in (8, 32, 64, 128)),
    } == {*global_memory.DECODERS, *lds.DECODERS}  # fmt: skip


@pytest.mark.parametrize("misalignment", [0, 2, 5])
@pytest.mark.parametrize("mnemonic", LOADS)
def test_a_load_fills_the_enabled_lanes(mnemonic, misalignment):
    size, extend = LOADS[mnemonic]
    name, addresses = registers(size), scattered(misalignment)
    [seen], _ = first_wave(
        access(mnemonic, name), {"v1": addresses, name: NOISE}, [name], in_lds="ds_" in mnemonic
    )
    assert seen == [
        extend(at(address + 16, size)) if SOME >> lane & 1 else NOISE[lane] % 256 ** max(size, 4)
        for lane, address in enumerate(addresses)
    ]


@pytest.mark.parametrize("misalignment", [0, 2, 5])
@pytest.mark.parametrize("mnemonic", STORES)
def test_a_store_writes_the_enabled_lanes_bytes_only(mnemonic, misalignment):
    size, shift, addresses = STORES[mnemonic], 16 * mnemonic.endswith("_hi"), scattered(misalignment)
    _, data = first_wave(
        access(mnemonic, registers(size)), {"v1": addresses, "v[4:7]": NOISE}, in_lds="ds_" in mnemonic
    )
    assert data == stored(
        (lane, address + 16, size, NOISE[lane] >> shift) for lane, address in enumerate(addresses)
    )


@pytest.mark.parametrize("form", TWO_ADDRESSES)
def test_two_address_forms_scale_their_offsets(form):
    size, unit = TWO_ADDRESSES[form]
    addresses, both = (
        [lane * 37 % 64 * size * (1 if unit > size else 4) for lane in range(64)],
        registers(2 * size),
    )
    code = f"ds_read{form} {both}, v1 offset0:3 offset1:1"
    [seen], _ = first_wave(code, {"v1": addresses}, [both], mask=2**64 - 1, in_lds=True)
    assert seen == [at(each + 3 * unit, size) | at(each + unit, size) << 8 * size for each in addresses]
    code = f"ds_write{form} v1, {registers(size)}, {registers(size, first=6)} offset1:3"
    _, data = first_wave(code, {"v1": addresses, "v[4:7]": NOISE}, in_lds=True)
    assert data == stored(
        (lane, address + 3 * unit * part, size, NOISE[lane] >> 64 * part)
        for lane, address in enumerate(addresses)
        for part in (0, 1)
    )


def test_a_transposing_read_turns_each_4_by_16_block():
    """Sixteen lanes address four rows of 16 halfwords, and each gets one column."""
    inputs = {"v1": [lane // 4 * 64 + lane % 4 * 8 for lane in range(64)]}
    [seen], _ = first_wave("ds_read_b64_tr_b16 v[4:5], v1", inputs, ["v[4:5]"], mask=2**64 - 1, in_lds=True)
    assert seen == [
        sum(at((lane // 16 * 4 + row) * 64 + lane % 16 * 2, 2) << 16 * row for row in range(4))
        for lane in range(64)
    ]


def test_a_transposing_read_of_bytes_turns_each_8_by_16_block():
    inputs = {"v1": [lane // 2 * 64 + lane % 2 * 8 for lane in range(64)]}
    [seen], _ = first_wave("ds_read_b64_tr_b8 v[4:5], v1", inputs, ["v[4:5]"], mask=2**64 - 1, in_lds=True)
    assert seen == [
        sum(at((lane // 16 * 8 + row) * 64 + lane % 16, 1) << 8 * row for row in range(8))
        for lane in range(64)
    ]


@pytest.mark.parametrize("code", TO_LDS)
def test_a_load_to_lds_writes_at_m0_in_lane_order(code):
    size, addresses = TO_LDS[code], scattered()
    _, data = first_wave(f"s_movk_i32 m0, 0x100; {code}", {"v1": addresses}, in_lds=True)
    assert data == stored(
        (lane, 272 + lane * size, size, at(each + 16, size)) for lane, each in enumerate(addresses)
    )


@pytest.mark.parametrize("code", TO_LDS)
def test_tritons_address_for_no_load_to_lds_writes_nothing(code):
    assert first_wave(f"s_mov_b32 m0, 0x7fffffff; {code}", {"v1": scattered()}, in_lds=True)[1] == BYTES


def test_a_load_to_another_address_past_the_lds_is_a_fault():
    code = f"{BUFFER}; s_mov_b32 m0, 0x7ffffff0; buffer_load_dword v1, s[8:11], 0 offen lds"
    [fault] = run(
        code, {"s10": SIZE, "v1": 0}, (), on="gfx950", data=np.zeros(SIZE, np.uint8), lds=SIZE
    ).faults
    assert "writes LDS byte" in fault.message


def test_an_out_of_range_load_to_lds_writes_zeros():
    code = "s_mov_b32 m0, 0; buffer_load_dword v1, s[8:11], 0 offen lds"
    assert first_wave(code, {"v1": SIZE}, in_lds=True)[1] == stored(
        (lane, 4 * lane, 4, 0) for lane in range(64)
    )


@pytest.mark.parametrize(
    ("size", "vector", "fixed", "scalar", "records", "start", "reached"),
    [
        pytest.param(4, 96, 0, 0, 100, 96, 4, id="the last word"),
        pytest.param(4, 100, 0, 0, 100, 0, 0, id="at the count"),
        pytest.param(4, 96, 0, 0, 98, 0, 0, id="ends past the count"),
        pytest.param(2, 96, 0, 0, 98, 96, 2, id="a halfword fits"),
        pytest.param(2, 96, 0, 0, 97, 0, 0, id="half a halfword"),
        pytest.param(4, 0, 0, 0, 0, 0, 0, id="no records"),
        pytest.param(4, 96, 4, 0, 100, 0, 0, id="the fixed offset counts"),
        pytest.param(4, 88, 4, 4, 100, 96, 4, id="all three offsets add"),
        pytest.param(4, 96, 0, 4, 100, 0, 0, id="the scalar offset counts"),
        pytest.param(4, -4, 12, 0, 100, 8, 4, id="the fixed offset wraps"),
        pytest.param(4, -4, 0, 12, 100, 0, 0, id="the scalar offset does not wrap"),
        pytest.param(4, 12, 0, -4, 100, 0, 0, id="the scalar offset is unsigned"),
        pytest.param(16, 2**31, 0, 0, 2**31 - 2, 0, 0, id="Triton's mask"),
        pytest.param(16, 88, 0, 0, 100, 88, 12, id="word by word"),
        pytest.param(16, 80, 0, 8, 98, 88, 8, id="word by word, with a scalar offset"),
    ],
)
def test_the_buffer_range_check(size, vector, fixed, scalar, records, start, reached):
    inputs = {"v1": vector % 2**32, "s14": scalar % 2**32, "s10": records, "v[4:7]": NOISE}
    load, store = {2: ("ushort", "short"), 4: ("dword", "dword"), 16: ("dwordx4", "dwordx4")}[size]
    name = registers(size)
    rest = f"{name}, v1, s[8:11], s14 offen offset:{fixed}"
    assert first_wave(f"buffer_load_{load} {rest}", inputs, [name], mask=1)[0][0][0] == at(start, reached)
    assert first_wave(f"buffer_store_{store} {rest}", inputs, mask=1)[1] == stored(
        [(0, start, reached, NOISE[0])], 1
    )


@pytest.mark.parametrize(
    "code",
    [
        "buffer_load_dword v4, off, s[8:11], 8 offset:32 sc0 nt",
        "s_bitset1_b32 s9, 30; s_bitset1_b32 s9, 20; buffer_load_dword v4, v1, s[8:11], 0 offen",
        f"v_mov_b32 v1, 64; global_load_dword v4, v1, {DATA} offset:-24",
        f"v_lshl_add_u64 v[2:3], {DATA}, 0, 64; global_load_dword v4, v[2:3], off offset:-24",
        "s_sub_u32 s8, s8, -1; s_subb_u32 s9, s9, 0; v_mov_b32 v1, -1;"
        "global_load_dword v4, v1, s[8:9] offset:40",
    ],
    ids=["no vector offset", "cache swizzle", "negative offset", "64-bit address", "unsigned vector offset"],
)
def test_other_ways_to_address_a_word(code):
    assert first_wave(code, {"v1": 40}, ["v4"], mask=1)[0][0][0] == at(40, 4)


@pytest.mark.parametrize("mnemonic", SCALAR_LOADS)
def test_a_scalar_load_ignores_exec_and_the_low_address_bits(mnemonic):
    size = SCALAR_LOADS[mnemonic]
    name, data = registers(size, "s", 16), np.frombuffer(BYTES, np.uint8).copy()
    code = f"s_mov_b64 exec, 0; {mnemonic} {name}, {DATA}, s4 offset:0xb"
    assert run(code, {"s4": [0, 103]}, [name], threads=128, data=data)[name] == [at(8, size), at(108, size)]


@pytest.mark.parametrize("name", WORDS)
def test_scratch_is_private_to_each_lane(name):
    size = WORDS[name]
    source, result = registers(size), registers(size, first=8)
    code = f"""scratch_store_{name} off, {registers(size, first=12)}, off offset:24; s_mov_b64 exec, s[4:5]
        scratch_store_{name} off, {source}, s6 offset:8; s_mov_b64 exec, -1
        scratch_load_{name} {result}, v1, off offset:-4"""
    inputs = {"v[4:7]": NOISE * 2, "v[12:15]": 0, "s[4:5]": [SOME, 0], "s6": 16, "v1": 28}
    due = [value % 256**size * (SOME >> lane & 1) for lane, value in enumerate(NOISE)] + [0] * 64
    assert run(code, inputs, [result], threads=128, scratch=40)[result] == due


@pytest.mark.parametrize("address", ["v0, off", "off, off offset:2", "off, off offset:256"])
def test_scratch_that_is_not_a_spill_slot_is_refused(address):
    with pytest.raises(Unsupported, match="scratch"):
        run(f"scratch_load_dword v4, {address}", scratch=256)
