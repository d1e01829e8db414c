"""gemmcheck's launches and its picture of a device, held against AMD's real HIP runtime."""

import pytest
import stored_launches
from hip_launches import MODULE_LAUNCHES, PROBLEM, TILE, emulator_accepts
from hip_model import jobs

from gemmcheck.backends.ck import Ck
from gemmcheck.checker import Checker, Request, known_issues
from gemmcheck.core.results import Finding
from gemmcheck.problem import Problem

ARCHITECTURES = pytest.mark.parametrize("architecture", ["gfx942", "gfx950"])
CK_MM = Problem.parse("mm-f16-72x136x264")


def assert_exact(complaint, dispatches):
    assert [(each["error"], each["faults"]) for each in dispatches] == [(None, [])]
    assert dispatches[0]["mfma"]
    assert complaint is None


@ARCHITECTURES
def test_inductor_is_told_what_hip_says_of_the_device(hip_on, architecture):
    real, presented = hip_on(architecture)(jobs.properties)
    assert real == {name: presented[name] for name in real}


@ARCHITECTURES
@pytest.mark.parametrize("job", [jobs.launched, jobs.replayed])
@pytest.mark.parametrize("problem", ["mm-f16-133x67x77", "baddbmm-bf16-2x40x24x72-b1728:1:72-bias24-alpha2"])
def test_a_triton_kernel_is_exact(hip_on, architecture, job, problem):
    assert_exact(*hip_on(architecture)(job, TILE, Problem.parse(problem)))


@pytest.mark.parametrize("job", [jobs.launched, jobs.replayed])
@pytest.mark.parametrize("splits", [1, 2])
def test_a_ck_library_is_exact(hip_on, job, splits):
    assert_exact(*hip_on("gfx942")(job, Ck(first=1, split_k=splits), CK_MM))


@pytest.fixture(scope="module")
def stored():
    with Checker("gfx942") as checker:
        [candidate] = checker.offer(Request(PROBLEM, TILE)).candidates
        return checker.pool.submit(stored_launches.stored_and_checked, candidate).result()[:2]


@pytest.mark.parametrize("name", MODULE_LAUNCHES)
def test_hip_and_the_emulator_refuse_the_same_launches(hip_on, stored, name):
    (binary, launch), (dispatch, is_accepted) = stored, MODULE_LAUNCHES[name]
    assert hip_on("gfx942")(jobs.module_launch, binary, dispatch) == (is_accepted, 0)
    assert emulator_accepts(launch, dispatch) == is_accepted


def test_a_refused_replay_does_not_spoil_the_next_ck_launch(hip_on, stored):
    run = hip_on("gfx942")
    assert not run(jobs.module_launch, stored[0], MODULE_LAUNCHES["65537 in y"][0])[0]
    assert_exact(*run(jobs.launched, Ck(first=1, split_k=1), CK_MM))


def test_tritons_launcher_skips_an_empty_grid(hip_on):
    assert hip_on("gfx942")(jobs.tritons_refusal, TILE, PROBLEM, [0, 1, 1]) == (None, [])


def test_tritons_refusal_of_a_large_batch_has_the_words_of_its_known_issue(hip_on):
    reason, _ = hip_on("gfx942")(jobs.tritons_refusal, TILE, PROBLEM, [1, 70000, 1])
    [issue] = [each for each in known_issues.load() if each.id == "batch-past-grid-limit"]
    assert issue.explains(Finding("crash", reason), {"backend": "triton", "batch": 70000})


def test_ck_may_have_more_workgroups_in_z_than_a_module_launch(hip_on):
    problem = Problem.parse("bmm-bf16-70000x16x16x16-b256:1:16")
    last, [dispatch] = hip_on("gfx942")(jobs.last_batch_of, Ck(first=1), problem)
    assert (dispatch["grid"], dispatch["error"]) == ([1, 1, 70000], None)
    assert last == [[16] * 16] * 16
