"""The plugin, tested by running real pytest on a tiny suite."""

import json
import os
import subprocess
import sys

import pytest

SUITE = """
import pytest
from edited_kernels import Edit, Edited
from gemmcheck.backends.triton import Triton
from gemmcheck.cases.strategies import problems
from gemmcheck.checker import Request
from gemmcheck.problem import Problem
from gemmcheck.core.triton_config import TritonConfig

ONE = (TritonConfig(16, 16, 16),)
PLAIN, IGNORED_BIAS = Problem.parse("bmm-f16-2x15x9x7"), Problem.parse("baddbmm-f16-2x15x9x7-beta0")

@pytest.mark.parametrize("case", [Request(PLAIN, Triton(ONE))], ids=str)
def test_right(gemm, case):
    gemm.check(case)

def test_known(gemm):
    gemm.check(Request(IGNORED_BIAS, Triton(ONE)))

def test_new_beside_known(gemm):
    gemm.check(Request(IGNORED_BIAS, Edited(ONE, source=Edit(r"acc \\+=", "acc -="))))

def test_unchecked(gemm):
    gemm.check(Request(PLAIN, Edited(ONE, assembly=Edit("s_endpgm", "s_unheard_of"))))

def test_known_beside_unchecked(gemm):
    as_tf32 = Problem.parse("baddbmm-f32-2x15x9x7-beta0")
    gemm.check(Request(as_tf32, Triton(ONE), requires_tf32=True))

def test_all_rejected(gemm):
    gemm.check(Request(Problem.parse("mm-f32-16x128x512"), Triton((TritonConfig(16, 128, 256),))))

@pytest.mark.known_issue("batched-template-reads-ignored-bias")
def test_stale(gemm):
    gemm.check(Request(PLAIN, Triton(ONE)))

@pytest.mark.needs("gpu")
def test_on_a_gpu(gemm):
    raise AssertionError

@pytest.mark.tier("premerge")
def test_shrinks(gemm):
    fails_past_one_tile = Edited(ONE, source=Edit(r"\\(idx_m < M\\)", "(idx_m < min(M, 16))"))
    cases = problems("bmm", "f16", 32).filter(lambda each: each.flops and each.k > 1 and each.n > 1)
    direct = cases.filter(lambda each: all(1 in layout.strides[1:] for layout in each.operands.values()))
    gemm.holds_for(direct.map(lambda each: Request(each, fails_past_one_tile)), examples=(20, 20, 20))
"""


def run_pytest(folder, *options):
    (folder / "test_tiny.py").write_text(SUITE)
    plugins = [
        "-p",
        "gemmcheck.plugin",
        "-p",
        "gemmcheck.harness",
        "--gemm-target",
        "gfx942",
        "--gemm-report",
        "report",
    ]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "GEMMCHECK_WORKERS": "1"}
    command = [sys.executable, "-m", "pytest", *plugins, *options]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, check=False)
    path = folder / "report" / "results.json"
    done.results = json.loads(path.read_text()) if path.exists() else {"tests": []}
    done.tests = {
        test["id"].partition("::test_")[2].partition("[")[0]: test for test in done.results["tests"]
    }
    return done


@pytest.fixture(scope="module", params=[(), ("-n", "2")], ids=["alone", "xdist"])
def smoke(request, tmp_path_factory):
    return run_pytest(tmp_path_factory.mktemp("suite"), *request.param)


def test_each_sort_of_result_gets_its_outcome(smoke):
    assert smoke.returncode == 1
    assert {name: test["outcome"] for name, test in smoke.tests.items()} == {
        "right": "passed",
        "known": "xfailed",
        "new_beside_known": "failed",
        "unchecked": "failed",
        "known_beside_unchecked": "failed",
        "all_rejected": "failed",
        "stale": "passed",
        "on_a_gpu": "skipped",
    }


def test_a_failure_says_what_where_and_how_to_repeat_it(smoke):
    message = smoke.tests["new_beside_known"]["message"]
    for part in (
        "triton_bmm-16x16x16",
        "wrong-result",
        "the worst, out[",
        "of the 16x16 tile",
        "repeat: gemmcheck check",
    ):
        assert part in message


def test_the_summary_and_the_results_count_what_ran(smoke):
    assert "target gfx942, emulated; torch " in smoke.stdout
    assert "4 distinct kernels executed" in smoke.stdout
    assert "1 rejected, 2 unchecked" in smoke.stdout
    assert "known issue batched-template-reads-ignored-bias no longer reproduces" in smoke.stdout
    assert (smoke.results["emulated"], smoke.results["kernels_by_backend"]) == (True, {"triton": 4, "ck": 0})
    assert {finding["known"] for finding in smoke.results["findings"]} == {
        None,
        "batched-template-reads-ignored-bias",
    }


@pytest.mark.slow
def test_strict_fails_a_known_issue(tmp_path):
    assert run_pytest(tmp_path, "-k", "test_known", "--gemm-strict").tests["known"]["outcome"] == "failed"


def test_a_run_that_only_could_not_check_exits_with_3(tmp_path):
    assert run_pytest(tmp_path, "-k", "right or unchecked").returncode == 3


def test_a_stale_known_issue_fails_the_run_on_request(tmp_path):
    assert run_pytest(tmp_path, "-k", "stale", "--gemm-fail-stale").returncode == 1


@pytest.mark.slow
def test_a_missing_requirement_fails_the_run(tmp_path):
    done = run_pytest(tmp_path, "-k", "right", "--gemm-require", "GPU, rocm")
    assert done.returncode == 1
    assert "gpu: needs a GPU" in done.stdout + done.stderr


@pytest.mark.parametrize("option", ["--gemm-tier=weekly", "--gemm-require=tpu", "--gemm-target=gfx1"])
def test_a_bad_option_is_named(tmp_path, option):
    done = run_pytest(tmp_path, option)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert repr(option.partition("=")[2]) in done.stderr


@pytest.mark.slow
def test_a_failing_property_shrinks_to_the_simplest_case(tmp_path):
    done = run_pytest(tmp_path, "-k", "shrinks", "--gemm-tier", "premerge")
    assert "on bmm-f16-1x17x2x2\n" in done.tests["shrinks"]["message"]


def test_other_projects_load_the_options_and_nothing_else(tmp_path):
    test = """
import sys
def test():
    loaded = {name for name in sys.modules if name.startswith(("gemmcheck", "torch"))}
    assert loaded == {"gemmcheck", "gemmcheck.plugin"}
"""
    (tmp_path / "test_other.py").write_text(test)
    done = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout
