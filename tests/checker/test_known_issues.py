import pytest

from gemmcheck.checker import known_issues
from gemmcheck.core.results import Finding
from gemmcheck.core.target import Target
from gemmcheck.support.errors import BadInput
from gemmcheck.support.files import SUITES

ENTRY = known_issues.KnownIssue(
    "x",
    "title",
    ["race"],
    "repro",
    versions={"torch": ">=2.13,<2.16"},
    targets=["gfx942"],
    when={"k": {"min": 64}},
)


def label(finding, facts, torch="2.13.0", name="gfx942"):
    known_issues.KnownIssues(Target(name, True, versions={"torch": torch}), [ENTRY]).label([finding], facts)
    return finding.known


@pytest.mark.parametrize(
    ("torch", "expected"),
    [("2.13.0a0+git1234", "x"), ("2.14.1+rocm7.1", "x"), ("2.16.0.dev20261201", None), ("2.9.1", None)],
)
def test_a_build_counts_as_the_release_that_it_leads_to(torch, expected):
    assert label(Finding("race", ""), {"k": 64}, torch) == expected


def test_an_entry_hides_nothing_that_differs_from_it():
    assert label(Finding("wrong-result", ""), {"k": 64}) is None
    assert label(Finding("race", ""), {"k": 63}) is None
    assert label(Finding("race", ""), {}) is None
    assert label(Finding("race", ""), {"k": 64}, name="gfx950") is None


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("", "would hide every finding"),
        ("wen = { k = 1 }", "'wen'"),
        ("when = { k = { above = 1 } }", "only `min` and `max`"),
        ("message = 'x'\nversions = { torch = 'new' }", "'new'"),
        ("message = '('", "unterminated"),
    ],
)
def test_a_bad_entry_is_named(tmp_path, lines, cause):
    path = tmp_path / "known.toml"
    path.write_text(f"format_version = 1\n[[issue]]\nid='x'\ntitle='t'\nrepro='r'\nkinds=['race']\n{lines}")
    with pytest.raises(BadInput, match=r"known\.toml: issue 1") as error:
        known_issues.load(path)
    assert cause in str(error.value)


@pytest.mark.parametrize("issue", known_issues.load(), ids=lambda issue: issue.id)
def test_every_entry_is_pinned_by_a_suite(issue):
    """Otherwise nothing would report it once it stops reproducing."""
    assert any(f'"{issue.id}"' in path.read_text() for path in SUITES.rglob("*.py"))


@pytest.mark.parametrize(
    ("wanted", "matches"),
    [([[0, 2]], True), ([[0, 16]], False), (2, True), (16, False), ({"min": 1}, True), ({"min": 3}, False)],
)
def test_a_fact_that_is_a_list_matches_as_a_whole_or_by_an_item(wanted, matches):
    issue = known_issues.KnownIssue("sweep", "A wrong sweep", ["rewritten"], "", when={"sweep": wanted})
    assert issue.explains(Finding("rewritten", ""), {"sweep": [0, 2]}) is matches
