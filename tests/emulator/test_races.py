"""Each race rule, proved by removing a wait or a barrier from a real kernel."""

import re

import pytest
from edited_kernels import Edit, check_edited, kinds

from gemmcheck.checker import Checker

PROBLEM, CONFIG = "mm-f16-64x64x128", "BLOCK_M=64,BLOCK_N=64,BLOCK_K=32"


def race(candidate, rule):
    """The finding of that rule, which must name two instructions."""
    [finding, *_] = [
        each for each in candidate.findings if each.kind == "race" and each.facts["rule"] == rule
    ]
    assert len(re.findall(r"`[^`]+` \(assembly line \d+, source line \d+\)", finding.message)) == 2
    assert finding.known is None
    return finding


def test_the_kernel_has_no_race_as_it_is(checker):
    assert check_edited(checker, PROBLEM, CONFIG).status == "passed"


@pytest.mark.parametrize("occurrence", range(4))
def test_a_missing_barrier_is_a_race_although_the_result_is_right(checker, occurrence):
    candidate = check_edited(checker, PROBLEM, CONFIG, assembly=Edit(r"s_barrier", occurrence=occurrence))
    assert race(candidate, "lds").facts["symptom"] == "no-barrier"
    assert kinds(candidate) == {"race"}


def test_a_write_that_is_not_awaited_before_the_barrier_is_a_race(checker):
    edit = Edit(r"s_waitcnt lgkmcnt\(0\)(\s+s_barrier)", r"\1", occurrence=0)
    assert (
        race(check_edited(checker, PROBLEM, CONFIG, assembly=edit), "lds").facts["symptom"]
        == "write-crosses-barrier"
    )


@pytest.mark.parametrize(
    ("edit", "load"),
    [
        (Edit(r"s_waitcnt vmcnt\(\d+\)\n", "\n"), "_load_"),
        (Edit(r"s_waitcnt lgkmcnt\(0\)", occurrence=0), "s_load_"),
        (Edit(r"s_waitcnt lgkmcnt\([1-9]\)\n", "\n"), "ds_read"),
    ],
)
def test_a_register_that_is_used_before_its_wait_is_a_race(checker, edit, load):
    assert (
        load
        in race(check_edited(checker, PROBLEM, CONFIG, assembly=edit), "register").message.split("wait for")[
            1
        ]
    )


def test_lds_that_nothing_wrote_must_not_reach_the_output(checker):
    edit = Edit(r"ds_write[^\n]*", occurrence=0)
    assert "ds_read" in race(check_edited(checker, PROBLEM, CONFIG, assembly=edit), "unwritten-lds").message


def test_lds_that_nothing_wrote_may_be_read_and_dropped(checker):
    edit = Edit(r"\.LBB0_0:\n", r"\g<0>\tds_read_u8 v200, v0\n\ts_waitcnt lgkmcnt(0)\n\ts_barrier\n")
    assert check_edited(checker, PROBLEM, CONFIG, assembly=edit).status == "passed"


@pytest.mark.parametrize(("value", "races"), [("pid.to(tl.float16)", True), ("1.0", False)])
def test_two_workgroups_must_not_store_different_values_to_one_element(checker, value, races):
    edit = Edit(r"tl.store\(out_ptr0[^\n]*", f"tl.store(out_ptr0, {value})")
    candidate = check_edited(checker, PROBLEM, source=edit)
    assert bool(races and race(candidate, "stores")) == ("race" in kinds(candidate)) == races


def test_a_load_straight_to_lds_needs_its_vector_wait(monkeypatch):
    monkeypatch.setenv("GEMMCHECK_WORKERS", "1")
    with Checker("gfx950", {"TRITON_HIP_USE_ASYNC_COPY": "1"}) as checker:
        assert check_edited(checker, PROBLEM, CONFIG).status == "passed"
        broken = check_edited(checker, PROBLEM, CONFIG, assembly=Edit(r"vmcnt\(\d+\)", "vmcnt(63)"))
    assert " lds`" in race(broken, "lds").message
    assert " lds`" in race(broken, "load-to-lds").message


@pytest.mark.parametrize(("later_loads", "races"), [(62, True), (63, False)])
def test_a_full_counter_stands_in_for_a_wait(checker, later_loads, races):
    """The vector counter holds 63 operations, and LLVM leaves out waits that this makes needless."""
    loads = "".join(
        f"\tglobal_load_dword v{201 if later else 200}, v202, s[0:1]\n" for later in range(later_loads + 1)
    )
    code = f"\tv_mov_b32_e32 v202, 0\n{loads}\tv_mov_b32_e32 v203, v200\n"
    candidate = check_edited(checker, PROBLEM, CONFIG, assembly=Edit(r"\.LBB0_0:\n", r"\g<0>" + code))
    assert kinds(candidate) == ({"race"} if races else set())
