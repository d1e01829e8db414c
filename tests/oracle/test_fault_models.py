"""A known issue with a model explains the wrong values that the model predicts, and no others."""

import pytest
import torch

from gemmcheck.core.candidate import Arithmetic
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.trial_data import TrialData
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import Problem
from gemmcheck.problem.function.options import Function
from gemmcheck.problem.tensors import view


def as_integer_bits(result):
    return result.clamp(min=0).to(torch.int16).view(torch.bfloat16)


FAULTS = {
    "dropped-scalars": ("addmm-f16-8x8x32-alpha2-beta0.5", 1, lambda a, b, bias: a @ b + bias),
    "bias-per-split": ("addmm-f16-8x8x64-alpha2-beta0.5", 4, lambda a, b, bias: 2 * a @ b + 4 * 0.5 * bias),
    "dense-batches": ("bmm-f16-3x8x8x16-a256:16:1", 1, lambda a, b: a.as_strided(a.shape, (128, 16, 1)) @ b),
    "lost-offset": ("mm-f16-8x8x16-a+16", 1, lambda a, b: a.as_strided(a.shape, a.stride(), 0) @ b),
    "integer-cast": ("addmm-bf16-8x8x16", 1, lambda a, b, bias: as_integer_bits(a @ b + bias)),
}


def run(model):
    problem, splits, kernel = FAULTS[model]
    problem = Problem.parse(problem)
    data = TrialData(Inputs(problem, Trial.INTEGERS, Arithmetic(splits=splits)))
    return data, kernel(*(view(data.storages[name], layout) for name, layout in problem.operands.items()))


@pytest.mark.parametrize("model", FAULTS)
def test_a_model_predicts_its_fault_and_not_one_more_wrong_element(model):
    data, output = run(model)
    assert data.judge(output).facts["predicted_by"] == [model]
    output.view(-1)[9] = 999
    assert data.judge(output).facts["predicted_by"] == []


@pytest.mark.parametrize("model", FAULTS)
def test_no_model_predicts_an_element_that_was_never_written(model):
    data, output = run(model)
    output.view(-1)[0] = data.poisoned_output()[0]
    assert data.judge(output).facts["predicted_by"] == []


def cut_to_tf32(values):
    return (values.view(torch.int32) >> 13 << 13).view(torch.float32)


@pytest.mark.parametrize(
    ("model", "dtype", "narrowed"),
    [("chain-in-tf32", "f16", cut_to_tf32), ("chain-through-f16", "bf16", torch.Tensor.half)],
)
def test_the_model_of_a_chain_predicts_its_rounding_and_no_other(model, dtype, narrowed):
    problem = Problem.parse(f"mm-{dtype}-32x32x16")
    data = TrialData(Inputs(problem, Trial.REALS, function=Function(form="left-chain")))
    a, b = (view(data.storages[name], layout) for name, layout in problem.operands.items())
    product = a.float() @ b.float()
    assert data.judge(narrowed(product).to(a.dtype)).facts["predicted_by"] == [model]
    assert data.judge((product * (1 + 2**-9)).to(a.dtype)).facts["predicted_by"] == []


def test_the_model_of_tf32_inputs_predicts_those_and_no_narrower_ones():
    problem = Problem.parse("mm-f32-32x32x16")
    data = TrialData(Inputs(problem, Trial.REALS))
    a, b = (view(data.storages[name], layout) for name, layout in problem.operands.items())
    assert data.judge(cut_to_tf32(a) @ cut_to_tf32(b)).facts["predicted_by"] == ["inputs-in-tf32"]
    assert data.judge(a.bfloat16().float() @ b.bfloat16().float()).facts["predicted_by"] == []


@pytest.mark.parametrize("trial", [Trial.INTEGERS, Trial.REALS])
def test_the_model_of_swapped_fp8_types_needs_both_operands_misread(trial):
    problem = Problem.parse("scaled_mm-e4m3fnuz-16x16x32-btypee5m2fnuz")
    data = TrialData(Inputs(problem, trial))
    a, b, *scales = (view(data.storages[name], layout) for name, layout in problem.operands.items())

    def models(a, b):
        return data.judge((a.float() @ b.float() * scales[0] * scales[1]).bfloat16()).facts["predicted_by"]

    assert models(a.view(b.dtype), b.view(a.dtype)) == ["swapped-fp8-types"]
    assert models(a.view(b.dtype), b) == []


def test_the_model_of_a_late_bias_predicts_two_roundings_and_not_three():
    problem = Problem.parse("addmm-bf16-32x32x32-alpha-1.25-beta0.5")
    data = TrialData(Inputs(problem, Trial.REALS))
    operands = {name: view(data.storages[name], layout).float() for name, layout in problem.operands.items()}

    def models(product):
        result = (-1.25 * product).bfloat16().float() + 0.5 * operands["bias"]
        return data.judge(result.bfloat16()).facts["predicted_by"]

    product = operands["a"] @ operands["b"]
    assert models(product) == ["rounded-before-bias"]
    assert models(product.bfloat16().float()) == []


def test_the_model_of_a_late_scale_predicts_two_roundings_and_no_larger_error():
    problem = Problem.parse("scaled_mm-e4m3fn-32x32x32")
    data = TrialData(Inputs(problem, Trial.REALS))
    a, b, *scales = (view(data.storages[name], layout).float() for name, layout in problem.operands.items())
    late = (a @ b).bfloat16().float() * scales[0] * scales[1]
    assert data.judge(late.bfloat16()).facts["predicted_by"] == ["rounded-before-scale"]
    assert data.judge((late * (1 + 2**-7)).bfloat16()).facts["predicted_by"] == []
