"""The state in which a kernel starts, the limits of a launch, and occupancy."""

import itertools
import struct

import numpy as np
import pytest
from tiny_kernels import assembly, run

from gemmcheck.amdgpu.architectures import ARCHITECTURES
from gemmcheck.amdgpu.assembly import KernelText
from gemmcheck.amdgpu.resources import resources
from gemmcheck.emulator.faults import Aborted, Unsupported
from gemmcheck.emulator.launch import Launch
from gemmcheck.emulator.machine import Machine
from gemmcheck.emulator.memory import Stored


def launch(
    code, *, on="gfx942", grid=(1, 1, 1), block=(64, 1, 1), words=1, lds_bytes=0, workgroups=None, **kernel
):
    """The arguments are a pointer to `words` zeros, which are returned, and the numbers 11, 12 and 13."""
    machine, output = Machine(ARCHITECTURES[on], workgroups=workgroups), np.zeros(words, np.uint32)
    address = machine.memory.map(Stored("output", output.view(np.uint8), writable=True))
    text = assembly(code.replace(";", "\n").splitlines(), argument_bytes=20, **kernel)
    machine.launch(Launch(text, "tiny", grid, block, struct.pack("Q3I", address, 11, 12, 13), lds_bytes))
    assert machine.faults == []
    return output.tolist()


POINTER = "s_load_dwordx2 s[20:21], s[0:1], 0x0; s_waitcnt lgkmcnt(0)"
STORE = "v_lshlrev_b32 v1, 2, v1; global_store_dword v1, v2, s[20:21]; s_endpgm"  # v2 to word v1


def test_workgroup_ids_follow_the_user_registers():
    code = f"""{POINTER}; v_mov_b32 v1, s2; v_mad_u32_u24 v1, s3, 2, v1; v_mad_u32_u24 v1, s4, 6, v1
        v_mov_b32 v2, s2; v_lshl_or_b32 v2, s3, 4, v2; v_lshl_or_b32 v2, s4, 8, v2; {STORE}"""
    seen = launch(code, grid=(2, 3, 4), words=24, system_sgpr_workgroup_id_y=1, system_sgpr_workgroup_id_z=1)
    assert seen == [x | y << 4 | z << 8 for z, y, x in itertools.product(range(4), range(3), range(2))]


def test_v0_packs_the_three_thread_ids():
    code = f"""{POINTER}; v_bfe_u32 v1, v0, 0, 10; v_bfe_u32 v3, v0, 10, 10; v_mad_u32_u24 v1, v3, 5, v1
        v_bfe_u32 v3, v0, 20, 10; v_mad_u32_u24 v1, v3, 35, v1; v_mov_b32 v2, v0; {STORE}"""
    seen = launch(code, block=(5, 7, 3), words=105, system_vgpr_workitem_id=2)
    assert seen == [x | y << 10 | z << 20 for z, y, x in itertools.product(range(3), range(7), range(5))]


def test_a_partial_wave_starts_with_its_spare_lanes_disabled():
    assert run("s_mov_b64 s[4:5], exec", outputs=["s[4:5]"], threads=70)["s[4:5]"] == [2**64 - 1, 0b111111]


def test_preloaded_arguments_come_between_the_pointer_and_the_workgroup_id():
    code = f"{POINTER}; v_mov_b32 v1, s4; v_mov_b32 v2, s3; v_lshl_or_b32 v2, s2, 8, v2; {STORE}"
    preload = {"user_sgpr_kernarg_preload_offset": 3, "user_sgpr_kernarg_preload_length": 2}
    assert launch(code, grid=(2, 1, 1), words=2, user_sgpr_count=4, **preload) == [12 << 8 | 13] * 2


@pytest.mark.parametrize(
    ("name", "due"), [("block_count_y", 3), ("group_size_x", 64), ("dynamic_lds_size", 256)]
)
def test_hidden_arguments_describe_the_launch(name, due):
    code = f"s_load_dword s4, s[0:1], 0x18; {POINTER}; v_mov_b32 v1, 0; v_mov_b32 v2, s4; {STORE}"
    assert launch(code, grid=(2, 3, 1), lds_bytes=256, hidden={f"hidden_{name}": (24, 4)}) == [due]


def test_gfx90a_spills_through_the_descriptor_that_it_starts_with():
    code = f"""s_load_dwordx2 s[20:21], s[4:5], 0x0; s_add_u32 s0, s0, s7; s_addc_u32 s1, s1, 0
        s_mov_b32 s9, 0x3c000; buffer_store_dword v0, off, s[0:3], s9 offset:260; s_mov_b32 s8, 0x40000
        buffer_load_dword v2, off, s[0:3], s8 offset:4
        s_waitcnt vmcnt(0) lgkmcnt(0); v_mov_b32 v1, v0; {STORE}"""
    descriptor = {"user_sgpr_private_segment_buffer": 1, "system_sgpr_private_segment_wavefront_offset": 1}
    assert launch(code, on="gfx90a", block=(128, 1, 1), words=128, scratch=4104, **descriptor) == list(
        range(128)
    )


def test_more_workgroups_than_one_batch_all_run_and_chosen_ones_run_alone():
    code = f"{POINTER}; v_mov_b32 v1, s2; v_add_u32 v2, 1, v1; {STORE}"
    assert launch(code, grid=(1500, 1, 1), words=1500) == list(range(1, 1501))
    assert launch(code, grid=(5, 1, 1), words=5, workgroups=[1, -1]) == [0, 2, 0, 0, 5]


@pytest.mark.parametrize(
    ("within", "past", "cause"),
    [
        ({"block": (1024, 1, 1)}, {"block": (41, 25, 1)}, "limit of 1024"),
        ({"grid": (2**26 - 1, 1, 1)}, {"grid": (2**26, 1, 1)}, "threads in one dimension"),
        ({"grid": (1, 65536, 1)}, {"grid": (1, 1, 65537)}, "in y and z"),
        ({"lds": 65532, "lds_bytes": 4}, {"lds": 65532, "lds_bytes": 5}, "65537 bytes of LDS"),
        ({"on": "gfx950", "lds_bytes": 163840}, {"on": "gfx950", "lds_bytes": 163841}, "bytes of LDS"),
    ],
)
def test_a_launch_past_a_limit_is_refused(within, past, cause):
    launch("s_endpgm", workgroups=[0], **within)
    with pytest.raises(Aborted, match=cause):
        launch("s_endpgm", workgroups=[0], **past)


def test_running_past_the_last_instruction_aborts():
    with pytest.raises(Aborted, match="past the last instruction"):
        launch("s_nop 0")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("float_round_mode_32", 1),
        ("float_denorm_mode_32", 1),
        ("float_denorm_mode_16_64", 0),
        ("ieee_mode", 0),
        ("tg_split", 1),
        ("user_sgpr_count", 5),
    ],
)
def test_a_mode_that_is_not_modelled_is_refused(name, value):
    with pytest.raises(Unsupported, match=name):
        launch("s_endpgm", **{name: value})


def test_an_unknown_hidden_argument_is_refused():
    with pytest.raises(Unsupported, match="hidden_printf_buffer"):
        launch("s_endpgm", hidden={"hidden_printf_buffer": (24, 8)})


@pytest.mark.parametrize(
    ("on", "vgprs", "sgprs", "lds", "threads", "due"),
    [
        ("gfx942", 64, 96, 0, 256, 32),
        ("gfx942", 65, 96, 0, 256, 28),
        ("gfx942", 64, 102, 0, 256, 28),
        ("gfx942", 168, 30, 0, 256, 12),
        ("gfx942", 169, 30, 0, 256, 8),
        ("gfx942", 168, 30, 0, 512, 8),
        ("gfx942", 512, 30, 0, 512, 0),
        ("gfx942", 32, 30, 21504, 256, 12),
        ("gfx942", 32, 30, 21505, 256, 8),
        ("gfx950", 32, 30, 32000, 256, 20),
        ("gfx950", 32, 30, 32768, 256, 16),
        ("gfx1250", 64, 106, 0, 128, 64),
        ("gfx1250", 65, 30, 0, 128, 48),
        ("gfx1250", 513, 30, 0, 128, 4),
        ("gfx1250", 32, 30, 65537, 256, 32),
    ],
)
def test_occupancy_counts_whole_workgroups_in_allocation_granules(on, vgprs, sgprs, lds, threads, due):
    metadata = {".vgpr_count": vgprs, ".sgpr_count": sgprs, ".max_flat_workgroup_size": threads}
    metadata |= dict.fromkeys((".group_segment_fixed_size", ".vgpr_spill_count", ".sgpr_spill_count"), 0)
    assert resources(KernelText("tiny", (), {}, {}, metadata), lds, ARCHITECTURES[on])["occupancy"] == due
