"""The wait-state rules, on real kernels that lose an `s_nop` and on the paths of small ones."""

import re

import pytest
from edited_kernels import Edit, check_edited
from tiny_kernels import hazards

from gemmcheck.checker import Checker

PROBLEM = "mm-f16-128x128x512"
SMALL = "BLOCK_M=32,BLOCK_N=32,BLOCK_K=16,waves_per_eu=2"
WIDE = "BLOCK_M=64,BLOCK_N=128,BLOCK_K=32,num_warps=8"
MFMA = "v_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], v[0:3]"  # its result takes 7 wait states on gfx942
READ = "v_mov_b32_e32 v9, v2"


@pytest.fixture(scope="module")
def checker_for():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GEMMCHECK_WORKERS", "1")
        checkers = {name: Checker(name) for name in ("gfx90a", "gfx942", "gfx950")}
    yield checkers.get
    for each in checkers.values():
        each.close()


def symptoms(candidate):
    for finding in candidate.findings:
        assert (finding.kind, finding.facts["rule"], finding.known) == ("race", "wait-states", None)
        assert len(re.findall(r"`[^`]+` \(assembly line \d+, source line \d+\)", finding.message)) == 2
    assert candidate.status == ("failed" if candidate.findings else "passed")
    return {finding.facts["symptom"] for finding in candidate.findings}


@pytest.mark.parametrize(
    ("target", "config", "nop", "expected"),
    [
        ("gfx90a", SMALL, 0, {"valu-result"}),
        ("gfx90a", SMALL, 1, {"mfma-result", "mfma-source"}),
        ("gfx942", SMALL, 0, {"mfma-result"}),
        ("gfx950", WIDE, 0, {"mfma-result"}),
        ("gfx950", WIDE, 1, {"store-data"}),
    ],
)
def test_a_real_kernel_needs_its_s_nop_although_the_result_is_right(
    checker_for, target, config, nop, expected
):
    checker, edit = checker_for(target), Edit(r"s_nop \d+", occurrence=nop)
    assert not symptoms(check_edited(checker, PROBLEM, config))
    assert symptoms(check_edited(checker, PROBLEM, config, assembly=edit)) == expected


@pytest.mark.parametrize(("nop", "expected"), [("s_nop 0", set()), ("", {"store-data"})])
def test_a_real_store_with_an_sgpr_offset_needs_one_wait_state(checker_for, nop, expected):
    """The instruction that gave the store the first of its two wait states moves in front of it."""
    edit = Edit(
        r"(buffer_store_dwordx4 .*), 0 offen\n\t(v_.*)\n\ts_nop 0",
        rf"s_mov_b32 s100, 0\n\t\2\n\t\1, s100 offen\n\t{nop}",
    )
    assert symptoms(check_edited(checker_for("gfx950"), PROBLEM, WIDE, assembly=edit)) == expected


@pytest.mark.parametrize(("target", "needed"), [("gfx90a", 0), ("gfx942", 1), ("gfx950", 1)])
def test_a_store_with_an_sgpr_offset_is_exempt_only_on_gfx90a(target, needed):
    store, write = "buffer_store_dwordx4 v[0:3], v4, s[0:3], s4 offen", "v_pk_mul_f32 v[0:1], v[6:7], v[8:9]"
    assert hazards([store, write], on=target) == ["store-data"] * needed
    assert hazards([store, "s_nop 0", write], on=target) == []


@pytest.mark.parametrize(
    ("code", "is_hazard"),
    [
        (f"{MFMA}; s_nop 5; {READ}", True),
        (f"{MFMA}; s_nop 6; {READ}", False),
        (f"{MFMA}; s_nop 5; s_mov_b32 s0, 0; {READ}", False),
        (f"{MFMA}; s_nop 16; {READ}", True),  # only four bits count
        (f"{MFMA}; s_cbranch_scc0 .LBB0_1; s_nop 7; .LBB0_1:; {READ}", True),
        (f"{MFMA}; s_cbranch_scc0 .LBB0_1; {READ}; .LBB0_1:; s_endpgm", True),
        (f"{MFMA}; s_branch .LBB0_1; {READ}; .LBB0_1:; s_endpgm", False),
        (f"{MFMA}; s_endpgm; {READ}", False),
        (f".LBB0_1:; {READ}; {MFMA}; s_nop 4; s_cbranch_scc0 .LBB0_1", True),
        (f".LBB0_1:; {READ}; {MFMA}; s_nop 5; s_cbranch_scc0 .LBB0_1", False),
        (f"{MFMA}; {MFMA}; s_nop 5; {READ}", True),
        (f"v_swap_b32 v9, v4; {MFMA}", True),
        (f"v_readfirstlane_b32 s0, v4; {MFMA}", False),
    ],
)
def test_the_shortest_path_between_two_instructions_counts(code, is_hazard):
    assert bool(hazards(code.split("; "))) == is_hazard
