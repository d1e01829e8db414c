"""The CK entries explain their own faults and no neighbouring one."""

import dataclasses

import pytest

from gemmcheck.checker.known_issues import KnownIssues, problem_facts
from gemmcheck.ck import known_issue_facts
from gemmcheck.ck.instances import Instance
from gemmcheck.core.candidate import Tile
from gemmcheck.core.results import Finding
from gemmcheck.core.target import Target
from gemmcheck.oracle.fault_models import MODELS
from gemmcheck.problem import Problem

EPILOGUE = """
    operator()<bhalf_t, float, bhalf_t>(bhalf_t& y, const float& x0, const bhalf_t& x1) const
    {{
        const float y_tmp  = alpha_ * x0 + beta_ * x1_tmp;
        y                  = {};
    }};
"""


def wrong(predicted_by):
    facts = {"trial": "integers", "symptom": "value", "everywhere": False, "predicted_by": predicted_by}
    return Finding("wrong-result", "", facts=facts)


WRONG = wrong(list(MODELS))


@pytest.fixture
def explain(tmp_path, ck):
    def explain(text, splits=1, assigns="y_tmp", finding=WRONG):
        header = tmp_path / known_issue_facts._EPILOGUES
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_text(EPILOGUE.format(assigns))
        problem, finding = Problem.parse(text), dataclasses.replace(finding)
        instance = Instance("any", False, "f16-rr", Tile(16, 16, 64), 64, "MNK", "v1", (8, 8, 8))
        facts = known_issue_facts.facts(problem, instance, splits, dataclasses.replace(ck, package=tmp_path))
        known = KnownIssues(Target("gfx942", True, versions={"torch": "2.13.0", "triton": "3.7.1"}))
        known.label([finding], {"backend": "ck", **problem_facts(problem), **facts})
        return finding.known

    return explain


@pytest.mark.parametrize(
    ("problem", "splits", "known"),
    [
        ("addmm-f16-8x8x64-bias8", 4, "ck-split-k-repeats-bias"),
        ("addmm-f16-8x8x64-bias8", 1, None),
        ("addmm-f16-8x8x64-bias8-beta0", 4, None),
        ("mm-f16-8x8x64", 4, None),
        ("bmm-bf16-2x8x8x8-a0:8:1", 1, "ck-assumes-dense-batches"),
        ("bmm-bf16-2x8x8x8-b64:1:8", 1, None),
        ("bmm-bf16-1x8x8x8-a0:16:1", 1, None),
        ("addmm-bf16-8x8x8-bias8", 1, "ck-bf16-epilogue-casts"),
        ("mm-bf16-8x8x8", 1, None),
        ("mm-bf16-65536x65536x8", 1, "ck-size-limit-misses"),
        ("mm-bf16-32768x32768x8", 1, None),
    ],
)
def test_a_wrong_value_is_known_only_where_the_fault_causes_it(explain, problem, splits, known):
    assert explain(problem, splits) == known
    assert explain(problem, splits, finding=wrong([])) is None


def test_bf16_addmm_must_be_right_with_a_ck_that_converts(explain):
    assert explain("addmm-bf16-8x8x8-bias8", assigns="type_convert<bhalf_t>(y_tmp)") is None


def test_a_stray_write_is_new_whatever_the_batch_strides(explain):
    write = Finding("out-of-bounds", "", facts={"access": "write", "operand": "out"})
    assert explain("bmm-bf16-2x8x8x8-a0:8:1", finding=write) is None
