"""A script's inputs are those of the trial, value for value."""

import re

import pytest
import torch

from gemmcheck.core.candidate import Arithmetic
from gemmcheck.oracle import written_inputs
from gemmcheck.oracle.trials import Trial, default_trials, every_trial
from gemmcheck.problem import Problem
from gemmcheck.problem.function.options import Function
from gemmcheck.problem.layouts import arranged, layout_names
from gemmcheck.repro import script

PROBLEMS = [
    *(
        arranged(Problem("baddbmm", "bf16", 5, 3, 700, 2, alpha=2, beta=0), name, name, "matrix")
        for name in layout_names("baddbmm")
    ),
    *map(
        Problem.parse, ["mm-f16-2x2x999", "mm-tf32-19x33x150", "addmm-f32-40x17x90", "mm_plus_mm-f16-3x4x50"]
    ),
]
NOISE = re.search(r"(?s)def noise.*?\n{%", script._TEMPLATES.loader.get_source(None, "run.py.jinja")[0])[0][
    :-2
]


def assert_same(inputs):
    for name, layout in inputs.problem.operands.items():
        scope = {"torch": torch}
        exec("\n    ".join([f"{NOISE}def values(i):", *inputs.source(name)]), scope)
        index = torch.arange(layout.extent).as_strided(layout.shape, layout.strides)
        expected = inputs.values(name, index)
        torch.testing.assert_close(scope["values"](index).double(), expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("problem", PROBLEMS, ids=str)
@pytest.mark.parametrize("splits", [1, 4])
def test_every_trial_and_round(problem, splits):
    for trial in every_trial(problem):
        for number in (0, 1):
            assert_same(written_inputs.WrittenInputs(problem, trial, Arithmetic(splits), round=number))


def test_operands_in_one_storage():
    problem = Problem.parse("addmm-f16-9x9x200-a+3-b1:200+7-bias9")
    for trial in default_trials(problem):
        assert_same(
            written_inputs.WrittenInputs(problem, trial, function=Function(shared=("a", "b", "bias")))
        )


def test_golden_values():
    assert_same(written_inputs.WrittenInputs(Problem.parse("mm-f16-17x15x31"), Trial.GOLDEN))
