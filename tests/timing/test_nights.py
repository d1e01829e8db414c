"""From one night to the next on a pretended GPU: tolerance, drift, partial runs, and what may be accepted."""

import json
import shutil

import pytest

from gemmcheck.commands import cli
from gemmcheck.timing import baseline, verdicts
from gemmcheck.timing.comparison import CaseResult

SQUARE = "mm-f16-2048x2048x2048"
TRITON, ATEN = (SQUARE, "triton"), (SQUARE, "aten")


class Nights:
    def __init__(self, run_pytest, folder, saved):
        self._run, self.folder = run_pytest, folder
        self.accepted, self.new = shutil.copy(saved, folder / "accepted.json"), folder / "new.json"

    def run(self, *words, **gpu):
        """Sets `case` to Triton's result, and returns the exit status."""
        files = ["--gemm-baseline", self.accepted, "--gemm-save-baseline", self.new, "--gemm-report", "out"]
        done = self._run(self.folder, "-k", SQUARE, *files, *words, **gpu)
        cases = json.loads((self.folder / "out/results.json").read_text())["baseline"]["cases"]
        self.out, self.case = done.stdout, next(each for each in cases if each["backend"] == "triton")
        return done.returncode

    def accept(self, *words):
        return cli.main(["accept", str(self.new), str(self.accepted), *words])

    def accepted_code(self):
        return baseline.read(self.accepted).cases[TRITON].winner.code


@pytest.fixture
def nights(run_pytest, tmp_path, saved):
    return Nights(run_pytest, tmp_path, saved)


def taking(microseconds):
    return {"kernels": {"large": [f"code{microseconds}", microseconds]}}


def test_slowdowns_within_the_tolerance_pass_until_their_sum_is_reported(nights):
    assert nights.run(**taking(101.2)) == 1
    assert nights.run("--gemm-tolerance=2", **taking(101.2)) == 0
    assert (nights.case["note"], nights.case["warnings"]) == ("within the tolerance of 2%", [])
    assert nights.accept() == 0
    assert nights.run("--gemm-tolerance=2", **taking(102.6)) == 0
    assert nights.case["trend"]["drift"] == pytest.approx(1.026, abs=0.003)
    assert "warning: changes that each passed add up to +2." in nights.out
    assert "changes that each passed add up" in (nights.folder / "out/summary.md").read_text()


@pytest.mark.parametrize(("low", "drift"), [(0.99, 1), (1.01, 1.01)])
def test_an_inconclusive_night_adds_to_the_drift_only_what_it_established(low, drift):
    noisy = CaseResult(problem=SQUARE, backend="triton", verdict="inconclusive", method="replay")
    noisy.ratio, noisy.interval = 1.04, [low, 1.09]
    result = verdicts._with_trend(noisy, baseline.Trend(), 0.02, was_slower=False)
    assert (result.trend.drift, result.warnings) == (drift, [])


def test_a_case_that_stays_inconclusive_is_reported(nights, edited):
    def twice_before(document):
        for case in document["timings"]:
            case["trend"]["inconclusive_runs"] = 2

    shutil.copy(edited(nights.accepted, twice_before), nights.accepted)
    nights.run(noise=0.2)
    assert nights.case["warnings"] == ["it has been inconclusive in 3 runs in a row, so nothing guards it"]


def test_a_slower_night_is_accepted_only_case_by_case_or_by_force(nights, capsys):
    assert nights.run(aten=90, **taking(105)) == 1
    assert (nights.accept(), nights.accepted_code()) == (1, "bbb")
    assert f"{SQUARE}-aten, {SQUARE}-triton" in capsys.readouterr().out
    assert nights.accept("--case", "mm-f16-9x9x9") == 2

    def aten():
        return baseline.read(nights.accepted).cases[ATEN].figure

    before = aten()
    assert nights.accept("--case", f"{SQUARE} Triton") == 0
    assert (nights.accepted_code(), aten()) == ("code105", before)
    assert nights.accept("--force") == 0
    assert aten() != before


def test_a_case_that_measured_slower_and_was_skipped_never_becomes_the_baseline(nights, edited):
    def doubt(document):
        document["timings"][-1]["trend"].update(verdict="inconclusive", was_slower=True)

    assert nights.run(**taking(100)) == 0
    shutil.copy(edited(nights.new, doubt), nights.new)
    assert (nights.accept(), nights.accepted_code()) == (3, "bbb")
    assert (nights.accept("--force"), nights.accepted_code()) == (0, "bbb")


def test_a_partial_run_keeps_the_other_cases_and_drops_those_that_are_gone(
    run_pytest, saved, edited, compare
):
    def add_one(document):
        document["timings"].append(document["timings"][0] | {"problem": "mm-f16-9x9x9"})

    path = edited(saved, add_one)
    done = run_pytest(path.parent, "-k", SQUARE, f"--gemm-save-baseline={path}")
    assert f"saved 2 cases to {path}, which also keeps 4 that this run left out" in done.stdout
    assert baseline.read(path).cases.keys() == baseline.read(saved).cases.keys()
    status, document, _ = compare(saved, path, "--no-replay")
    assert (status, str(document).count("only took it over") >= 4) == (3, True)


def test_cold_timings_say_so_and_are_not_compared_with_warm_ones(run_pytest, saved, tmp_path, compare):
    done = run_pytest(tmp_path, "-k", SQUARE, "--gemm-l2=COLD", "--gemm-save-baseline=cold.json")
    cold = baseline.read(tmp_path / "cold.json")
    assert ("with a cold L2 cache" in done.stdout, cold.l2) == (True, "cold")
    assert cold.cases[TRITON].figure > 1.5 * baseline.read(saved).cases[TRITON].figure
    status, _, err = compare(saved, tmp_path / "cold.json")
    assert (status, "a warm L2 cache" in err) == (2, True)
    assert run_pytest(tmp_path, "--gemm-baseline=cold.json").returncode == 2
