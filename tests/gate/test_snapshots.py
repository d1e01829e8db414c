"""A changed torch, judged from its snapshot by the unchanged one."""

import json
import os
import re
import sys
from dataclasses import replace

import pytest

from benchmarks._linked_copy import linked_copy, rewrite
from gemmcheck.checker import Checker
from gemmcheck.core.triton_config import config_label
from gemmcheck.gate import snapshot
from gemmcheck.gate.config_list import INSTALLED
from gemmcheck.gate.sides import Side
from gemmcheck.problem import Problem

PROBLEM = "mm-f16-80x80x40"
EDITS = """
    # a remark for every config
    {% if BLOCK_M == 64 and BLOCK_N == 64 and BLOCK_K == 16 %}
    acc = acc * 2
    {% elif BLOCK_M == 32 and BLOCK_N == 32 and BLOCK_K == 16 %}
    unused = 1
    {% endif %}
    # rematerialize"""


def take(checker, path):
    side = Side.of(INSTALLED, None, checker)
    problem = Problem.parse(PROBLEM)
    snapshot.write(path, snapshot.Snapshot(checker.target, side.configs, {problem: side.offering(problem)}))
    return path


@pytest.fixture(scope="module")
def main(checker, tmp_path_factory):
    return take(checker, tmp_path_factory.mktemp("main") / "main.json")


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    """One tile's kernel is wrong, another's differs only in its source, and one list entry is replaced."""
    folder = tmp_path_factory.mktemp("changed")
    inductor = linked_copy("torch", folder) / "_inductor"
    template = next(inductor.rglob("triton_mm.py.jinja"), inductor / "kernel" / "mm.py")
    for path in {template, *inductor.rglob("triton_mm_rocm.py.jinja")}:
        rewrite(path, path.read_text().replace("\n    # rematerialize", EDITS))
    lists = next(
        path for path in inductor.rglob("triton.py") if "class ROCmConfigHeuristic" in path.read_text()
    )
    rewrite(lists, lists.read_text().replace("ROCmGemmConfig(64, 32, 32,", "ROCmGemmConfig(32, 64, 32,"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GEMMCHECK_WORKERS", "1")
        with Checker("gfx942", {"PYTHONPATH": os.pathsep.join([str(folder), *sys.path])}) as checker:
            return take(checker, folder / "changed.json")


def tiles(configs):
    return {config_label(each["config"]).partition("-")[0]: each for each in configs}


@pytest.mark.parametrize("base", ["snapshot", "installed"])
def test_only_the_kernels_that_changed_are_judged(gate, changed, main, base):
    status, report = gate(changed, *["--base", main] * (base == "snapshot"), on=[PROBLEM])
    assert (status, report["errors"]) == (1, {"wrong-result"})
    configs = tiles(report["configs"])
    assert {tile: each["change"] for tile, each in configs.items()} == {
        "64x64x16": "changed",
        "32x64x32": "added",
    }
    assert not configs["32x64x32"]["findings"]
    assert list(tiles(report["removed"])) == ["64x32x32"]


def test_a_fault_that_the_base_had_is_a_warning(gate, changed, tmp_path):
    taken = snapshot.read(changed)
    (offering,) = taken.offerings.values()
    offering.kernels = [
        replace(each, options={**each.options, "matrix_instr_nonkdim": 32, "waves_per_eu": 4})
        if config_label(each.config).startswith("64x64x16")
        else each
        for each in offering.kernels
    ]
    snapshot.write(tmp_path / "later.json", taken)
    _, report = gate(tmp_path / "later.json", "--base", changed, on=[PROBLEM])
    assert (report["verdict"], report["warnings"]) == ("needs-timing", {"wrong-result"})


def test_a_snapshot_of_the_installed_torch_is_no_change(gate, main):
    status, report = gate(main, on=[PROBLEM, "mm-f16-32x32x32"])
    assert (status, report["verdict"], report["configs"], report["removed"]) == (0, "pass", [], [])
    assert "holds no source" in report["notes"][0]


def test_a_changed_template_cannot_be_judged_on_a_problem_that_the_snapshot_lacks(gate, changed):
    status, report = gate(changed, on=["mm-f16-32x32x32"])
    assert status == 2
    assert "--shapes" in report["error"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace("tl.dot", "tl.dat", 1), "checksum"),
        (lambda text: re.sub(r'"format_version": 2', '"format_version": 3', text), "format version 3"),
        (lambda text: json.dumps({"target": "gfx942", "findings": []}), "not a gemmcheck snapshot"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(gate, main, tmp_path, spoil, cause):
    (tmp_path / "bad.json").write_text(spoil(main.read_text()))
    status, report = gate(tmp_path / "bad.json")
    assert status == 2
    assert "bad.json" in report["error"]
    assert cause in report["error"]


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [({"name": "gfx950"}, 2, "--target gfx942"), ({"versions": {"triton": "2.0"}}, 3, "triton 2.0")],
)
def test_a_snapshot_for_another_target_or_compiler_is_not_judged(gate, main, tmp_path, change, status, cause):
    taken = snapshot.read(main)
    snapshot.write(tmp_path / "other.json", replace(taken, target=replace(taken.target, **change)))
    seen, report = gate(tmp_path / "other.json")
    assert seen == status
    assert cause in report["error"]
