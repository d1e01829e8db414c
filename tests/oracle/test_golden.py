import math
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction

import pytest
import torch

from gemmcheck.oracle import golden
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.trial_data import TrialData
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import DTYPES
from gemmcheck.problem.tensors import call, torch_dtype, view


@pytest.mark.slow
def test_the_command_regenerates_the_stored_files_without_torch_or_numpy(tmp_path):
    code = "import sys; sys.modules.update(torch=None, numpy=None); import gemmcheck.__main__"
    subprocess.run([sys.executable, "-c", code, "golden", "-o", tmp_path], check=True, capture_output=True)
    stored, regenerated = (
        {path.name: path.read_text() for path in each.iterdir()} for each in (golden.FOLDER, tmp_path)
    )
    assert regenerated == stored


@pytest.mark.parametrize(
    "problem", [each for each in golden.stored_problems() if not each.is_special], ids=str
)
def test_golden_values_accept_the_float64_result_and_not_its_neighbour(problem):
    case = TrialData(Inputs(problem, Trial.GOLDEN))
    operands = [view(case.storages[name], layout).double() for name, layout in problem.operands.items()]
    output = call(replace(problem, out_dtype=None), *operands).to(torch_dtype(problem, "out")).flatten()
    assert case.judge(output) is None
    output[-1] = output[-1].nextafter(output.new_tensor(math.inf))
    assert case.judge(output).message.startswith("1 of")


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_exact_rounding_agrees_with_torch(dtype):
    ties = [2049, 2051, 257, 259, 65519, 65520, 2.0**-25, 3 * 2.0**-25, 0]
    values = torch.cat(
        [torch.tensor(ties), torch.randn(500, generator=torch.Generator().manual_seed(0)) ** 9]
    )
    rounded = [DTYPES[dtype].format.round(Fraction(value)) for value in values.tolist()]
    assert rounded == values.to(getattr(torch, DTYPES[dtype].torch_name)).tolist()
