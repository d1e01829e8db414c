"""Generated code computes what NumPy does with the same expression."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from gemmcheck.native import ops
from gemmcheck.native.formula import Formula
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.large_data import LargeData
from gemmcheck.oracle.trial_data import TrialData
from gemmcheck.oracle.trials import every_trial
from gemmcheck.problem import Problem

RANDOM = np.random.default_rng(0)
NUMBERS = np.concatenate(
    [[0, 1, 2**63 - 1], RANDOM.integers(0, 2**63 - 1, 997) >> RANDOM.integers(0, 63, 997)]
)


@pytest.mark.parametrize("divisor", [1, 3, 7, 64, 641, 128256, 2**32 - 1, 2**32 + 1, 2**62 + 1, 2**63 - 1])
def test_division_by_a_constant_is_exact(divisor):
    numbers = np.concatenate(
        [NUMBERS, NUMBERS // divisor * divisor, np.maximum(NUMBERS // divisor * divisor - 1, 0)]
    )
    assert (Formula(lambda x, _: x // divisor)(numbers) == numbers // divisor).all()
    assert (Formula(lambda x, _: x % divisor)(numbers) == numbers % divisor).all()


@pytest.mark.parametrize(
    "expression",
    [
        lambda x: x.astype(np.uint32) * 3 - 5,
        lambda x: x.astype(np.int32) + x.astype(np.uint32),
        lambda x: x.astype(np.int8) >> 3 < x.astype(np.uint8),
        lambda x: (x & 1 == 1) * 2.5 - x.astype(np.float32),
        lambda x: ~(x > 9) | (-x.astype(np.int16) <= 0),
    ],
)
def test_types_are_promoted_as_in_numpy(expression):
    seen, due = Formula(lambda x, _: expression(x).astype(np.float64))(NUMBERS), expression(NUMBERS)
    assert (seen == due).all()


def test_a_value_cannot_decide_a_python_branch():
    with pytest.raises(TypeError, match="only when the code runs"):
        Formula(lambda x, _: x if x > 0 else ops.absolute(x))


@pytest.mark.parametrize(
    "problem",
    [
        "mm-bf16-33x35x997-b1:1000",
        "baddbmm-f16-3x17x9x70-a2000:1:20-bias17x1-beta0",
        "addmm-tf32-9x5x300-a3:1",
    ],
)
def test_the_compiled_inputs_of_a_large_problem_are_those_of_a_small_one(problem):
    problem = Problem.parse(problem)
    for inputs in (Inputs(problem, trial) for trial in every_trial(problem)):
        small = TrialData(inputs).storages
        for region in LargeData(inputs).regions(stored=True):
            large = torch.from_numpy(region.data).view(small[region.name].dtype)
            covered = ~small[region.name].isnan() if problem.operands[region.name].overlaps else slice(None)
            torch.testing.assert_close(
                large[covered], small[region.name][covered], rtol=0, atol=0, equal_nan=True
            )


def test_code_for_a_cpu_without_f16_instructions_runs():
    script = """
import llvmlite.binding as llvm, numpy as np
from gemmcheck.native.formula import Formula
llvm.get_host_cpu_name, llvm.get_host_cpu_features = lambda: "generic", llvm.FeatureMap
print(Formula(lambda x, _: x.astype(np.float32).astype(np.float16).astype(np.float32))(np.array([2049]))[0])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "2048.0\n"
