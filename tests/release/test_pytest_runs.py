"""Real pytest runs take the release's options and test cases, and write the keys that it wrote."""

import json

import pytest

HEADING = """
import pytest

from gemmcheck.checker import Request
from gemmcheck.problem import Problem
"""
NO_KERNEL = "def test_nothing(): pass"
# The first test is "Adding a case" in the release's docs/design.md, word for word.
FROM_THE_MANUAL = """
@pytest.mark.tier("premerge")
def test_a_padded_a_with_an_odd_offset(gemm):
    gemm.check(Problem.parse("bmm-bf16-3x96x80x72-a9000:90:1+1"))


TINY = Problem("mm", "f16", 16, 16, 16)
FIRST = Request(TINY, Request(TINY).backend, (), 1)


@pytest.mark.needs("mi", "emulator", "tf32")
@pytest.mark.parametrize("case", [FIRST], ids=str)
def test_a_request(gemm, case):
    assert len(gemm.check(case).candidates) == 1


def test_generated_cases(gemm):
    from hypothesis import strategies

    assert gemm.holds_for(strategies.just(FIRST), examples=(1, 1, 1))


@pytest.mark.needs("gpu", "rocm", "ck")
def test_on_a_gpu(gemm):
    gemm.check(FIRST)


@pytest.mark.tier("nightly")
def test_at_night(gemm):
    gemm.check(FIRST)
"""
KNOWN_ISSUE = """
@pytest.mark.known_issue("template-reads-ignored-bias")
def test_beta_0(gemm):
    gemm.check(Request(Problem.parse("addmm-f16-16x16x16-beta0"), max_candidates=1))
"""


@pytest.fixture
def run(python, tmp_path):
    """The ended process, and its results.json if it wrote one."""

    def run(source, *words):
        (tmp_path / "test_it.py").write_text(HEADING + source)
        plugins = ["-pxdist.plugin", "-ppytest_benchmark.plugin", "-pgemmcheck.plugin", "-pgemmcheck.harness"]
        words = [*plugins, "--strict-markers", "--gemm-report", "report", *words]
        done = python("-m", "pytest", *words, cwd=tmp_path, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
        results = tmp_path / "report/results.json"
        return done, json.loads(results.read_text()) if results.exists() else None

    return run


def outcomes(results):
    return {test["id"].removeprefix("test_it.py::"): test["outcome"] for test in results["tests"]}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", {"tier": "smoke", "seed": 0, "strict": False}),
        ("--gemm-target auto --gemm-tier smoke --gemm-budget 10", {"tier": "smoke", "seed": 0}),
        ("--gemm-target gpu --gemm-tier premerge --gemm-budget 9.5", {"tier": "premerge", "seed": 0}),
        ("--gemm-target gfx90a --gemm-tier nightly --gemm-seed 7", {"tier": "nightly", "seed": 7}),
        ("--gemm-target gfx942 --gemm-strict", {"strict": True}),
        ("--gemm-target=GFX950 --gemm-tier=Premerge --gemm-require=", {"tier": "premerge"}),
    ],
)
def test_the_released_options_are_accepted(line, expected, run):
    done, results = run(NO_KERNEL, *line.split())
    assert done.returncode == 0, done.stdout + done.stderr
    assert {key: results[key] for key in expected} == expected


def test_a_workload_is_read(run, tmp_path):
    (tmp_path / "table.csv").write_text("m,n,k\n16,24,32\n")
    done, results = run(NO_KERNEL, "--gemm-shapes", "table.csv")
    assert (done.returncode, "--gemm-shapes=table.csv" in results["arguments"]) == (0, True)


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("--gemm-target gfx942 --gemm-require gpu,rocm,ck", 1, "rocm: needs"),
        ("--gemm-shapes missing.csv", 2, "missing.csv"),
        ("--gemm-baseline missing.json", 2, "missing.json"),
        ("--gemm-save-baseline new.json", 3, "nothing was measured"),
        ("--gemm-budget 1e-9", 3, "budget was spent"),
        ("--gemm-tier weekly", 4, "weekly"),
    ],
)
def test_a_run_that_cannot_go_ahead_exits_as_it_did(line, status, said, run):
    done, _ = run(NO_KERNEL, *line.split())
    assert done.returncode == status
    assert said in done.stdout + done.stderr


@pytest.mark.slow
def test_cases_that_follow_the_released_manual_pass(run, lost_keys, tmp_path):
    done, results = run(FROM_THE_MANUAL, "--gemm-target", "gfx942", "--gemm-tier", "premerge")
    assert done.returncode == 0, done.stdout + done.stderr
    assert outcomes(results) == {
        "test_a_padded_a_with_an_odd_offset": "passed",
        "test_a_request[mm-f16-16x16x16]": "passed",
        "test_generated_cases": "passed",
        "test_on_a_gpu": "skipped",
    }
    assert (results["format"], results["verdict"], results["exit_status"]) == ("gemmcheck results", "pass", 0)
    assert lost_keys("results.json, pass", results) == []
    written = {path.name for path in (tmp_path / "report").iterdir()}
    assert written >= {"results.json", "junit.xml", "summary.md", "index.html"}


@pytest.mark.usefixtures("needs_the_ignored_bias_fault")
def test_a_known_issue_xfails_and_a_baseline_that_is_not_compared_is_incomplete(run, kept, lost_keys):
    baseline = kept.path("costs_gfx942.json")
    done, results = run(KNOWN_ISSUE, "--gemm-target", "gfx942", "--gemm-baseline", baseline)
    assert (done.returncode, results["verdict"], outcomes(results)["test_beta_0"]) == (
        3,
        "incomplete",
        "xfailed",
    )
    assert lost_keys("results.json, incomplete", results) == []


@pytest.mark.usefixtures("needs_the_ignored_bias_fault")
def test_a_known_issue_fails_a_strict_run(run, lost_keys):
    done, results = run(KNOWN_ISSUE, "--gemm-target", "gfx942", "--gemm-strict")
    assert (done.returncode, results["verdict"], outcomes(results)["test_beta_0"]) == (1, "fail", "failed")
    assert lost_keys("results.json, fail", results) == []


@pytest.mark.parametrize("part", ["suites/bmm", "bmm/test_bmm.py"])
def test_gemmcheck_run_finds_a_part_of_the_suites_from_any_folder(part, python):
    done = python("-m", "gemmcheck", "run", part, "--collect-only", "-q", "--gemm-tier", "premerge")
    assert done.returncode == 0, done.stdout + done.stderr
    assert {line.split("/")[1] for line in done.stdout.splitlines() if "::" in line} == {"bmm"}
