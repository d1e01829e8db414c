"""Every config of the default list is offered as it is written, and can run."""

import pytest

from gemmcheck.backends.triton import Triton
from gemmcheck.checker import Request
from gemmcheck.core.results import Finding
from gemmcheck.gate.config_list import INSTALLED
from gemmcheck.gate.lowering import Lowering, lower
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import Problem

pytestmark = pytest.mark.needs("mi")

UNCLAMPED = Problem.parse("mm-f16-256x256x512")


@pytest.fixture(scope="module")
def entries(gemm_run):
    """Each config as it is written and as it is offered."""
    offering = gemm_run.checker.pool.submit(lower, Lowering(UNCLAMPED), INSTALLED, INSTALLED).result()
    assert offering.entries, offering.crash
    return offering.entries


@pytest.mark.known_issue("warps-capped-by-tile")
@pytest.mark.known_issue("waves-per-eu-overwritten")
def test_each_config_is_offered_as_written(gemm, entries):
    for written, offered in entries:
        assert offered, f"Inductor drops {written}"
        before, after = written.to_dict(), offered.to_dict()
        findings = [
            Finding("rewritten", f"{written}: {key} becomes {after[key]}", facts={"key": key})
            for key in before
            if before[key] != after[key]
        ]
        fills = offered.waves_per_eu * offered.num_warps == 8
        gemm.report(findings, listed=True, fills_eight_waves=fills, **before)


@pytest.mark.known_issue("rewritten-config-spills")
@pytest.mark.known_issue("rewritten-config-spills-on-gfx950")
def test_rewriting_costs_no_spills(gemm, entries):
    """With the options forwarded, since a dropped waves_per_eu hides it."""
    rewritten = tuple(offered for written, offered in entries if offered and offered != written)
    request = Request(UNCLAMPED, Triton(rewritten, forward_options=True), (Trial.INTEGERS,))
    for kernel in gemm.check(request).candidates if rewritten else []:
        if spills := kernel.resources["spills"]:
            gemm.report(
                [Finding("spills", f"{kernel.name} spills {spills} registers")], listed=True, **kernel.config
            )


def fit(gemm, dtype, configs, item_size):
    request = Request(Problem("mm", dtype, 256, 256, 512), Triton(tuple(configs)), (Trial.INTEGERS,))
    for kernel in gemm.check(request).having("rejected"):
        tile = kernel.config
        operand_bytes = (tile["BLOCK_M"] + tile["BLOCK_N"]) * tile["BLOCK_K"] * item_size
        finding = Finding("over-lds", f"{kernel.name} {kernel.reason}\n  repeat: {kernel.command}")
        gemm.report([finding], listed=True, dtype=dtype, operand_bytes=operand_bytes)


@pytest.mark.known_issue("default-f32-tiles-exceed-lds")
@pytest.mark.known_issue("default-f32-tiles-exceed-lds-on-gfx950")
def test_each_64x64_tile_fits_in_lds_in_f32(gemm, entries):
    fit(gemm, "f32", [each for _, each in entries if (each.BLOCK_M, each.BLOCK_N) == (64, 64)], 4)


@pytest.mark.tier("premerge")
@pytest.mark.parametrize(("dtype", "item_size"), [("f16", 2), ("bf16", 2), ("f32", 4)])
def test_each_config_fits_in_lds(gemm, entries, dtype, item_size):
    fit(gemm, dtype, [offered for _, offered in entries], item_size)
