"""Which files TunableOp writes, and what it does with those that are there."""

import pytest

from gemmcheck.core.results import Finding
from gemmcheck.tunableop import process
from gemmcheck.tunableop.calls import Call
from gemmcheck.tunableop.process import LOADING, RECORDING, RESULTS, TUNING, UNTUNED

pytestmark = pytest.mark.needs("gpu")

FIRST, FIRST_KEY = Call.parse("mm-f16-3x7x5"), "GemmTunableOp_Half_NN,nn_7_3_5_ld_7_5_7"
SECOND, SECOND_KEY = Call.parse("mm-f32-6x12x10"), "GemmTunableOp_float_NN,nn_12_6_10_ld_12_10_12"
# By the name that they must give, where N is the device's ordinal.
NAMES = {
    "tunableop_resultsN.csv": TUNING,
    "gpuN.best.csv": TUNING | {"FILENAME": "gpu%d.best.csv"},
    "my.bestN.csv": TUNING | {"FILENAME": "my.best.csv"},
    "bestN": TUNING | {"FILENAME": "best"},
    "tunableop_untunedN.csv": RECORDING,
    "to.doN.csv": RECORDING | {"UNTUNED_FILENAME": "to.do.csv"},
}


@pytest.fixture(scope="module")
def tuned(in_fresh_process):
    return in_fresh_process(TUNING, [FIRST])


@pytest.fixture(scope="module")
def retuned(in_fresh_process, tuned):
    """Tuning on top of the same file, as another release of torch would have left it."""
    version = f"PT_VERSION,{tuned.validators['PT_VERSION']}"
    stale = tuned.files[RESULTS].replace(version, "PT_VERSION,2.0.0")
    return in_fresh_process(TUNING, [SECOND], files={RESULTS: stale})


@pytest.fixture(scope="module")
def named():
    runs = process.run_each(list(NAMES.values()), [FIRST], visible={})  # the last GPU need not be number 0
    return dict(zip(NAMES, runs, strict=True))


@pytest.mark.parametrize("name", NAMES)
def test_a_file_is_named_after_its_device(named, name):
    run = named[name]
    assert [file for file in run.files if run.log(file).rows] == [name.replace("N", str(run.ordinal))]


def test_the_validators_in_the_file_describe_this_build_and_device(gemm, tuned):
    validators = dict(tuned.log(RESULTS).validators)
    assert validators == tuned.validators
    assert gemm.target.versions["torch"].startswith(validators["PT_VERSION"])
    if gemm.target.is_amd:
        assert validators["GCN_ARCH_NAME"].partition(":")[0] == gemm.target.name


def test_new_results_join_the_old_ones_which_are_not_tuned_again(in_fresh_process, tuned):
    before = tuned.log(RESULTS)
    after = in_fresh_process(TUNING, [FIRST, SECOND], files=tuned.files).log(RESULTS)
    assert sorted(after.validators) == sorted(before.validators)
    assert sorted(row.key for row in after.rows) == sorted([FIRST_KEY, SECOND_KEY])
    assert before.rows[0] in after.rows


def test_recording_appends_to_an_untuned_file_and_logs_a_repeated_call_once(in_fresh_process):
    run = in_fresh_process(RECORDING, [SECOND, SECOND], files={UNTUNED: FIRST_KEY + "\n"})
    assert run.files[UNTUNED].splitlines() == [FIRST_KEY] * run.appends + [SECOND_KEY]


def test_results_under_another_validator_are_not_loaded(retuned):
    assert list(retuned.solutions) == [SECOND_KEY]


@pytest.mark.known_issue("results-appended-under-stale-validators")
def test_results_tuned_on_top_of_a_stale_file_load_next_time(gemm, in_fresh_process, retuned):
    loaded = in_fresh_process(LOADING, [SECOND], files=retuned.files).solutions
    if SECOND_KEY not in loaded:
        log = retuned.log(RESULTS)
        gemm.report(
            [Finding("key-lost", f"{SECOND_KEY} was tuned, and the next process loaded {list(loaded)}")],
            stage="reloading",
            row_written=SECOND_KEY in log.keys,
            stale_validators=("PT_VERSION", "2.0.0") in log.validators,
        )
