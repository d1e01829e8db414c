import math
import random

import pytest

from gemmcheck.timing.intervals import REPLAY, Estimate, confirmed, paired, referenced


def noisy(time, seed, rounds=60, noise=0.002):
    generator = random.Random(seed)
    return [time * generator.gauss(1, noise) for _ in range(rounds)]


@pytest.mark.parametrize(("ratio", "verdict"), [(1.01, "slower"), (0.99, "faster"), (1, "same")])
def test_the_interval_holds_the_true_ratio(ratio, verdict):
    estimate = paired(noisy(100 * ratio, 1), noisy(100, 2))
    assert estimate.low < ratio < estimate.high
    assert estimate.verdict == verdict


def test_drift_that_both_kernels_share_cancels():
    drift = [1 + number / 100 for number in range(60)]
    new, old = (
        [time * factor for time, factor in zip(noisy(100, seed), drift, strict=True)] for seed in (1, 2)
    )
    assert paired(new, old).verdict == "same"


def test_a_steady_difference_below_the_smallest_effect_is_not_slower():
    assert paired([100.2] * 1000, [100] * 1000).verdict == "same"


def test_a_few_interrupted_rounds_do_not_move_the_verdict():
    assert paired([900] * 5 + noisy(100, 1, 55), noisy(100, 2)).verdict == "same"


def test_noise_that_could_hide_a_slowdown_is_inconclusive():
    assert paired(noisy(100, 1, noise=0.1), noisy(100, 2, noise=0.1)).verdict == "inconclusive"


def test_too_few_rounds_give_no_bounds():
    estimate = paired([200] * 7, [100] * 7)
    assert (estimate.low, estimate.high, estimate.verdict) == (0, math.inf, "inconclusive")


def test_the_ends_are_the_sign_tests_order_statistics():
    # Of 20 fair coins, at most 3 show heads with probability 0.0013, and at most 4 with 0.0059.
    estimate = paired([math.exp(number) for number in range(20)], [1] * 20)
    assert math.log(estimate.low) == pytest.approx(3, abs=REPLAY.systematic)
    assert math.log(estimate.high) == pytest.approx(16, abs=REPLAY.systematic)


def test_more_cases_widen_each_interval():
    new, old = noisy(100, 1, noise=0.01), noisy(100, 2, noise=0.01)
    assert paired(new, old, cases=1000).high > paired(new, old).high


def sessions(*times):
    return [(noisy(time, seed), noisy(200, seed + 10)) for seed, time in enumerate(times)]


@pytest.mark.parametrize(
    ("times", "verdict"),
    [
        ((106, 106, 106, 106, 90), "slower"),
        ((100, 100, 100, 100, 117), "same"),
        ((100, 100, 110, 110, 110), "inconclusive"),
        ((200, 200, 200, 200), "inconclusive"),
    ],
)
def test_four_of_five_sessions_must_agree(times, verdict):
    assert referenced(sessions(*times), sessions(100, 100, 100, 100, 100)).verdict == verdict


def test_noisy_sessions_that_happen_to_agree_are_inconclusive():
    noisy = [[[80, 100, 125] * 10 + [80, 125] * 14 + [100, 100], [100] * 60]] * 5
    assert referenced(noisy, noisy).verdict == "inconclusive"


def test_a_reference_cancels_the_clock_and_earns_a_wider_interval():
    estimate = referenced([(noisy(110, 1), noisy(220, 2))] * 5, sessions(100, 100, 100, 100, 100))
    assert estimate.verdict == "same"
    assert estimate.high > paired(noisy(100, 1), noisy(100, 3)).high + 0.01


@pytest.mark.parametrize(
    ("seen", "verdict"),
    [
        ("same", "same"),
        ("faster", "faster"),
        ("slower slower", "slower"),
        ("slower same", "same"),
        ("inconclusive same", "same"),
        ("slower inconclusive slower", "slower"),
        ("inconclusive inconclusive slower", "inconclusive"),
        ("slower inconclusive inconclusive", "inconclusive"),
    ],
)
def test_slower_stands_only_when_it_is_seen_twice(seen, verdict):
    estimates = (Estimate(1, 1, 1, each, "replay") for each in seen.split())
    assert confirmed(next(estimates), estimates.__next__).verdict == verdict
    assert not list(estimates)
