"""Branches, barriers, divergent waves and the step limit."""

import pytest
from isa_values import decode, encode
from tiny_kernels import run

from gemmcheck.emulator.faults import Aborted
from gemmcheck.emulator.isa import control

# Whether it is taken, given the value that SCC, VCC and EXEC were all set from.
BRANCHES = {
    "s_branch": lambda value: True,
    **dict.fromkeys(("s_cbranch_scc0", "s_cbranch_vccz", "s_cbranch_execz"), lambda value: value == 0),
    **dict.fromkeys(("s_cbranch_scc1", "s_cbranch_vccnz", "s_cbranch_execnz"), lambda value: value != 0),
}
SETTING = {"scc": "s_cmp_lg_u64 s[4:5], 0", "vcc": "s_mov_b64 vcc, s[4:5]", "exe": "s_mov_b64 exec, s[4:5]"}
WITHOUT_EFFECT = {
    "s_nop 7": "gfx942",
    "s_setprio 1": "gfx942",
    "s_sleep 2": "gfx942",
    "s_icache_inv": "gfx942",
    "s_waitcnt vmcnt(1) expcnt(0) lgkmcnt(2)": "gfx942",
    "buffer_wbl2 sc1": "gfx942",
    "buffer_inv sc1": "gfx942",
    "buffer_invl2": "gfx90a",
    "buffer_wbinvl1_vol": "gfx90a",
    **dict.fromkeys(
        (
            *(
                "v_nop",
                "s_clause 0x1",
                "s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT)",
                "s_setprio_inc_wg 1",
            ),
            *("global_inv scope:SCOPE_SE", "global_wb", "global_wbinv", "global_prefetch_b8 v0, s[8:9]"),
            *("s_wait_alu depctr_va_vdst(0)", "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)", "s_set_vgpr_msb 0"),
            *(f"s_wait_{name}cnt 0x1" for name in ("load", "store", "ds", "km", "async", "tensor", "x")),
            *(
                "s_wait_loadcnt_dscnt 0x102",
                "s_wait_storecnt_dscnt 0x0",
                "s_barrier_signal -1; s_barrier_wait -1",
            ),
        ),
        "gfx1250",
    ),
}


def test_every_control_instruction_has_a_case():
    tested = {*BRANCHES, *(code.split()[0] for code in WITHOUT_EFFECT), "s_barrier", "s_endpgm", "s_trap"}
    tested.add("s_setreg_imm32_b32")  # with the conversions that it affects
    assert tested | {"s_barrier_wait"} == set(control.DECODERS)


@pytest.mark.parametrize("mnemonic", BRANCHES)
def test_each_wave_branches_by_itself(mnemonic):
    values, setting = [0, 1, 1 << 63, 0], SETTING.get(mnemonic.removeprefix("s_cbranch_")[:3], "")
    code = f"s_mov_b32 s6, 1; {setting}; {mnemonic} .LBB0_1; s_mov_b32 s6, 0; .LBB0_1:"
    seen = run(code, {"s[4:5]": values}, ["s6"], groups=2, threads=128)["s6"]
    assert seen == [BRANCHES[mnemonic](value) for value in values]


@pytest.mark.parametrize("code", WITHOUT_EFFECT)
def test_timing_and_cache_instructions_change_no_register(code):
    outcome = run(code, {"v1": 5, "s4": 6}, ["v1", "s4"], on=WITHOUT_EFFECT[code])
    assert (outcome["v1"], outcome["s4"]) == ([5] * 64, [6, 6] if WITHOUT_EFFECT[code] == "gfx1250" else [6])


def test_lanes_leave_a_loop_one_by_one():
    code = """v_mov_b32 v2, 0; .LBB0_1:; v_cmp_lt_u32 vcc, 0, v1; s_and_b64 exec, exec, vcc
        v_add_u32 v2, v2, v1; v_add_u32 v1, -1, v1; s_cbranch_execnz .LBB0_1"""
    counts = [thread * 7 % (5 + 10 * (thread // 64)) for thread in range(256)]
    assert run(code, {"v1": counts}, ["v2"], groups=2, threads=128)["v2"] == [
        n * (n + 1) // 2 for n in counts
    ]


def test_a_wave_that_is_elsewhere_keeps_all_its_state():
    code = """s_cmp_eq_u32 s4, 0; s_cbranch_scc1 .LBB0_1
        s_cmp_eq_u32 s4, 1; s_mov_b64 s[6:7], 9; v_writelane_b32 v1, 9, 0
        v_mfma_f32_4x4x1_16b_f32 v[8:11], v2, v2, v[8:11]
        .LBB0_1:; s_cselect_b32 s5, 1, 0"""
    inputs = {"s4": [0, 1, 2], "s[6:7]": 3, "v1": 3, "v2": encode("f32", 3), "v[8:11]": 0}
    outcome = run(code, inputs, ["s5", "s[6:7]", "v1", "v8"], threads=192)
    assert outcome["s5"] == [1, 1, 0]
    assert outcome["s[6:7]"] == outcome["v1"][::64] == [3, 9, 9]
    assert [decode("f32", bits) for bits in outcome["v8"][::64]] == [0, 9, 9]


def test_a_barrier_holds_a_wave_until_the_others_reach_any_barrier():
    """The reader comes first in the program, so it would run first."""
    code = """v_mov_b32 v1, 0; v_mov_b32 v2, s2; s_cmp_eq_u32 s4, 1; s_cbranch_scc1 .LBB0_1
        s_barrier; ds_read_b32 v2, v1; s_branch .LBB0_2
        .LBB0_1:; ds_write_b32 v1, v2; s_waitcnt lgkmcnt(0); s_barrier
        .LBB0_2:"""
    seen = run(code, {"s4": [0, 1, 1, 0, 0, 1]}, ["v2"], groups=3, threads=128, lds=4)["v2"]
    assert seen == [0] * 128 + [1] * 128 + [2] * 128


def test_a_wave_that_has_ended_stores_nothing_and_holds_no_barrier():
    code = "s_cmp_eq_u32 s4, 0; s_cbranch_scc1 .LBB0_1; s_endpgm; .LBB0_1:; s_barrier"
    assert run(code, {"s4": [0, 1], "s5": 7}, ["s5"], threads=128)["s5"] == [7, 0]


def test_a_trap_aborts_only_if_a_wave_reaches_it():
    code = "s_cmp_eq_u32 s4, 0; s_cbranch_scc1 .LBB0_1; s_trap 2; .LBB0_1:"
    assert run(code, {"s4": [0, 0]}, threads=128).faults == []
    with pytest.raises(Aborted, match="s_trap 2") as caught:
        run(code, {"s4": [0, 1]}, threads=128)
    assert caught.value.symptom == "trap"


def test_a_loop_may_run_as_many_rounds_as_the_step_limit_and_no_more():
    code = ".LBB0_1:; s_add_i32 s4, s4, -1; s_cmp_lg_u32 s4, 0; s_cbranch_scc1 .LBB0_1"
    assert run(code, {"s4": [1, 100]}, ["s4"], threads=128)["s4"] == [0, 0]
    with pytest.raises(Aborted, match="step limit of 100") as caught:
        run(code, {"s4": [1, 101]}, threads=128)
    assert caught.value.symptom == "endless"
