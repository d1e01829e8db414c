"""Atomics against plain integers, and waves that wait for one another."""

import itertools
import operator

import numpy as np
import pytest
from isa_values import decode, encode, rounded, signed
from tiny_kernels import DATA, run

from gemmcheck.emulator.faults import Aborted
from gemmcheck.emulator.isa import atomics

BUFFER = f"s_mov_b64 s[8:9], {DATA}; s_mov_b32 s11, 0x27000"  # s10 is the record count
SPACES = ("buffer", "global")
FLOATS = [f"{space}_atomic_{name}" for space in SPACES for name in ("add_f32", "pk_add_f16", "pk_add_bf16")]
# What is left in memory, given the old value, the data, the value to compare with and the width.
RESULTS = {
    **{name: lambda a, b, *_, name=name: getattr(operator, name)(a, b) for name in ("add", "sub", "xor")},
    "and": lambda a, b, *_: a & b,
    "or": lambda a, b, *_: a | b,
    "umin": lambda a, b, *_: min(a, b),
    "umax": lambda a, b, *_: max(a, b),
    "smin": lambda a, b, _, bits: min(signed(a, bits), signed(b, bits)),
    "smax": lambda a, b, _, bits: max(signed(a, bits), signed(b, bits)),
    "swap": lambda a, b, *_: b,
    "cmpswap": lambda a, b, expected, _: b if a == expected else a,
}
INTEGERS = {
    f"{space}_atomic_{name}{suffix}": (name, bits)
    for space in SPACES
    for name in RESULTS
    for suffix, bits in (("", 32), ("_x2", 64))
}


def registers(bits):
    return "v4" if bits == 32 else f"v[4:{3 + bits // 32}]"


def access(mnemonic, data, result=None):
    """At byte v1 + 16."""
    if mnemonic.startswith("buffer"):
        return f"{BUFFER}; {mnemonic} {data}, v1, s[8:11], 0 offen offset:16{' sc0' if result else ''}"
    operands = f"v1, {data}, {DATA} offset:16"
    return f"{mnemonic} {result}, {operands} sc0" if result else f"{mnemonic} {operands}"


def test_every_atomic_has_a_case():
    assert {*FLOATS, *INTEGERS} == set(atomics.DECODERS)


@pytest.mark.parametrize("mnemonic", FLOATS)
def test_an_atomic_rounds_after_each_lane_that_shares_its_address(mnemonic):
    kind = mnemonic.rpartition("_")[2]
    starts, step = {"f32": [2**24 - 100], "f16": [2000, -7], "bf16": [-7, 200]}[kind], 3
    data = np.zeros(8, np.uint32)
    data[4] = sum(encode(kind, start) << 16 * half for half, start in enumerate(starts))
    inputs = {"v1": 0, "v4": encode(kind, step) * (1 if kind == "f32" else 0x10001), "s10": 32}
    assert run(access(mnemonic, "v4"), inputs, on="gfx950", groups=2, data=data).faults == []
    for half, total in enumerate(starts):
        for _ in range(128):
            total = rounded(kind, total + step)
        assert decode(kind, int(data[4]) >> 16 * half) == total
    assert np.count_nonzero(data) == 1


@pytest.mark.parametrize("mnemonic", INTEGERS)
def test_an_integer_atomic_leaves_its_result_and_returns_the_old_value(mnemonic):
    name, bits = INTEGERS[mnemonic]
    edges = (0, 0xFFFF_FFF3, 2 ** (bits - 1), 2**bits - 1)
    cases = list(itertools.product(edges, repeat=3))  # one for each lane
    data = np.array([0] * (128 // bits) + [old for old, _, _ in cases], f"u{bits // 8}")
    operand, result = registers(bits * (2 if name == "cmpswap" else 1)), registers(bits)
    inputs = {
        "v1": [lane * bits // 8 for lane in range(64)],
        operand: [value | expected << bits for _, value, expected in cases],
        "s10": data.nbytes,
    }
    found = run(access(mnemonic, operand, result), inputs, [result], data=data)[result]
    assert found == [old for old, _, _ in cases]
    assert data[-64:].tolist() == [RESULTS[name](*case, bits) % 2**bits for case in cases]


def test_enabled_lanes_that_share_a_counter_each_draw_another_number():
    data = np.zeros(5, np.uint32)
    code = f"s_mov_b64 exec, 7; {access('global_atomic_add', 'v4', 'v5')}"
    found = run(code, {"v1": 0, "v4": 1, "v5": 99}, ["v5"], groups=2, data=data)["v5"]
    assert (sorted(found), data[4]) == ([*range(6), *[99] * 122], 6)


def wait_for(value):
    return f""".LBB0_1:; global_load_dword v5, v1, {DATA} sc1; s_waitcnt vmcnt(0)
        v_cmp_ne_u32_e32 vcc, {value}, v5; s_cbranch_vccnz .LBB0_1"""


def all_meet(groups, threads):
    """Each wave adds one to a counter, and waits until all have."""
    data = np.zeros(1, np.uint32)
    code = f"s_mov_b64 exec, 1; global_atomic_add v1, v4, {DATA}; {wait_for(groups * threads // 64)}"
    assert run(code, {"v1": 0, "v4": 1}, groups=groups, threads=threads, data=data).faults == []
    return data[0]


def test_a_wave_may_wait_for_a_workgroup_that_is_not_in_its_batch():
    assert all_meet(100, 1024) == 1600


def test_waiting_for_more_workgroups_than_fit_the_gpu_is_a_deadlock():
    with pytest.raises(Aborted, match="that the workgroups that fit the GPU at once never write"):
        all_meet(700, 1024)


def test_waiting_for_what_nothing_writes_is_a_deadlock():
    with pytest.raises(Aborted, match=r"deadlock: `global_load_dword v5.* that nothing writes"):
        run(wait_for(1), {"v1": 0}, groups=3, data=np.zeros(1, np.uint32))


def test_a_poll_that_overwrites_its_own_address_still_puts_the_stores_in_order():
    """Each workgroup waits until the flag holds its number, stores that number, and passes the turn on."""
    data = np.zeros(4, np.uint32)
    code = f"""s_mov_b64 exec, 1; v_mov_b32_e32 v1, 0; v_mov_b32_e32 v4, s2
        .LBB0_1:; v_mov_b32_e32 v5, 8; global_load_dword v5, v5, {DATA} sc1; s_waitcnt vmcnt(0)
        v_cmp_ne_u32_e32 vcc, v4, v5; s_cbranch_vccnz .LBB0_1
        global_store_dword v1, v4, {DATA} offset:12; v_add_u32_e32 v6, 1, v4; s_waitcnt vmcnt(0)
        global_store_dword v1, v6, {DATA} offset:8"""
    assert (run(code, groups=3, data=data).faults, data.tolist()) == ([], [0, 0, 3, 2])
