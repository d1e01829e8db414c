"""The Python that the release's manual shows, and its problem ids."""

import pytest

import gemmcheck
from gemmcheck.checker import Request
from gemmcheck.problem import Problem

IDS = {
    "mm-f16-133x259x77": ("mm", "f16", 133, 259, 77),
    "mm-tf32-17x513x512": ("mm", "tf32", 17, 513, 512),
    "mm-f32-0x1x0": ("mm", "f32", 0, 1, 0),
    "bmm-f16-2x133x259x77": ("bmm", "f16", 133, 259, 77, 2),
    "mm-bf16-32x4096x4096-b1:4096": ("mm", "bf16", 32, 4096, 4096, None, None, (1, 4096)),
    "bmm-bf16-3x96x80x72-a9000:90:1+1": ("bmm", "bf16", 96, 80, 72, 3, (9000, 90, 1), None, 1),
    "mm-f16-4x5x6-a+1-b+2": ("mm", "f16", 4, 5, 6, None, None, None, 1, 2),
    "addmm-f16-4x5x6-bias5": ("addmm", "f16", 4, 5, 6),
    "addmm-f16-4x5x6-biasscalar": ("addmm", "f16", 4, 5, 6, None, None, None, 0, 0, ()),
    "addmm-f16-4x5x6-bias4x1-alpha-1e-05-beta0": (
        *("addmm", "f16", 4, 5, 6, None),
        *(None, None, 0, 0, (4, 1), None, -1e-5, 0),
    ),
    "baddbmm-f32-2x4x5x6-a24:1:4+3-b0:5:1+7-bias4x5:1:4-alpha2-beta0.5": (
        *("baddbmm", "f32", 4, 5, 6, 2),
        *((24, 1, 4), (0, 5, 1), 3, 7, (4, 5), (1, 4), 2, 0.5),
    ),
}


@pytest.mark.parametrize(("text", "arguments"), IDS.items(), ids=IDS)
def test_an_id_and_its_positional_arguments_name_the_same_problem(text, arguments):
    assert Problem.parse(text) == Problem(*arguments)
    assert str(Problem(*arguments)) == text


def test_every_id_in_the_released_files_prints_back_the_same(released):
    ids = set(released.json("snapshot_gfx942.json")["problems"])
    for name in ("results_emulated.json", "results_timings.json"):
        ids |= {result["problem"] for test in released.json(name)["tests"] for result in test["results"]}
    assert len(ids) == 48
    assert {text: str(Problem.parse(text)) for text in ids} == {text: text for text in ids}


def test_a_request_takes_its_arguments_in_the_released_order():
    problem = Problem.parse("mm-f16-16x16x16")
    backend = Request(problem).backend
    request = Request(problem, backend, (), 3)
    assert request == Request(problem=problem, backend=backend, trials=(), max_candidates=3)
    assert request != Request(problem)


def test_the_public_names_remain():
    assert {"__version__", "enable_mfma_knob"} <= set(gemmcheck.__all__)
    assert gemmcheck.__version__[0].isdigit()


def test_the_mfma_knob_is_provided_and_read_from_its_variable(python):
    code = """
import gemmcheck
provider = gemmcheck.enable_mfma_knob()
from torch._inductor import config
print(provider, config.rocm.mfma_nonkdim)
"""
    done = python("-c", code, TORCHINDUCTOR_MFMA_NONKDIM="32")
    assert done.stdout in ("gemmcheck 32\n", "torch 32\n"), done.stderr
