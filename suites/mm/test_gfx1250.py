"""What only gfx1250 has: the templates that use its tensor data mover, and the hazards around WMMA."""

from dataclasses import replace

import pytest
import torch

import gemmcheck
from gemmcheck.backends.triton import Triton
from gemmcheck.cases.functions import through_triton
from gemmcheck.checker import Request
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.inductor import settings
from gemmcheck.oracle.trials import every_trial
from gemmcheck.problem import Problem

pytestmark = pytest.mark.needs("wmma")
premerge = pytest.mark.tier("premerge")
PERSISTENT = settings.parse(["triton.enable_persistent_tma_matmul=True"])


def with_the_mover(candidates):
    return [each for each in candidates if "persistent_tdm" in each.name]


def check_with_the_mover(gemm, request):
    request = replace(request, select=with_the_mover, inductor=PERSISTENT)
    offer = gemm.run.checker.offer(replace(request, problem=SQUARE))
    gemm.report(offer.findings)
    if not with_the_mover(offer.candidates):
        pytest.skip("needs a torch with templates for the tensor data mover, such as 2.16")
    assert gemm.check(request).candidates


SQUARE = Problem.parse("mm-bf16-256x256x256")
NARROW_TILE = Request(
    Problem.parse("mm-bf16-133x256x192"), Triton((TritonConfig(64, 16, 128, waves_per_eu=2),))
)


# Inductor asks for rows of whole multiples of 128 bytes, so the ragged problems are padded.
@pytest.mark.parametrize(
    "problem",
    [
        str(SQUARE),
        "addmm-f16-261x259x203-a256:1-b1:256-bias259-alpha2-beta0.5",
        "mm-f32-261x131x77-a1:288-b160:1",
        pytest.param("mm-f16-300x259x333-a1:320-b1:384", marks=premerge),
        pytest.param("mm-bf16-133x259x40-a64:1+8-b320:1+16", marks=premerge),
    ],
)
def test_the_tensor_data_mover_is_right_in_every_trial(gemm, problem):
    problem = Problem.parse(problem)
    check_with_the_mover(gemm, Request(problem, trials=every_trial(problem)))


def test_a_persistent_workgroup_goes_on_to_further_tiles(gemm):
    problem = Problem.parse("mm-bf16-4100x4096x192")
    check_with_the_mover(gemm, Request(problem, max_candidates=gemm.run.by_tier(1, None, None)))


def test_a_fused_epilogue_follows_the_tensor_data_mover(gemm):
    check_with_the_mover(gemm, through_triton(SQUARE, "fused=relu"))


@pytest.mark.needs("emulator")
@pytest.mark.known_issue("dual-issue-overwrites-transcendental-source")
def test_a_reciprocal_keeps_its_source(gemm):
    check_with_the_mover(gemm, Request(SQUARE, Triton((TritonConfig(256, 128, 64, num_warps=8),))))


@pytest.mark.needs("emulator")
@pytest.mark.known_issue("lds-loads-count-as-wait-states")
def test_only_vector_instructions_count_after_a_wmma(gemm):
    gemm.check(Problem.parse("int_mm-i8-133x256x200"))


@pytest.mark.needs("emulator")
@pytest.mark.known_issue("dual-issue-follows-wmma-too-soon")
def test_a_dual_issue_instruction_waits_for_a_wmma(gemm):
    gemm.check(NARROW_TILE)


@pytest.mark.needs("emulator")
@pytest.mark.known_issue("loads-to-lds-lack-register-waits")
def test_a_load_to_lds_waits_for_its_address(gemm):
    gemm.check(NARROW_TILE)


@pytest.mark.needs("emulator")
@pytest.mark.known_issue("load-overtakes-vector-read")
def test_a_load_waits_until_its_destination_has_been_read(gemm):
    gemm.check(NARROW_TILE)


@pytest.mark.needs("emulator")
@pytest.mark.known_issue("removed-branch-loses-xcnt-wait")
def test_an_address_outlasts_a_removed_branch(gemm):
    """The device library's sine has such branches."""
    a, b = torch.ones(40, 48).half(), torch.ones(48, 56).half()
    result = gemmcheck.check_model(lambda a, b: (a @ b).sin(), a, b, target="gfx1250", max_candidates=1)
    gemm.report(result.findings)
    assert result.ok, result
