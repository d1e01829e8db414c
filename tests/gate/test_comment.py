"""The comment for a pull request."""

import pytest

from gemmcheck.core.target import Target
from gemmcheck.gate import comment

LINK = "https://github.com/triton-lang/triton/issues/10290"


def finding(kind, number=0, **changes):
    config = {"BLOCK_M": 16, "BLOCK_N": number}
    message = "4 of 4 elements are wrong (integers trial); " + "and so on " * 200
    fields = {"kind": kind, "message": message, "known": None, "severity": "error", "forwarded": False}
    return (
        fields | {"problems": ["mm-f16-2x3x4"], "command": "gemmcheck check mm", "config": config} | changes
    )


@pytest.fixture
def document():
    share = {"compared": 9, "differing": 9, "executed": 3}
    unreached = [
        {"file": "torch/_inductor/kernel/mm.py", "line": each, "removed": False} for each in range(99)
    ]
    return Target("gfx942", True).to_json() | {
        "verdict": "fail",
        "new": "change.json",
        "base": "the installed torch",
        "side_versions": {side: {"torch": "2.13.0", "inductor": f"of{side}"} for side in ("new", "base")},
        "findings": [
            finding(kind, number, severity=severity)
            for kind in reversed(comment._KINDS)
            for severity in ("error", "warning")
            for number in range(40)
        ],
        "known_issues": {"kpack": {"title": "Triton is wrong", "link": LINK}},
        "source_diff": {
            "problem": "mm-f16-2x3x4",
            "lines": [f"+line {each} ```" * 40 for each in range(200)],
        },
        "configs": [{"change": "changed"}] * 40,
        "removed": [],
        "unchecked": ["a reason"] * 50,
        "coverage": {"problems": 5, "kernels": share, "functions": share, "changed_lines": 2}
        | {"unreached": unreached, "gaps": ["a gap"] * 9},
        "benefit": None,
        "notes": ["A note."] * 200,
    }


def test_it_fits_one_screen_whatever_fails(document):
    text = comment.as_markdown(document)
    assert text.count("\n") <= 36
    assert len(text) < 4500


def test_it_leads_with_the_verdict_and_the_gravest_cause(document):
    heading, _, cause, *_ = comment.as_markdown(document).split("\n")
    assert (
        heading == "### gemmcheck gate: fail. With this change, a matrix multiplication gives wrong results"
    )
    assert "for `mm` in f16 with M=2, N=3, K=4: 4 of 4 elements are wrong" in cause
    assert cause.endswith("The same goes for 39 more configs.")


def test_it_names_both_sides_and_links_a_known_issue(document):
    document["findings"] = [finding("wrong-result", known="kpack", forwarded=True)]
    text = comment.as_markdown(document)
    for part in (
        "torch 2.13.0",
        "ofnew",
        "ofbase",
        f"[known issue]({LINK})",
        "emulated gfx942, not on hardware",
    ):
        assert part in text
    assert "forwarded" not in text
