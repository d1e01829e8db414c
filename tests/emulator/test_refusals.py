"""The emulator never guesses: what it does not know, or the architecture lacks, is refused."""

import re
import shutil
import subprocess

import pytest
from tiny_kernels import DATA, run

from gemmcheck.amdgpu.architectures import ARCHITECTURES
from gemmcheck.emulator import isa
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.isa import cdna5
from gemmcheck.emulator.program import decode
from gemmcheck.support.errors import CannotCheck

ASSEMBLER = shutil.which("llvm-mc-22")
SDWA = "dst_sel:WORD_0 dst_unused:UNUSED_{} src0_sel:DWORD src1_sel:DWORD"


def test_every_instruction_comes_from_a_module_whose_tests_list_all_of_its_own():
    modules = (
        isa.control,
        isa.scalar,
        isa.vector,
        isa.packed,
        isa.fp8,
        isa.lanes,
        isa.matrix,
        isa.lds,
        isa.global_memory,
        isa.atomics,
        isa.tensor,
    )
    assert sorted(mnemonic for module in modules for mnemonic in module.DECODERS) == sorted(isa.DECODERS)


@pytest.mark.parametrize(
    "text",
    [
        # Instructions
        "v_sin_f32_e32 v1, v2",
        "v_fma_f64 v[2:3], v[2:3], v[2:3], v[2:3]",
        "flat_load_dword v1, v[2:3]",
        "s_setpc_b64 s[4:5]",
        ".long 0xbf800000",
        # Modifiers
        "v_add_f32_e64 v1, v2, v3 mul:2",
        "v_mad_u32_u24 v1, v2, v3, v4 clamp",
        "v_pk_add_f16 v1, v2, v3 clamp",
        "v_pk_add_u16 v1, v2, v3 neg_lo:[1,0]",
        "v_mad_u32_u16 v1, v2, v3, v4 op_sel:[1,0,0,0]",
        "v_mfma_f32_16x16x4_f32 v[4:7], v1, v2, 0 blgp:1",
        f"v_or_b32_sdwa v1, v2, v3 {SDWA.format('SEXT')}",
        "v_mov_b32_dpp v1, v2 row_share:1 row_mask:0xf bank_mask:0xf",
        "v_add_co_u32_dpp v1, vcc, v2, v3 row_shr:1 row_mask:0xf bank_mask:0xf",
        "v_dot2c_f32_f16_dpp v1, v2, v3 row_shr:1 row_mask:0xf bank_mask:0xf",
        "buffer_load_dword v1, v2, s[8:11], 0 idxen",
        "buffer_load_ushort v2, s[8:11], 0 offen lds",
        "global_atomic_add_f32 v1, v[2:3], v4, off",
        "global_atomic_add_f32 v[2:3], v4, off sc0",
        "buffer_atomic_inc v1, v2, s[8:11], 0 offen sc0",
        "ds_read_b32 v1, v2 gds",
        "ds_swizzle_b32 v1, v2 offset:swizzle(FFT,5)",
        "s_waitcnt vscnt(0)",
        # Operands
        "v_mov_b32_e32 v1, src_shared_base",
        "v_mov_b32_e32 v1, ttmp0",
        "v_mov_b32_e32 v256, v1",
        "v_mov_b32_e32 s4, v1",
        "v_mov_b32_e32 v1, off",
        "v_add_u32_e32 v1, v2",
        "v_add_u32_e64 v1, -v2, v3",
        "v_add_u32_e64 v1, sext(v2), v3",
        "v_add_u16_e32 v1, 1.0, v2",
        "v_lshlrev_b64 v[1:2], 1, v[4:5]",
        "v_pk_mul_f32 v[2:3], v[2:3], 2.0",
        "v_mfma_f32_16x16x4_f32 v[4:5], v1, v2, 0",
        "s_mov_b32 s4, v1",
        "s_mov_b64 s[4:5], s6",
        "s_mov_b64 s[4:5], 0x100000000",
    ],
)
def test_the_unknown_is_refused_by_name_even_where_it_is_never_executed(text):
    with pytest.raises(Unsupported, match=re.escape(text)):
        run(f"s_endpgm; {text}")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("s_branch .LBB0_9", "not in the kernel"),
        (
            f"s_mov_b64 s[8:9], {DATA}; s_bitset1_b32 s9, 31; buffer_load_dword v1, off, s[8:11], 0",
            "swizzled",
        ),
        ("s_mov_b64 exec, 1; v_permlane32_swap_b32 v1, v2", "lanes disabled"),
        ("s_mov_b64 exec, 1; ds_read_b64_tr_b16 v[2:3], v1", "lanes disabled"),
    ],
)
def test_a_state_that_is_not_modelled_cannot_be_checked(code, cause):
    with pytest.raises(CannotCheck, match=cause):
        run(code, {"v1": 0, "s[10:11]": 0}, on="gfx950", lds=8)


def lacks(architecture, text):
    try:
        decode(text, ARCHITECTURES[architecture])
    except Unsupported as error:
        return f"not an instruction of {architecture}" in str(error)
    return False


@pytest.mark.parametrize(
    ("text", "owners"),
    [
        ("v_mfma_f32_16x16x16f16 v[4:7], v[0:1], v[2:3], 0", "gfx90a"),
        ("v_mfma_f32_16x16x8_xf32 v[4:7], v[0:1], v[2:3], 0", "gfx942"),
        ("v_mfma_f32_16x16x32_f16 v[4:7], v[0:3], v[0:3], 0", "gfx950"),
        ("v_mac_f32_e32 v1, v2, v3", "gfx90a"),
        ("v_lshl_add_u64 v[2:3], v[2:3], 0, 1", "gfx942 gfx950 gfx1250"),
        ("global_atomic_pk_add_bf16 v[2:3], v1, off", "gfx942 gfx950 gfx1250"),
        ("buffer_atomic_pk_add_bf16 v1, v2, s[8:11], 0 offen", "gfx950 gfx1250"),
        ("buffer_load_dwordx4 v2, s[8:11], 0 offen lds", "gfx950"),
        ("ds_read_b64_tr_b16 v[2:3], v1", "gfx950"),
        ("v_dot2c_f32_bf16 v1, v2, v3", "gfx950"),
        ("s_waitcnt vmcnt(0)", "gfx90a gfx942 gfx950"),
        ("ds_load_b32 v1, v2", "gfx1250"),
        ("s_wait_dscnt 0x0", "gfx1250"),
        ("v_wmma_f32_16x16x4_f32 v[0:7], v[8:9], v[8:9], 0", "gfx1250"),
    ],
)
def test_an_instruction_of_another_architecture_is_refused(text, owners):
    assert [name for name in ARCHITECTURES if not lacks(name, text)] == owners.split()


@pytest.mark.skipif(ASSEMBLER is None, reason="needs llvm-mc-22")
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_instruction_sets_agree_with_llvm(architecture):
    is_cdna5 = ARCHITECTURES[architecture].is_cdna5
    mnemonics = sorted({cdna5.name_of(each) or each for each in isa.DECODERS} if is_cdna5 else isa.DECODERS)
    command = [ASSEMBLER, "-triple=amdgcn", f"-mcpu={architecture}", *["-mattr=+real-true16"] * is_cdna5]
    errors = subprocess.run(command, input="\n".join(mnemonics), text=True, capture_output=True).stderr
    lines = re.findall(r":(\d+):\d+: error: (?:instruction not supported|invalid instruction)", errors)
    absent, refused = (
        {mnemonics[int(line) - 1] for line in lines},
        {each for each in mnemonics if lacks(architecture, each)},
    )
    assert absent <= refused
    # The assembler takes gfx90a's MFMA spellings for later architectures too, but never writes them.
    left_out = {each for each in mnemonics if is_cdna5 and re.search("_d16|saveexec_b64", each)}
    assert refused - absent <= set(ARCHITECTURES["gfx90a"].mfma) | left_out
