"""How the suite's calls are divided among processes, and fitted to a budget."""

import pytest

from gemmcheck.tunableop.generated_calls import calls_for, count_within, in_precision


def test_no_process_mixes_f32_and_tf32(checker):
    calls = calls_for(checker.target, 8, seed=0)
    plain, tf32 = (in_precision(calls, tf32=each) for each in (False, True))
    assert len(plain) + len(tf32) == len(calls)
    assert {call.problem.dtype for call in tf32} == {"tf32"}
    assert {call.problem.dtype for call in plain} >= {"f32", "f16"}
    assert "tf32" not in {call.problem.dtype for call in plain}


@pytest.mark.parametrize("seconds_a_call", [2, 5])
def test_the_calls_that_a_budget_allows_can_be_tuned_three_times_within_it(checker, seconds_a_call):
    calls = calls_for(checker.target, count_within(720, seconds_a_call), seed=0)
    assert 360 < 3 * seconds_a_call * len(calls) <= 720
