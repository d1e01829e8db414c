"""The bound accepts every sound way to compute a GEMM and rejects the unsound ones."""

import math

import pytest
import torch

from gemmcheck.core.candidate import Arithmetic, Tile
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.trial_data import TrialData
from gemmcheck.oracle.trials import SPECIAL_VALUES, Trial
from gemmcheck.problem import Problem
from gemmcheck.problem.tensors import call, torch_dtype, view

DEPTHS = [33, 256, 4096]


def nearest(value):
    return value.float().double()


def toward_zero(value, precision=24):
    return (value.view(torch.int64) & -(1 << 53 - precision)).view(torch.float64)


def downward(value):
    rounded = value.float()
    return torch.where(rounded > value, rounded.nextafter(torch.tensor(-math.inf)), rounded).double()


def in_steps(rounding, step=1, order=lambda starts: starts):
    def multiply(a, b):
        total = torch.zeros(len(a), b.shape[1], dtype=torch.float64)
        for k in order(range(0, len(b), step)):
            total = rounding(total + rounding(a[:, k : k + step] @ b[k : k + step]))
        return total

    return multiply


def pairwise(a, b):
    half = len(b) // 2
    return nearest(pairwise(a[:, :half], b[:half]) + pairwise(a[:, half:], b[half:]) if half else a @ b)


def verdict(problem, trial, multiply, arithmetic=Arithmetic(), finish=lambda value: value):
    case = TrialData(Inputs(problem, trial, arithmetic))
    a, b, *bias = (view(case.storages[name], layout).double() for name, layout in problem.operands.items())
    result = nearest(float(torch.tensor(problem.alpha).float()) * multiply(a, b))
    if bias:
        result = nearest(result + nearest(float(torch.tensor(problem.beta).float()) * bias[0]))
    return case.judge(finish(result).to(torch_dtype(problem, "out")))


SOUND = {
    "forward": in_steps(nearest),
    "backward": in_steps(nearest, order=reversed),
    "pairwise": pairwise,
    "truncating-blocks": in_steps(toward_zero, 16),
    "rounding-down-blocks": in_steps(downward, 8),
}


@pytest.mark.parametrize("order", SOUND)
@pytest.mark.parametrize("k", DEPTHS)
@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32"])
@pytest.mark.parametrize("trial", [Trial.INTEGERS, Trial.REALS])
def test_every_sound_summation_order_is_accepted(trial, dtype, k, order):
    assert verdict(Problem("addmm", dtype, 16, 24, k, alpha=0.1, beta=-3), trial, SOUND[order]) is None


@pytest.mark.parametrize("k", [*DEPTHS, 65536])
@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32", "tf32"])
def test_an_accumulator_of_f16_is_rejected(dtype, k):
    half_precision = in_steps(lambda value: value.half().double(), max(k // 64, 16))
    assert verdict(Problem("mm", dtype, 32, 32, k), Trial.REALS, half_precision).kind == "wrong-result"


@pytest.mark.parametrize("k", DEPTHS)
def test_tf32_inputs_are_accepted_for_tf32_and_rejected_for_f32(k):
    def multiply(a, b):
        return nearest(toward_zero(a, 11) @ toward_zero(b, 11))

    assert verdict(Problem("mm", "tf32", 32, 32, k), Trial.WIDE_REALS, multiply) is None
    assert verdict(Problem("mm", "f32", 32, 32, k), Trial.REALS, multiply) is not None


def test_bf16_inputs_are_rejected_for_tf32():
    def multiply(a, b):
        return nearest(a.bfloat16().double() @ b.bfloat16().double())

    assert verdict(Problem("mm", "tf32", 32, 32, 512), Trial.REALS, multiply) is not None


def test_an_output_that_is_truncated_instead_of_rounded_is_rejected():
    problem = Problem("mm", "bf16", 32, 32, 64)
    assert verdict(problem, Trial.REALS, torch.mm, finish=lambda value: toward_zero(value, 8)) is not None


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_split_k_needs_its_own_roundings_and_gets_no_more(dtype):
    problem, splits = Problem("mm", dtype, 32, 32, 1024), Arithmetic(splits=4)
    split = in_steps(lambda value: value.to(torch_dtype(problem, "out")).double(), 256)
    assert verdict(problem, Trial.REALS, split) is not None
    assert verdict(problem, Trial.REALS, split, splits) is None
    assert verdict(problem, Trial.INTEGERS, split, splits) is None
    assert verdict(problem, Trial.INTEGERS, lambda a, b: split(a, b) + 1, splits) is not None


@pytest.mark.parametrize("k", [*DEPTHS, 65536])
def test_one_missing_product_is_seen_at_any_depth(k):
    finding = verdict(Problem("mm", "f32", 8, 8, k), Trial.INTEGERS, lambda a, b: a[:, 1:] @ b[1:])
    assert finding.facts["everywhere"]


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32"])
@pytest.mark.parametrize("trial", SPECIAL_VALUES)
def test_special_values_are_accepted_where_ieee_puts_them(trial, dtype):
    assert verdict(Problem("addmm", dtype, 17, 15, 31, alpha=2, beta=0.5), trial, SOUND["forward"]) is None


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32"])
def test_mishandled_special_values_are_rejected(dtype):
    problem = Problem("mm", dtype, 17, 15, 31)
    limits = torch.finfo(torch_dtype(problem, "out"))

    def saturate(value):
        return value.clamp(limits.min, limits.max)

    assert verdict(problem, Trial.OVERFLOW, torch.mm, finish=saturate) is not None
    assert (
        verdict(problem, Trial.NON_FINITE, lambda a, b: a.nan_to_num(0, math.inf, -math.inf) @ b) is not None
    )
    assert verdict(problem, Trial.SUBNORMAL, lambda a, b: (a * (a.abs() >= limits.tiny)) @ b) is not None


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32"])
def test_the_overflow_trial_has_results_on_both_sides_of_the_limit(dtype):
    case = TrialData(Inputs(Problem("mm", dtype, 17, 15, 31), Trial.OVERFLOW))
    a, b = (view(case.storages[name], layout).double() for name, layout in case.problem.operands.items())
    result = (a @ b).to(torch_dtype(case.problem, "out"))
    assert result.isposinf().any()
    assert result.isneginf().any()
    assert (result[result.isfinite()].abs() > torch.finfo(result.dtype).max / 2).any()


def test_a_finding_names_the_worst_element_and_the_rows_of_the_tile():
    case = TrialData(Inputs(Problem.parse("bmm-f32-2x40x8x4"), Trial.INTEGERS))
    output = call(
        case.problem, *(view(case.storages[name], each) for name, each in case.problem.operands.items())
    )
    right = output[1, 31, 5].item()
    output[:, 15::16] += 1
    output[1, 31, 5] += 9
    finding = case.judge(output, Tile(16, 16, 16))
    assert finding.picture == ["55555555" if band in (7, 15) else "00000000" for band in range(20)]
    message = finding.message
    assert "32 of 640 elements are wrong" in message
    assert f"out[1, 31, 5], is {right + 10:g} where {right:g} is required" in message
    assert "rows 15,31 and columns 0-7, that is rows 15 and columns 0-7 of the 16x16 tile" in message


def test_an_output_that_is_compared_in_blocks_gets_the_same_finding(monkeypatch):
    problem = Problem.parse("baddbmm-f32-3x10x11x4-bias10x1")
    messages = set()
    for elements in (1 << 25, 24):
        monkeypatch.setattr("gemmcheck.oracle.trial_data._BLOCK_ELEMENTS", elements)
        case = TrialData(Inputs(problem, Trial.INTEGERS))
        output = call(problem, *(view(case.storages[name], each) for name, each in problem.operands.items()))
        assert case.judge(output) is None
        output[2, 9, 10] += 1
        messages.add(case.judge(output).message)
    [message] = messages
    assert message.startswith("1 of 330 elements are wrong (integers trial); the worst, out[2, 9, 10]")


def computed(problem, trial, compute):
    case = TrialData(Inputs(problem, trial))
    operands = {name: view(case.storages[name], each).double() for name, each in problem.operands.items()}
    return case.judge(compute(**operands).to(torch_dtype(problem, "out")))


@pytest.mark.parametrize("narrow", [torch.float16, torch.bfloat16])
def test_an_f32_output_that_went_through_the_operands_dtype_is_rejected(narrow):
    problem = Problem.parse(f"bmm-{'f16' if narrow is torch.float16 else 'bf16'}-2x17x15x31-outf32")
    assert computed(problem, Trial.REALS, lambda a, b: a @ b) is None
    assert computed(problem, Trial.REALS, lambda a, b: (a @ b).to(narrow)) is not None


@pytest.mark.parametrize("trial", [Trial.INTEGERS, Trial.REALS])
@pytest.mark.parametrize(
    "wrong", [lambda a, b, c, d: a @ b, lambda a, b, c, d: a @ b + c @ b, lambda a, b, c, d: a @ d + c @ b]
)
def test_each_product_of_a_sum_needs_its_own_operands(trial, wrong):
    problem = Problem.parse("mm_plus_mm-f16-17x15x31")
    assert computed(problem, trial, lambda a, b, c, d: a @ b + c @ d) is None
    assert computed(problem, trial, wrong) is not None
