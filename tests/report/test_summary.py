"""summary.md and junit.xml."""

import html
import re

import pytest
from markdown_it import MarkdownIt
from reported_suite import AWKWARD

from gemmcheck.report import markdown
from gemmcheck.report.overview import Overview


def rendered(text):
    return MarkdownIt("commonmark").enable("table").render(text)


def test_one_fault_is_one_entry_with_what_its_candidates_share(mixed):
    summary = mixed.text("summary.md")
    assert summary.startswith("# gemmcheck: Failed: 4 new findings, 3 failed tests")
    assert re.findall("^### (.*)", summary, re.MULTILINE) == ["wrong-result in triton mm", "test failed"]
    assert "4 findings: 2 candidates, 2 problems, 2 tests. All of these candidates have kpack=2." in summary
    assert "gemmcheck check mm-f16-33x16x16 --config BLOCK_M=16,kpack=2" in summary


def test_known_issues_and_everything_unchecked_are_listed(mixed):
    summary = mixed.text("summary.md")
    for text in ["pytorch/issues/196596", "2 candidates unchecked", "1 test skipped", "1 problem sampled"]:
        assert text in summary


def test_timings_name_the_slower_case_and_what_changed(slower):
    summary = slower.text("summary.md")
    assert "triton changed from 3.7 to 3.8" in summary
    assert re.search(r"\| triton \| slower \|.* \+[23]\.\d% \(.*the machine code changed", summary)


def test_costs_are_never_called_time(slower):
    run = slower.results
    run["baseline"]["kind"] = "cost"
    section = markdown.render(Overview(run)).partition("## Costs")[2]
    assert "Now, instructions" in section
    assert "µs" not in section


@pytest.mark.parametrize(
    "text", [AWKWARD, "`", "a\\|b", "# a", "1. a", "a\n\n<hr>\n```\n- b", "_a_ &amp; ![b](c)"]
)
def test_text_stays_text_wherever_it_stands(mixed, slower, text):
    def page(text):
        run = mixed.results | {"stopped": text, "notes": [text], "errors": [text], "toolchains": [text]}
        run["baseline"] = slower.results["baseline"]
        run["baseline"]["cases"] = [
            case | {"note": text, "problem": text} for case in run["baseline"]["cases"]
        ]
        return rendered(markdown.render(Overview(run)))

    def tags(text):
        return [tag for tag in re.findall("<([^>]*)>", page(text)) if "code" not in tag]

    assert tags(text) == tags("plain")
    assert html.unescape(page(text)).count(" ".join(text.split())) >= 5


def test_the_summary_of_a_disaster_fits_a_github_comment(mixed):
    run = mixed.results | {"errors": ["x" * 10_000] * 1000, "notes": ["y" * 10_000] * 1000}
    assert len(markdown.render(Overview(run))) < 65_536


def test_junit_holds_every_test_and_its_text(mixed):
    assert [mixed.junit.get(key) for key in ("tests", "failures", "skipped", "errors")] == [
        "6",
        "3",
        "2",
        "0",
    ]
    assert AWKWARD.partition("\x1b")[0] in mixed.junit.find("testcase/failure").text
