"""The statistics on samples from real GPUs. docs/timing.md says how they were taken."""

import importlib
import random

import pytest

from gemmcheck.support.files import FIXTURES


@pytest.fixture
def verdicts(monkeypatch):
    monkeypatch.syspath_prepend(FIXTURES.parent)
    return importlib.import_module("benchmarks.verdicts")


def share(verdicts, verdict, *arguments, **options):
    counts = verdicts.tally(verdicts.comparisons(*arguments, **options))
    return counts[verdict] / counts.total()


@pytest.mark.parametrize("again", [True, False])
@pytest.mark.parametrize("method", ["replay", "reference"])
def test_200_unchanged_kernels_raise_no_alarm(verdicts, method, again):
    counts = verdicts.tally(verdicts.comparisons(verdicts.load(method)["processes"], method, again=again))
    assert (counts.total(), counts["slower"], counts["faster"]) == (200, 0, 0)
    assert counts["same"] >= 190


@pytest.mark.parametrize(
    ("method", "more_k", "scale"),
    [("replay", "0", 1.02), ("replay", "0", 1.01), ("reference", "5", 1), ("reference", "0", 1.05)],
)
def test_a_slowdown_is_found_95_times_in_100(verdicts, method, more_k, scale):
    assert share(verdicts, "slower", verdicts.load(method)["processes"], method, more_k, scale) >= 0.95


def test_2_percent_more_k_is_always_found_where_it_costs_1_percent(verdicts):
    found = verdicts.comparisons(verdicts.load("replay")["processes"], "replay", "2")
    slowed = {name: each for name, each in found.items() if max(estimate.ratio for estimate in each) > 1.01}
    assert verdicts.tally(slowed) == {"slower": 160}


def test_false_alarms_without_replay_stay_rare_however_the_processes_are_grouped(verdicts):
    processes, generator, shares = verdicts.load("reference")["processes"], random.Random(0), []
    for _ in range(25):
        generator.shuffle(processes)
        shares.append(share(verdicts, "slower", processes, "reference"))
    assert sum(shares) / len(shares) < 0.002


def test_the_verdict_holds_on_another_card_and_another_timing_loop(verdicts):
    processes = verdicts.load("h200_20_processes")["processes"]

    def arranged(arrange):
        return [{shape: arrange(arms) for shape, arms in process.items()} for process in processes]

    replayed = arranged(lambda arms: {"old": arms["old"], "0": arms["same"], "2": arms["k2"]})
    referenced = arranged(lambda arms: {"0": [arms["old"], arms["eager"]], "5": [arms["k5"], arms["eager"]]})
    assert share(verdicts, "same", replayed, "replay") == 1
    assert share(verdicts, "slower", replayed, "replay", "2") == 1
    assert share(verdicts, "same", referenced, "reference") == 1
    assert share(verdicts, "slower", referenced, "reference", "5") == 1
