import dataclasses
import subprocess
import sys

import pytest
import torch

from gemmcheck.backends.aten import Aten
from gemmcheck.backends.triton import Triton
from gemmcheck.checker import Request
from gemmcheck.checker.crosscheck import disagreement
from gemmcheck.commands.crosscheck import compare_all
from gemmcheck.core.results import Finding
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.devices.current import one_gpu
from gemmcheck.devices.device import TrialResult
from gemmcheck.problem import Problem
from gemmcheck.support.errors import Exit

SMALL = Problem.parse("mm-f16-15x9x7")
FITS, TOO_BIG = TritonConfig(16, 16, 16), TritonConfig(16, 128, 256)


def test_rejected_candidates_do_not_count_toward_the_maximum(checker):
    backend = Triton((TOO_BIG, FITS, TritonConfig(32, 16, 16)))
    result = checker.check(Request(Problem.parse("mm-f32-16x128x512"), backend, max_candidates=1))
    assert [candidate.status for candidate in result.candidates] == ["rejected", "passed"]


def test_an_empty_config_list_is_a_finding(checker):
    assert [finding.kind for finding in checker.check(Request(SMALL, Triton(()))).findings] == [
        "no-candidates"
    ]


def test_a_selection_does_not_hide_that_nothing_was_offered(checker):
    request = Request(SMALL, Triton(()), select=lambda candidates: [candidates[0]])
    assert [finding.kind for finding in checker.check(request).findings] == ["no-candidates"]


def test_a_config_that_triton_refuses_is_a_compile_error(checker):
    [finding] = checker.check(Request(SMALL, Triton((TritonConfig(24, 16, 16),)))).findings
    assert finding.kind == "compile-error"
    assert "power of 2" in finding.message


@pytest.mark.slow
def test_the_caller_stays_free_of_torch_when_candidates_are_whole_functions():
    code = """
import sys
from gemmcheck.checker import Checker, Request
from gemmcheck.problem import Problem
with Checker("gfx942") as checker:
    assert checker.offer(Request(Problem.parse("mm-f16-15x9x7-a14:2"))).candidates
sys.exit("torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_aten_is_unchecked_without_a_gpu(checker):
    result = checker.check(Request(SMALL, Aten()))
    assert [candidate.status for candidate in result.candidates] == ["unchecked"]
    assert result.exit_status(strict=False) == Exit.CANNOT_CHECK


@pytest.mark.parametrize(("shape", "status"), [("16x16x16", "unchecked"), ("16x512x512", "passed")])
def test_a_tf32_case_counts_only_if_its_kernel_uses_tf32(checker, shape, status):
    request = Request(
        Problem.of("mm", shape, "tf32"), Triton((TritonConfig(16, 64, 64),)), requires_tf32=True
    )
    assert [candidate.status for candidate in checker.check(request).candidates] == [status]


@pytest.mark.parametrize(
    ("environment", "device"),
    [
        ({}, "0"),
        ({"PYTEST_XDIST_WORKER": "gw3"}, "1"),
        (
            {"PYTEST_XDIST_WORKER": "gw1", "HIP_VISIBLE_DEVICES": "4, GPU-ab", "CUDA_VISIBLE_DEVICES": "0,1"},
            "GPU-ab",
        ),
        ({"PYTEST_XDIST_WORKER": "gw1", "HIP_VISIBLE_DEVICES": "", "CUDA_VISIBLE_DEVICES": "6,7"}, "7"),
        ({"PYTEST_XDIST_WORKER": "gw1", "ROCR_VISIBLE_DEVICES": "6,7"}, "1"),
    ],
)
def test_each_xdist_worker_gets_one_of_two_gpus(environment, device):
    assert one_gpu(2, environment) == {"HIP_VISIBLE_DEVICES": device, "CUDA_VISIBLE_DEVICES": device}


def test_the_crosscheck_runs_every_candidate_on_both_sides(checker):
    """With no MI GPU here, the emulator stands on both."""
    comparisons = compare_all(checker, [SMALL])
    assert len(comparisons) == len(checker.offer(Request(SMALL)).candidates) > 1
    assert {each.status for each in comparisons} == {"agreed"}


def test_the_crosscheck_does_not_drop_a_problem_that_has_no_kernel(checker):
    [comparison] = compare_all(checker, [Problem.parse("mm-f16-0x9x7")])
    assert comparison.status == "unchecked"


def test_the_crosscheck_reports_differing_values_and_verdicts():
    right = TrialResult([], output=torch.tensor([1.0, torch.nan, 3.0]))
    other = dataclasses.replace(right, output=torch.tensor([1.0, torch.nan, 4.0]))
    wrong = dataclasses.replace(right, findings=[Finding("wrong-result", "1 element is wrong")])
    assert disagreement(right, right, exact=True) is None
    assert disagreement(right, other, exact=False) is None
    assert "element 2 is 3.0 on the GPU and 4.0" in disagreement(right, other, exact=True)
    assert "on the GPU 1 element is wrong" in disagreement(wrong, right, exact=False)
