"""TunableOp logs each GEMM under the right key and, if asked, with the right BLAS_PARAMS.

The log once worked for offline recording and was empty for online tuning:
https://github.com/pytorch/pytorch/pull/148979
"""

import pytest

from gemmcheck.tunableop import rules


def require_none(violations):
    __tracebackhide__ = True
    if violations:
        pytest.fail("\n".join(violations), pytrace=False)


@pytest.mark.parametrize("mode", ["online", "untuned", "online_log_off", "untuned_log_off"])
def test_each_call_is_logged_once_under_its_predicted_key(logs, mode):
    require_none(rules.wrong_keys(logs.log(mode), logs.calls, rocm=logs.rocm))


@pytest.mark.parametrize("mode", ["online", "untuned"])
def test_every_field_of_blas_params_has_its_predicted_value(logs, mode):
    assert logs.log(mode).rows
    require_none(rules.wrong_blas_params(logs.log(mode), logs.calls))


def test_online_tuning_and_offline_recording_log_the_same(logs):
    assert logs.log("online").payloads == logs.log("untuned").payloads


@pytest.mark.parametrize("mode", ["online_log_off", "untuned_log_off"])
def test_with_the_log_off_no_row_has_blas_params(logs, mode):
    assert logs.log(mode).keys == logs.log("online").keys
    require_none([line for line in logs.texts[mode].splitlines() if "BLAS_PARAMS" in line or "{" in line])


@pytest.mark.parametrize("mode", ["online", "online_log_off"])
def test_a_results_file_has_the_validators_and_a_solution_and_time_for_each_key(logs, mode):
    log = logs.log(mode)
    require_none(rules.wrong_validators(log, rocm=logs.rocm) + rules.wrong_results(log, rocm=logs.rocm))
    assert logs.torch.startswith(dict(log.validators)["PT_VERSION"])


@pytest.mark.parametrize("mode", ["untuned", "untuned_log_off"])
def test_an_untuned_file_has_neither_validators_nor_solutions(logs, mode):
    assert (logs.log(mode).validators, logs.log(mode).solutions) == ([], {})
