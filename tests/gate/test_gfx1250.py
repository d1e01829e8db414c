import pytest

from gemmcheck.checker import Checker

IN_F32 = ["mm-f32-64x64x64"]  # before Triton 3.9, most 16-bit kernels lack a wait


@pytest.fixture(scope="module")
def checker():
    with Checker("gfx1250") as started:
        yield started


def test_wmma_counts_as_using_the_matrix_cores(gate, listing):
    status, report = gate(listing("32x32x32,GROUP_M=1"), "--safety-only", on=IN_F32)
    assert (status, report["errors"], report["warnings"]) == (0, set(), set())
    assert report["configs"][0]["kernels"][0]["mfma"] == ["v_wmma_f32_16x16x4_f32"]


def test_an_option_that_does_nothing_here_is_a_warning(gate, listing):
    proposal = listing("32x32x32,GROUP_M=1,matrix_instr_nonkdim=32,kpack=2")
    status, report = gate(proposal, "--safety-only", on=IN_F32)
    assert (status, report["warnings"]) == (0, {"option-ignored"})
    messages = [each["message"] for each in report["configs"][0]["findings"]]
    assert messages == ["Triton ignores matrix_instr_nonkdim=32 and kpack=2 on gfx1250"]
