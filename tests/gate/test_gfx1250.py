import pytest

from gemmcheck.checker import Checker


@pytest.fixture(scope="module")
def checker():
    with Checker("gfx1250") as started:
        yield started


def unexplained(report):
    """Before Triton 3.9, most kernels have a known missing wait."""
    return [(each["kind"], each["message"]) for each in report["findings"] if not each["known"]]


def test_wmma_counts_as_using_the_matrix_cores(gate, listing):
    _, report = gate(listing("32x32x32,GROUP_M=1"), "--safety-only")
    assert unexplained(report) == []
    assert report["configs"][0]["kernels"][0]["mfma"] == ["v_wmma_f32_16x16x32_f16"]


def test_an_option_that_does_nothing_here_is_a_warning(gate, listing):
    _, report = gate(listing("32x32x32,GROUP_M=1,matrix_instr_nonkdim=32,kpack=2"), "--safety-only")
    assert "option-ignored" in report["warnings"]
    assert unexplained(report) == [
        ("option-ignored", "Triton ignores matrix_instr_nonkdim=32 and kpack=2 on gfx1250")
    ]
