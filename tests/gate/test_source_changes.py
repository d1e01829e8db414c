"""Edits to Inductor's source, judged from snapshots that hold it."""

from dataclasses import replace

import pytest

from gemmcheck.gate import comment, snapshot
from gemmcheck.gate.config_list import INSTALLED
from gemmcheck.gate.sides import Side
from gemmcheck.inductor.source_tree import INDUCTOR, installed_tree

PROBE = "bmm-f16-2x16x16x16"
BADDBMM = "baddbmm-f16-2x16x16x16"
BMM, TEMPLATE = f"{INDUCTOR}/kernel/bmm.py", f"{INDUCTOR}/kernel/templates/triton_bmm.py.jinja"
STORE = "    # rematerialize"

pytestmark = pytest.mark.skipif(
    TEMPLATE not in installed_tree().inductor, reason="this torch keeps its templates in Python files"
)


@pytest.fixture
def edited(checker, tmp_path):
    def take(name, old, new):
        source = installed_tree()
        assert old in source.inductor[name]
        source = replace(source, inductor={**source.inductor, name: source.inductor[name].replace(old, new)})
        configs = Side.of(INSTALLED, None, checker).configs
        snapshot.write(tmp_path / "new.json", snapshot.Snapshot(checker.target, configs, {}, source))
        return tmp_path / "new.json"

    return take


@pytest.mark.slow
def test_a_comment_is_no_change(gate, edited):
    status, report = gate(edited(BMM, "\ndef tuned_bmm", "\n# a remark\ndef tuned_bmm"), on=[PROBE])
    assert (status, report["verdict"], report["coverage"]["changed_lines"]) == (0, "pass", 0)


@pytest.mark.slow
def test_a_renamed_variable_passes_once_both_sides_give_the_same_code(gate, edited):
    status, report = gate(edited(TEMPLATE, "group_size", "rows_in_group"), on=[PROBE], survey=[BADDBMM])
    coverage = report["coverage"]
    assert (status, report["verdict"], coverage["unreached"]) == (0, "pass", [])
    assert coverage["changed_lines"]
    assert coverage["functions"]["compared"]
    assert not coverage["functions"]["differing"]


def test_a_changed_line_that_nothing_reached_is_named(gate, edited):
    branch = f"    {{% if GROUP_M == 77 %}}\n    acc = acc * 2\n    {{% endif %}}\n{STORE}"
    status, report = gate(edited(TEMPLATE, STORE, branch), "--safety-only", on=[PROBE])
    line = installed_tree().inductor[TEMPLATE].partition(STORE)[0].count("\n") + 2
    assert (status, report["verdict"]) == (3, "incomplete")
    assert {"file": TEMPLATE, "line": line, "removed": False} in report["coverage"]["unreached"]


def test_a_fault_that_only_the_survey_meets_fails(gate, edited):
    branch = f"    if N == 17:\n        acc = acc * 2\n{STORE}"
    status, report = gate(edited(TEMPLATE, STORE, branch), on=[PROBE], survey=["bmm-f16-2x16x17x16"])
    assert "acc = acc * 2" in comment.as_markdown(report).partition("```diff")[2]
    assert (status, report["errors"]) == (1, {"wrong-result"})


@pytest.mark.slow
def test_a_fault_outside_the_templates_fails(gate, edited):
    dropped = edited(f"{INDUCTOR}/template_heuristics/aten.py", '"alpha": alpha', '"alpha": 1')
    status, report = gate(dropped, on=[PROBE], survey=[f"{BADDBMM}-alpha2"])
    assert (status, report["errors"]) == (1, {"wrong-result"})
    assert not report["coverage"]["kernels"]["differing"]


@pytest.mark.slow
def test_a_snapshot_that_lacks_a_problem_of_the_workload_is_incomplete(gate, edited, tmp_path):
    (tmp_path / "shapes.csv").write_text("m,n,k,dtype\n16,24,16,f16\n")
    unchanged = edited(BMM, "\ndef tuned_bmm", "\n\ndef tuned_bmm")
    status, report = gate(unchanged, "--shapes", tmp_path / "shapes.csv", "--safety-only", on=[PROBE])
    assert (status, report["verdict"]) == (3, "incomplete")
    assert "mm-f16-16x24x16" in report["coverage"]["gaps"][0]


@pytest.mark.slow
def test_a_choice_that_is_no_longer_offered_is_a_change(gate, edited):
    name = f"{INDUCTOR}/template_heuristics/contiguous_mm.py"
    removed = edited(name, "if mat2.get_layout().is_contiguous():", "if True:")
    _, report = gate(removed, on=[PROBE], survey=["mm-f16-2x2x512-b1:512", "mm-f16-2x2x512"])
    assert (report["verdict"], report["coverage"]["kernels"]["differing"]) == ("needs-timing", 0)
    # The subgraph is lost twice: beside the template, and beside ATen alone.
    assert report["notes"] == ["2 of the base's choices in whole functions are no longer offered."]


@pytest.mark.parametrize(
    ("name", "old", "new", "problem", "kind"),
    [
        (
            "kernel/mm_common.py",
            "mul_scales = V.ops.mul(inv_a_scale, inv_b_scale)",
            "mul_scales = V.ops.mul(inv_a_scale, inv_a_scale)",
            "scaled_mm-e4m3fnuz-16x16x32",
            "wrong-result",
        ),
        pytest.param(
            "template_heuristics/triton.py",
            "min_block_size_k = 32 if",
            "min_block_size_k = 31 if",
            "int_mm-i8-40x32x16",
            "compile-error",
            marks=pytest.mark.slow,
        ),
    ],
    ids=["fp8", "int8"],
)
def test_a_fault_in_an_8_bit_op_fails(gate, edited, name, old, new, problem, kind):
    status, report = gate(edited(f"{INDUCTOR}/{name}", old, new), on=[PROBE], survey=[problem])
    assert (status, report["errors"]) == (1, {kind})


def test_a_workload_in_another_gpus_fp8_is_not_called_compared(gate, listing, tmp_path):
    (tmp_path / "shapes.csv").write_text("m,n,k,dtype\n16,16,32,e4m3fn\n")
    status, report = gate(listing(), "--shapes", tmp_path / "shapes.csv")
    assert status == 3
    assert "gfx942 cannot multiply e4m3fn" in report["error"]
