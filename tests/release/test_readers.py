"""The release's files open whole, where no command shows all that was read.

The only file here that uses private names. When they move, change the imports and keep the figures.
"""

import base64
import sys
import zlib

import pytest

from gemmcheck.checker.known_issues import load as read_known_issues
from gemmcheck.gate.config_list import read as read_config_list
from gemmcheck.gate.snapshot import read as read_snapshot
from gemmcheck.oracle import golden
from gemmcheck.problem import Problem
from gemmcheck.report.folder import write as write_report
from gemmcheck.timing.baseline import read as read_baseline

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def as_read(value, written):
    """The attributes of `value` that the file has a key for."""
    return {key: getattr(value, key) for key in written}


def test_a_snapshot_gives_every_config_and_kernel(released):
    written = released.json("snapshot_gfx942.json")
    snapshot = read_snapshot(released.path("snapshot_gfx942.json"))
    configs = 36 if released.is_full else 2
    assert (snapshot.target.name, snapshot.target.versions["triton"]) == ("gfx942", "3.7.1")
    assert (len(snapshot.configs), len(snapshot.offerings)) == (configs, 21)
    for config, entry in zip(snapshot.configs, written["configs"], strict=True):
        assert as_read(config, entry) == entry
    for text, stored in written["problems"].items():
        offering = snapshot.offerings[Problem.parse(text)]
        assert len(offering.kernels) == configs
        assert [[str(config) for config in pair] for pair in offering.entries] == stored["entries"]
        for recorded, kernel in zip(offering.kernels, stored["kernels"], strict=True):
            assert as_read(recorded, kernel) == kernel


@pytest.mark.parametrize("name", ["timing_before.json", "timing_slower.json"])
def test_a_timing_baseline_gives_every_sample_and_stored_kernel(name, released):
    cases, written = read_baseline(released.path(name)).timings, released.json(name)["timings"]
    binaries = 0
    for case, stored in zip(cases, written, strict=True):
        assert (case.offered, len(case.history)) == (stored["offered"], len(stored["history"]))
        for timed, entry in ((case.winner, stored["winner"]), (case.reference, stored["reference"])):
            binary = entry.pop("binary")
            assert as_read(timed, entry) == entry
            if binary:
                binaries += 1
                content, dispatch = binary.pop("content"), binary.pop("dispatch")
                assert timed.binary.content == zlib.decompress(base64.b64decode(content))
                assert as_read(timed.binary.dispatch, dispatch) == dispatch
                assert as_read(timed.binary, binary) == binary
    assert (len(cases), binaries) == ((12, 18) if released.is_full else (2, 3))


@pytest.mark.parametrize(
    ("name", "candidates", "summary"),
    [
        (
            "results_emulated.json",
            298,
            ["42 new findings", "19 passed, 2 failed", "291 passed", "34 of 578 elements", "5,126,530"],
        ),
        (
            "results_timings.json",
            124,
            ["6 new findings", "6 passed, 6 failed", "122 passed", "NVIDIA H100", "6 slower, 6 same"],
        ),
    ],
    ids=["emulated", "timings"],
)
def test_results_render_with_every_problem_and_candidate(name, candidates, summary, released, tmp_path):
    write_report(tmp_path, released.json(name), None)
    markdown, page = ((tmp_path / each).read_text(encoding="utf-8") for each in ("summary.md", "index.html"))
    results = [result for test in released.json(name)["tests"] for result in test["results"]]
    names = [candidate["name"] for result in results for candidate in result["candidates"]]
    assert len(names) == candidates
    assert [text for text in summary if text not in markdown] == []
    assert [text for text in [*names, *(each["problem"] for each in results)] if text not in page] == []


def test_a_config_list_gives_every_key_of_every_config(released):
    path = released.path("config_list.toml")
    listing, written = read_config_list(path), tomllib.loads(path.read_text(encoding="utf-8"))["config"]
    assert listing.extends
    assert [config.BLOCK_K for config in listing.configs] == [256, 128, 16, 256, 64]
    for config, entry in zip(listing.configs, written, strict=True):
        assert as_read(config, entry) == entry


def test_known_issues_give_every_key_of_every_entry(released):
    path = released.path("known_issues.toml")
    issues, written = read_known_issues(path), tomllib.loads(path.read_text(encoding="utf-8"))["issue"]
    assert (len(issues), issues[-1].id) == (39, "exhaustive-list-divides-by-zero")
    for issue, entry in zip(issues, written, strict=True):
        assert as_read(issue, entry) == entry


@pytest.mark.parametrize(
    ("problem", "count", "first"),
    [("mm-f16-17x15x31", 255, 135.375), ("baddbmm-bf16-2x17x15x31-bias15-alpha2-beta0.5", 510, -135)],
)
def test_golden_values_give_every_element(problem, count, first, kept, monkeypatch):
    name = f"golden/{problem}.json"
    monkeypatch.setattr(golden, "path_of", lambda *_: kept.path(name))
    values = golden.load(Problem.parse(problem))
    assert (len(values), values[0]) == (count, first)
    assert values == [float(word) for row in kept.json(name)["rows"] for word in row.split()]
