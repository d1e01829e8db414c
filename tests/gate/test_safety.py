"""Verdicts on config lists, from real builds."""

import pytest

from gemmcheck.checker import Checker, Request
from gemmcheck.gate import comment
from gemmcheck.gate.config_list import INSTALLED
from gemmcheck.gate.lowering import Lowering, lower
from gemmcheck.problem import Problem

UNDERFILLED = "64x64x16,kpack=2"
RACING = "128x128x64,num_warps=8,matrix_instr_nonkdim=0,GROUP_M=2"


@pytest.fixture
def has_known(checker):
    def require(name):
        if name not in checker.known.issues:
            pytest.skip(f"this torch and Triton do not have {name}")

    return require


def test_no_change_passes_without_a_build(gate, listing):
    status, report = gate(listing())
    assert (status, report["verdict"], report["configs"], report["findings"]) == (0, "pass", [], [])


def test_finding_no_kernel_on_either_side_is_no_pass(gate, listing):
    status, report = gate(listing(), "--safety-only", on=["mm-f16-64x64x1"])
    assert (status, report["verdict"], len(report["unchecked"])) == (3, "needs-timing", 1)


def test_a_safe_config_needs_timing_and_its_costs_are_reported(gate, listing, tmp_path):
    proposal = listing("32x32x32,GROUP_M=1")
    status, report = gate(proposal, "--markdown", tmp_path / "report.md")
    assert (status, report["verdict"], report["errors"], report["warnings"]) == (
        3,
        "needs-timing",
        set(),
        set(),
    )
    (config,) = report["configs"]
    assert all(
        kernel["status"] == "passed" and kernel["resources"]["occupancy"] for kernel in config["kernels"]
    )
    assert config["kernels"][-1]["mfma"] == ["v_mfma_f32_16x16x16_f16"]
    cost = report["compile_time"]
    assert cost["seconds"] > 0
    assert cost["kernels_after"] == cost["kernels_before"] + 1
    assert "| 32x32x32-g1-s2-w4-mfma16-eu0-kpack1 | added |" in (tmp_path / "report.md").read_text()
    assert gate(proposal, "--safety-only")[0] == 0


def test_a_config_that_turns_wrong_once_its_options_arrive_fails(gate, listing, has_known):
    has_known("amd-options-dropped")
    has_known("kpack-underfills-mfma")
    status, report = gate(listing(UNDERFILLED), "--safety-only")
    assert (status, report["verdict"], report["errors"]) == (1, "fail", {"wrong-result"})
    wrong = report["configs"][0]["findings"][0]
    assert (wrong["known"], wrong["forwarded"]) == ("kpack-underfills-mfma", True)
    assert "--forward-options" in wrong["command"]
    assert {each["kind"]: each["known"] for each in report["findings"]}[
        "option-dropped"
    ] == "amd-options-dropped"


def test_a_known_race_fails_a_new_config(gate, listing, has_known):
    has_known("ping-pong-reads-cross-barrier")
    assert gate(listing(RACING), on=["mm-f32-256x256x512"])[1]["errors"] == {"race"}


def test_a_known_issue_that_every_base_config_has_is_a_warning(gate, listing):
    base = listing("32x32x32", "16x16x32", extends=False, name="base.toml")
    new = listing("32x32x32", "16x16x32", "32x32x16", extends=False)
    _, report = gate(new, "--base", base, on=["addmm-f16-32x32x32-bias32-beta0"])
    assert (report["verdict"], report["warnings"]) == ("needs-timing", {"wrong-result"})


def test_a_fault_of_only_some_base_configs_is_no_excuse(gate, listing):
    base = listing("32x32x32,matrix_instr_nonkdim=8", "32x32x32", extends=False, name="base.toml")
    new = listing("32x32x32,matrix_instr_nonkdim=4", "32x32x32", extends=False)
    _, report = gate(new, "--base", base)
    assert report["errors"] == {"no-mfma"}
    assert [each["config"]["matrix_instr_nonkdim"] for each in report["removed"]] == [8]


@pytest.mark.parametrize(
    ("tile", "errors", "warnings"),
    [("64x64x512", {"over-lds"}, set()), ("64x64x256,GROUP_M=1", set(), {"over-lds"})],
)
def test_lds_overflow_fails_only_in_every_dtype(gate, listing, tile, errors, warnings):
    _, report = gate(listing(f"{tile},num_warps=8"), on=["mm-f16-64x64x1024", "mm-f32-64x64x1024"])
    assert (report["errors"], report["warnings"] - {"spills"}) == (errors, warnings)


@pytest.mark.parametrize("odd", ["48x32x32", "32x32x32,num_warps=3", "32x32x32,num_warps=0,waves_per_eu=2"])
def test_an_odd_value_is_built_and_blamed_on_its_config_alone(gate, listing, odd):
    status, report = gate(listing("32x32x32,GROUP_M=1", odd))
    assert status == 1
    assert report["errors"] <= {"compile-error", "crash"}
    assert [bool(each["findings"]) for each in report["configs"]] == [False, True]


def test_a_rewritten_config_is_judged_as_it_runs(gate, listing):
    _, report = gate(listing("16x16x256,waves_per_eu=2,GROUP_M=2"), on=["mm-f16-256x256x512"])
    assert (report["errors"], report["warnings"]) == (set(), {"rewritten", "spills"})
    assert report["configs"][0]["kernels"][0]["config"]["num_warps"] == 1


def test_a_config_that_is_never_offered_is_built_as_written(gate, listing):
    _, report = gate(listing("16x16x32,matrix_instr_nonkdim=32,num_warps=1"))
    assert "rewritten" in report["warnings"]
    assert report["configs"][0]["kernels"][0]["config"]["matrix_instr_nonkdim"] == 32


@pytest.mark.parametrize("entry", ["64x64x16", "64x64x16,num_stages=3"])
def test_an_entry_that_repeats_a_kernel_passes_with_a_warning(gate, listing, entry):
    base = listing("64x64x16", extends=False, name="base.toml")
    status, report = gate(listing("64x64x16", entry, extends=False), "--base", base)
    assert (status, report["verdict"]) == (0, "pass")
    assert "duplicate" in report["warnings"]


def test_another_config_with_the_same_machine_code_is_a_duplicate(gate, listing):
    proposal = listing("16x16x32,num_warps=1", "16x16x32,num_warps=1,matrix_instr_nonkdim=0", extends=False)
    _, report = gate(proposal, "--base", listing("16x16x32,num_warps=1", extends=False, name="base.toml"))
    assert (report["verdict"], report["warnings"]) == ("needs-timing", {"duplicate"})


def test_a_file_name_stays_text_in_markdown(gate, listing):
    _, report = gate(listing(name="<b>@all|*x*.toml"))
    assert r"\<b\>\@all\|\*x\*.toml" in comment.as_markdown(report)


def test_earlier_work_in_a_worker_does_not_change_the_installed_list(monkeypatch):
    monkeypatch.setenv("GEMMCHECK_WORKERS", "1")
    problem = Problem.parse("mm-f16-256x256x512")
    with Checker("gfx942") as checker:
        before = checker.pool.submit(lower, Lowering(problem), INSTALLED, INSTALLED).result()
        checker.offer(Request(problem))
        assert (
            checker.pool.submit(lower, Lowering(problem), INSTALLED, INSTALLED).result().entries
            == before.entries
        )
