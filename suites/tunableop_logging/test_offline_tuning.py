"""What was recorded can be tuned offline and loaded again, and tuned GEMMs are right."""

import pytest

from gemmcheck.devices.current import NO_GPU
from gemmcheck.tunableop import process, rules
from gemmcheck.tunableop.offline import lost_key
from gemmcheck.tunableop.prediction import predict
from gemmcheck.tunableop.process import BLAS_LOG, LOADING, RESULTS, TUNING, UNTUNED

CUDA_ONLY = "_bias_None"  # the replay on meta tensors takes ROCm's keys
PINNED = {
    "offline-tuning-refuses-addmm": "GemmAndBiasTunableOp_Half_NN,nn_48_16_32_ld_48_32_48",
    "offline-tuning-drops-padding": "GemmTunableOp_Half_NT,nt_6_4_2_ld_6_6_6",
    "offline-tuning-clips-rows": "GemmTunableOp_Half_NN,nn_16_64_32_ld_16_40_16",
    "offline-tuning-mistakes-vectors": "GemmTunableOp_float_NN,nn_12_1_10_ld_12_0_12",
}


def lost_keys(replays):
    assert replays
    return [finding for replay in replays if (finding := lost_key(replay))]


@pytest.fixture(scope="module")
def on_meta(calls):
    """By key: what the installed torch's offline tuner does with each row that the calls can leave."""
    keys = [str(row.key) for call in calls for row in predict(call) if row.key.suffix != CUDA_ONLY]
    run = process.run(TUNING, tune_offline=[*keys, *PINNED.values()], visible=NO_GPU)
    return {replay.key: replay for replay in run.replays}


@pytest.fixture(scope="module")
def tuned_offline(in_fresh_process, live):
    _, runs = live
    return in_fresh_process(TUNING | BLAS_LOG, tune_offline=runs["untuned"].files[UNTUNED].splitlines())


def test_on_meta_tensors_offline_tuning_keeps_every_key(gemm, on_meta):
    gemm.report(lost_keys(on_meta.values()))


@pytest.mark.parametrize(
    "key",
    [pytest.param(key, id=issue, marks=pytest.mark.known_issue(issue)) for issue, key in PINNED.items()],
)
def test_on_meta_tensors_offline_tuning_keeps_a_key_that_it_once_lost(gemm, on_meta, key):
    gemm.report(lost_keys([on_meta[key]]))


@pytest.mark.needs("gpu")
def test_offline_tuning_keeps_every_recorded_key(gemm, tuned_offline):
    gemm.report(lost_keys(tuned_offline.replays))


@pytest.mark.needs("gpu")
def test_the_replay_on_meta_tensors_foretells_which_keys_the_gpu_loses(on_meta, tuned_offline):
    on_gpu = [each for each in tuned_offline.replays if each.key in on_meta]
    assert on_gpu
    assert [each.key for each in on_gpu if lost_key(each)] == [
        each.key for each in on_gpu if lost_key(on_meta[each.key])
    ]


@pytest.mark.needs("gpu")
def test_offline_tuning_saves_what_it_tuned_with_blas_params(gemm, tuned_offline):
    log = tuned_offline.log(RESULTS)
    assert log.keys == {key for replay in tuned_offline.replays for key in replay.tuned}
    assert rules.wrong_results(log, rocm=gemm.target.is_amd) == []
    assert [row.key for row in log.rows if not row.payload] == []


@pytest.mark.needs("gpu")
def test_gemms_pass_the_oracle_while_and_after_they_are_tuned(gemm, live):
    _, runs = live
    gemm.report(runs["online"].wrong)


@pytest.mark.needs("gpu")
def test_results_tuned_offline_load_in_full_and_pass_the_oracle(gemm, in_fresh_process, live, tuned_offline):
    calls, _ = live
    reloaded = in_fresh_process(LOADING, calls, files=tuned_offline.files)
    assert reloaded.solutions == tuned_offline.log(RESULTS).solutions != {}
    gemm.report(reloaded.wrong)
