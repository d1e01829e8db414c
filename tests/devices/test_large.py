"""Production sizes in the emulator, on real kernels with a fault planted in a small part of the output."""

import pytest
from edited_kernels import Edit, Edited, check_edited, kinds

from gemmcheck.backends.triton import Triton
from gemmcheck.checker import Checker, Request
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.oracle.trials import SPECIAL_VALUES, Trial
from gemmcheck.problem import Problem
from gemmcheck.problem.function.options import Function

SAMPLED = "mm-f16-4096x4096x512"  # with the default tile of 32x32, in 128 rows and 128 columns
HUGE = "mm-bf16-32768x131072x32-b1:32"  # too many tiles for a dry run
INTEGERS = {"trials": (Trial.INTEGERS,)}
STORE = r"(?m)^    mask = \(idx_m < M\) & \(idx_n < N\)"
STORE_IN_A_LOOP = r"(?m)^( +)mask = \(idx_m < M\) & \(idx_n < N\)"


def zeroed(where):
    return Edit(STORE, rf"\g<0>\n    acc = tl.where({where}, 0.0, acc)")


def not_stored(where):
    return Edit(STORE, rf"\g<0> & ~({where})")


def reordered(*statements):
    return Edit(r"(?m)^    width = ", "\n    ".join(["", *statements, "width = "]))


def test_what_takes_a_few_seconds_runs_in_full(checker):
    candidate = check_edited(
        checker, "mm-f16-2048x2048x512", source=zeroed("(idx_m == 777) & (idx_n == 1500)")
    )
    assert (candidate.share, candidate.sample) == (1, None)
    assert "1 of 4194304 elements" in candidate.findings[0].message
    assert "out[777, 1500]" in candidate.findings[0].message


def test_a_sample_says_what_it_holds(checker):
    candidate = check_edited(checker, SAMPLED)
    assert (candidate.status, 128 / 128**2 <= candidate.share < 0.05) == ("passed", True)
    assert candidate.sample == (
        "the sample has every row and column of tiles; each of the 16384 tiles is stored once"
    )


@pytest.mark.parametrize(
    ("band", "said"), [("pid_m == 37", "rows 1184-1215 "), ("pid_n == 101", "columns 3232-3263,")]
)
def test_a_wrong_band_of_one_tile_is_caught(checker, band, said):
    assert said in check_edited(checker, SAMPLED, options=INTEGERS, source=zeroed(band)).findings[0].message


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (not_stored("(pid_m == 37) & (pid_n == 5) & (idx_m >= 0)"), "1024 of"),
        (not_stored("(idx_m == 1200) & (idx_n >= 176) & (idx_n < 180)"), "4 of"),
        (reordered("pid = tl.where(pid == 9001, 9000, pid)"), "1024 of"),
        (reordered("if pid == 9001:", "    return"), "1024 of"),
    ],
    ids=["a tile", "four elements", "one tile twice", "an early return"],
)
def test_what_any_workgroup_fails_to_store_is_caught(checker, edit, said):
    [finding] = check_edited(checker, SAMPLED, options=INTEGERS, source=edit).findings
    assert (finding.facts["symptom"], finding.message.startswith(said)) == ("unwritten", True)


def test_a_stray_store_of_any_workgroup_is_caught(checker):
    edit = Edit(r"tl.store\(out_ptr0 \+", "tl.store(out_ptr0 + (pid == 9001).to(tl.int32) * (1 << 25) +")
    assert "out-of-bounds" in kinds(check_edited(checker, SAMPLED, options=INTEGERS, source=edit))


def test_a_stray_load_of_a_workgroup_that_stores_nothing_is_caught(checker):
    """The grid of this batch has two workgroups to spare."""
    problem, edit = "bmm-bf16-131071x16x16x16", Edit(r"tl.minimum\(idx_q, BATCH - 1\)", "idx_q")
    if "crash" in kinds(check_edited(checker, problem, options=INTEGERS)):
        pytest.skip("this torch cannot launch such a batch")
    assert kinds(check_edited(checker, problem, options=INTEGERS, source=edit)) == {"out-of-bounds"}


def test_a_dry_run_follows_any_order_of_workgroups(checker):
    edit = reordered("pid = tl.abs(pid - tl.num_programs(0) + 1)")
    assert check_edited(checker, SAMPLED, options=INTEGERS, source=edit).status == "passed"


def test_a_store_address_that_the_k_loop_decides_cannot_hide_a_fault(checker):
    """A dry run leaves the loop early, and the source's arithmetic ends before it."""
    loop = r"(?s)(    for k_idx in [^\n]*\n)(.*?\n    # rematerialize)"
    edit = Edit(
        loop, r"    moved = pid_n\n\1        moved = (moved * 5 + 1) % 128\n\2\n    pid_n = moved\n    #"
    )
    candidate = check_edited(checker, SAMPLED, options=INTEGERS, source=edit)
    # The tiles are now stored in the wrong columns, which the sample finds wherever they land.
    assert candidate.status == "failed"


def test_every_workgroup_on_request_finds_what_a_sample_misses(checker):
    edit, seen = zeroed("(idx_m == 1200) & (idx_n == 177)"), []
    problem = "mm-f16-4096x4096x1024"
    assert check_edited(checker, problem, options=INTEGERS, source=edit).status == "passed"
    before, checker.on_progress = checker.on_progress, lambda done, added: seen.append(added)
    try:
        candidate = check_edited(checker, problem, options=INTEGERS | {"every_workgroup": True}, source=edit)
    finally:
        checker.on_progress = before
    assert (candidate.share, candidate.command.endswith("--workgroups all")) == (1, True)
    assert "out[1200, 177]" in candidate.findings[0].message
    assert sum(seen) > 1  # jobs


@pytest.mark.slow
def test_a_sample_that_cannot_afford_every_row_says_which_it_leaves_out(checker):
    candidate = check_edited(checker, "mm-f16-40000000x32x1024", options=INTEGERS)
    assert candidate.status == "passed"
    assert candidate.sample.startswith("the sample leaves out ")
    assert " of 1250000 rows of tiles (" in candidate.sample


@pytest.mark.parametrize(
    ("trial", "fault"),
    [
        (Trial.NON_FINITE, "tl.where((acc != acc) & (idx_m > 0) & (idx_m < M - 1), 0.0, acc)"),
        (Trial.OVERFLOW, "tl.clamp(acc, -65504.0, 65504.0)"),
    ],
)
def test_special_values_work_on_a_sample(checker, trial, fault):
    edit = Edit(STORE, rf"\g<0>\n    acc = {fault}")
    assert check_edited(checker, SAMPLED, options={"trials": SPECIAL_VALUES}).status == "passed"
    [finding] = check_edited(checker, SAMPLED, options={"trials": (trial,)}, source=edit).findings
    assert finding.facts["trial"] == trial.value


@pytest.mark.parametrize("function", ["relu", "transpose"])
def test_a_whole_function_is_sampled(checker, function):
    backend = Triton((TritonConfig(32, 32, 64),)).in_function(Function.parse(function))
    [candidate] = checker.check(
        Request(Problem.parse("mm-f16-4096x4096x1024"), backend, **INTEGERS)
    ).candidates
    assert (candidate.status, candidate.share < 0.05) == ("passed", True)
    assert candidate.sample.startswith("the sample has every row and column")


@pytest.mark.parametrize("every_workgroup", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_persistent_kernel_is_sampled(every_workgroup):
    backend = Edited(
        (TritonConfig(64, 64, 64),),
        source=Edit(STORE_IN_A_LOOP, r"\g<0>\n\1acc = tl.where(pid_n == 41, 0.0, acc)"),
    )
    request = Request(
        Problem.parse("mm-f16-4096x4096x2048"), backend, **INTEGERS, every_workgroup=every_workgroup
    )
    with Checker("gfx942", {"ENABLE_PERSISTENT_TMA_MATMUL": "1"}) as checker:
        found = [each for each in checker.check(request).candidates if "persistent" in each.name]
    if not found:
        pytest.skip("this torch has no persistent template for ROCm")
    assert (found[0].share == 1) == every_workgroup
    assert "columns 2624-2687," in found[0].findings[0].message


def test_a_huge_problem_goes_by_the_order_in_its_source(checker):
    candidate = check_edited(checker, HUGE)
    assert candidate.status == "passed"
    assert 0 < candidate.share < 0.01
    assert candidate.sample.endswith(
        "every row and column of tiles; by its source, each tile is computed once"
    )


def test_sampling_catches_32_bit_indices(checker):
    edit = Edit(r"INDEX_DTYPE : tl.constexpr = tl.int64", "INDEX_DTYPE : tl.constexpr = tl.int32")
    assert "wrong-result" in kinds(check_edited(checker, HUGE, source=edit))


@pytest.mark.parametrize("row", [8191, 8192, 16383, 16384, 24575, 24576])
def test_sampling_looks_at_both_sides_of_each_boundary(checker, row):
    """These rows end or start at a multiple of 2^31 bytes of the output."""
    edit = Edit(r"mask = \(idx_m < M\)", f"mask = (idx_m < M) & (idx_m != {row})")
    assert f"rows {row} " in check_edited(checker, HUGE, source=edit).findings[0].message


@pytest.mark.parametrize(
    "edit",
    [
        Edit(r"GROUP_M : tl.constexpr = 8", "GROUP_M : tl.constexpr = 2"),
        reordered("pid = pid % 8 * (tl.num_programs(0) // 8) + pid // 8"),
        reordered("if pid % 2 == 0:", "    pid += 1", "else:", "    pid -= 1"),
    ],
    ids=["bands", "chiplets", "branch"],
)
def test_sampling_follows_a_template_that_orders_its_tiles_otherwise(checker, edit):
    assert check_edited(checker, HUGE, source=edit).status == "passed"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("order", "status"), [("tl.abs(pid - tl.num_programs(0) + 1)", "passed"), ("pid // 2", "failed")]
)
def test_a_long_dry_run_decides_where_the_source_does_not(checker, order, status):
    assert check_edited(checker, HUGE, options=INTEGERS, source=reordered(f"pid = {order}")).status == status


@pytest.mark.parametrize("order", ["tl.abs(pid - tl.num_programs(0) + 1)", "pid // 2"])
def test_beyond_that_an_unknown_order_is_unchecked(checker, order):
    edit, tile = reordered(f"pid = {order}"), "BLOCK_M=16,BLOCK_N=16,BLOCK_K=16,num_warps=1"
    assert check_edited(checker, "mm-bf16-65536x200000x32-b1:32", tile, source=edit).status == "unchecked"
