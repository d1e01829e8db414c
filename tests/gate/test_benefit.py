"""The benefit analysis, on made-up timings."""

import itertools
import random
from dataclasses import replace

import numpy as np
import pytest

from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.gate import config_list, render, smallest_list, workload_timing
from gemmcheck.gate.benefit import Benefit, ProblemTimings
from gemmcheck.problem import Problem

A, B, C, D = (TritonConfig(16, 16, 16, GROUP_M=number) for number in range(1, 5))


def samples(times, draw, bias=0.0):
    """`bias` favours an arm in every round of one measurement, as its place in memory does."""
    centres = [time * draw.gauss(1, bias) for time in times]
    return [[centre * draw.gauss(1, 0.002) for _ in range(60)] for centre in centres]


def timings(times, base, new, *, calls=1, aten=1e6, bias=0.0, draw=random.Random(0)):  # noqa: B008
    arms = {config: arm for arm, config in enumerate(times)}
    choosing, judging = (samples([*times.values(), aten], draw, bias) for _ in range(2))
    base, new = ({config: arms[config] for config in side} for side in (base, new))
    return ProblemTimings(Problem("mm", "f16", 8, 8, 8), calls, base, new, len(arms), choosing, judging)


def test_the_gain_is_weighted_by_calls_and_credited_to_the_winner():
    benefit = Benefit(
        [
            timings({A: 10, B: 5, C: 20}, [A], [A, B, C], calls=8),
            timings({A: 120, B: 200, C: 130}, [A], [A, B, C]),
        ]
    )
    assert benefit.total.low < 160 / 200 < benefit.total.high < 0.81
    assert [winners.new for winners in benefit.winners()] == [B, A]
    assert (benefit.share(B).wins, benefit.share(B).estimate) == (1, benefit.total)
    assert benefit.share(C).wins == 0


def test_a_gain_that_aten_already_has_is_none_with_aten():
    benefit = Benefit([timings({A: 10, B: 8}, [A], [A, B], aten=7)])
    assert (benefit.total.verdict, benefit.total_with_aten.verdict) == ("faster", "same")


def test_a_removed_winner_shows_as_a_loss():
    benefit = Benefit([timings({A: 10, B: 11, C: 30}, [A, B, C], [B])])
    assert benefit.share(A, removed=True).estimate.ratio == pytest.approx(1.1, abs=0.003)
    assert benefit.share(C, removed=True).wins == 0


def test_noise_passes_as_benefit_only_if_winners_are_judged_on_the_samples_that_chose_them():
    copies = {TritonConfig(16, 16, 16, GROUP_M=number): 10 for number in range(40)}
    original, draw = list(copies)[:1], random.Random(1)
    workload = [timings(copies, original, copies, bias=0.003, draw=draw) for _ in range(20)]
    assert Benefit(workload).total.verdict == "same"
    assert Benefit([replace(each, judging=each.choosing) for each in workload]).total.verdict == "faster"


def test_the_shortest_list_may_leave_out_the_best_all_rounder():
    rows = [{A: 10, B: 30, C: 12, D: 10.01}, {A: 30, B: 10, C: 12, D: 31}]
    short = Benefit([timings(row, [A, C], [B, C, D]) for row in rows]).smallest()
    assert (len(short.configs), short.proven) == (2, True)
    assert B in short.configs
    assert short.estimate.ratio < 1.01


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("most_subsets", [0, 1000])
def test_no_shorter_list_than_a_proven_one_will_do(monkeypatch, seed, most_subsets):
    monkeypatch.setattr(smallest_list, "_MOST_SUBSETS", most_subsets)
    costs = np.random.default_rng(seed).uniform(1, 1.1, (9, 8))
    costs[costs > 1.09] = np.inf

    def will_do(columns):
        return costs[:, list(columns)].min(axis=1).sum() <= 1.01 * costs.min(axis=1).sum()

    chosen, proven = smallest_list.shortest(costs, 0.01)
    assert will_do(chosen)
    assert proven or not most_subsets
    if proven and len(chosen) > 1:
        assert not any(map(will_do, itertools.combinations(range(8), len(chosen) - 1)))


@pytest.fixture
def timed_gate(gate, checker, monkeypatch, tmp_path):
    """Kernels are checked in the emulator, and take as many microseconds as their tile is deep."""

    def measure(_checker, _problem, arms, _plan=None):
        return samples([arm.tile.k if arm.tile else 1000 for arm in arms], random.Random(0))

    monkeypatch.setattr(workload_timing, "measure", measure)
    monkeypatch.setattr(checker, "target", replace(checker.target, emulated=False))
    (tmp_path / "shapes.csv").write_text("op,m,n,k,dtype,calls\nmm,64,64,64,f16,3\n")
    return lambda *words: gate(*words, "--shapes", tmp_path / "shapes.csv")


def test_a_timed_change_passes_and_its_smallest_list_is_written(timed_gate, listing, tmp_path):
    base = listing("32x32x32", extends=False, name="base.toml")
    new = listing("32x32x32", "32x32x16", "32x32x64", extends=False)
    status, report = timed_gate(new, "--base", base, "--smallest-list", tmp_path / "smallest.toml")
    assert (status, report["verdict"], report["warnings"]) == (0, "pass", {"no-benefit"})
    assert [each["wins"] for each in report["configs"]] == [1, 0]
    assert report["benefit"]["gain"]["value"] == pytest.approx(0.5, abs=0.003)
    assert config_list.read(tmp_path / "smallest.toml").configs == (TritonConfig(32, 32, 16),)
    assert "+50.0%" in render.as_text(report)


def test_a_change_that_slows_the_workload_fails(timed_gate, listing):
    base = listing("32x32x32", "32x32x16", extends=False, name="base.toml")
    status, report = timed_gate(listing("32x32x32", extends=False), "--base", base)
    assert (status, report["errors"], report["removed"][0]["wins"]) == (1, {"slower"}, 1)
