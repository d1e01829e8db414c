"""The default trials see a fault at any k, at any size and in any part of the number format."""

import pytest
import torch

from gemmcheck.core.candidate import Arithmetic
from gemmcheck.oracle import trial_data
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.trial_data import TrialData
from gemmcheck.oracle.trials import SPECIAL_VALUES, Trial, default_trials, every_trial
from gemmcheck.problem import Problem
from gemmcheck.problem.function.options import Function
from gemmcheck.problem.tensors import torch_dtype, view
from gemmcheck.support.errors import CannotCheck

SPLIT = Arithmetic(splits=4)


def operands(data):
    return {name: view(data.storages[name], layout) for name, layout in data.problem.operands.items()}


def failing_trials(problem, kernel, trials=None, **settings):
    """`kernel` gets the operands by name, and returns the output."""
    rounds = [
        each
        for trial in trials or default_trials(problem)
        for each in Inputs(problem, trial, **settings).rounds()
    ]
    return {each.trial for each in rounds if (data := TrialData(each)).judge(kernel(**operands(data)))}


@pytest.mark.parametrize(
    "problem",
    [
        "mm-f16-40x72x1000",
        "mm-bf16-40x72x1000",
        "mm-bf16-1x64x8193",
        "mm-bf16-2x2x1000",
        "mm-bf16-64x1x4099",
        "mm-bf16-40x72x1000-a0:1",
        "mm-bf16-40x72x1000-a1:1",
        "mm-bf16-40x72x1000-a1:0",
        "mm-bf16-40x72x1000-a1:43-b1:1000",
        "bmm-bf16-3x5x7x2000-b0:7:1",
        "addmm-bf16-8x8x2000-alpha2-beta0.5",
    ],
)
@pytest.mark.parametrize("trial", [Trial.INTEGERS, Trial.REALS])
def test_every_k_counts_in_a_thinned_trial_and_no_sum_is_long(problem, trial):
    problem = Problem.parse(problem)
    counted = torch.zeros(problem.k, dtype=torch.bool)
    for inputs in Inputs(problem, trial, SPLIT).rounds():
        tensors = operands(TrialData(inputs))
        a, b = tensors["a"] != 0, tensors["b"] != 0
        counted |= (a.any(-2) & b.any(-1)).reshape(-1, problem.k).any(0)
        most = 34 if trial is Trial.REALS else 2 / torch.finfo(tensors["a"].dtype).eps
        assert (a.double() @ b.double()).max() <= most
    assert counted.all()


@pytest.mark.parametrize("k", [1, 290, 511, 998])
@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_a_split_k_kernel_that_drops_one_k_fails(dtype, k):
    def kernel(a, b):
        return (a.double() @ b.double() - a[:, k, None].double() * b[k].double()).to(a.dtype)

    assert Trial.INTEGERS in failing_trials(Problem("mm", dtype, 40, 72, 1000), kernel, arithmetic=SPLIT)


def test_a_split_k_too_long_for_its_output_is_unchecked():
    with pytest.raises(CannotCheck, match="too small to test K = 65536"):
        Inputs(Problem("mm", "bf16", 1, 1, 65536), Trial.INTEGERS, SPLIT).rounds()


@pytest.mark.parametrize(
    ("shape", "k"),
    [("16x16x65", 64), ("16x16x8193", 8192), ("2x2x8193", 8192), ("16x16x8193", 4001), ("1x64x8193", 77)],
)
def test_one_f32_product_in_bf16_fails(shape, k):
    def kernel(a, b):
        a, b = a.double(), b.double()
        a[:, k], b[k] = a[:, k].bfloat16(), b[k].bfloat16()
        return (a @ b).float()

    assert failing_trials(Problem.of("mm", shape, "f32"), kernel) == {Trial.REALS}


@pytest.mark.parametrize("through_f16", ["a", "b", "bias", "out"])
@pytest.mark.parametrize("dtype", ["bf16", "tf32"])
def test_a_value_that_passes_through_f16_fails(dtype, through_f16):
    def kernel(**tensors):
        a, b, bias = (
            (each.half() if name == through_f16 else each).double() for name, each in tensors.items()
        )
        out = a @ b + bias
        return (out.half() if through_f16 == "out" else out).to(tensors["a"].dtype)

    assert Trial.TIES in failing_trials(Problem("addmm", dtype, 16, 16, 64), kernel)


@pytest.mark.parametrize("shape", ["16x16x1", "8x8x64", "16x16x8192"])
@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_ties_that_round_away_from_zero_fail(dtype, shape):
    def kernel(a, b):
        return ((a.double() @ b.double()) * (1 + 2.0**-22)).to(a.dtype)

    problem = Problem.of("mm", shape, dtype)
    assert Trial.TIES in failing_trials(problem, kernel)
    assert not failing_trials(problem, lambda a, b: (a.double() @ b.double()).to(a.dtype))


@pytest.mark.parametrize("trial", SPECIAL_VALUES)
def test_special_values_do_not_depend_on_the_size_of_an_operand(trial, monkeypatch):
    inputs = Inputs(Problem.parse("addmm-f16-17x15x31-a1:19"), trial)
    whole = TrialData(inputs).storages
    monkeypatch.setattr(trial_data, "_BLOCK_ELEMENTS", 64)
    torch.testing.assert_close(TrialData(inputs).storages, whole, rtol=0, atol=0, equal_nan=True)
    assert whole["a"].isinf().sum() == 3 * (trial is Trial.NON_FINITE)


EXTREME = [
    "addmm-f32-17x15x31-alpha1e-40-beta1e-42",
    "addmm-f32-17x15x31-alpha1e-50",
    "addmm-bf16-17x15x31-alpha1e-39-beta0.5",
    "addmm-bf16-17x15x31-alpha1e+38-beta-1e+38",
    "addmm-f32-17x15x31-alpha-1e+37-beta1.5e+38",
    "addmm-f16-17x15x31-alpha1e+38-beta1e+38",
]


@pytest.mark.parametrize("fused", ["neither", "product", "bias"])
@pytest.mark.parametrize("problem", EXTREME)
def test_an_f32_epilogue_is_right_with_scalars_at_the_ends_of_its_range(problem, fused):
    problem = Problem.parse(problem)
    alpha, beta = (torch.tensor(float(each)).double() for each in (problem.alpha, problem.beta))

    def kernel(a, b, bias):
        terms = {"product": alpha * (a.float() @ b.float()).double(), "bias": beta * bias.double()}
        total = sum(each if name == fused else each.float().double() for name, each in terms.items())
        return total.float().to(a.dtype)

    assert not failing_trials(problem, kernel, every_trial(problem))


@pytest.mark.parametrize("problem", EXTREME[::3])
def test_a_wrong_kernel_still_fails_with_such_scalars(problem):
    problem = Problem.parse(problem)

    def kernel(a, b, bias):
        return (problem.alpha * (a[:, 1:].double() @ b[1:].double()) + problem.beta * bias.double()).to(
            a.dtype
        )

    assert Trial.INTEGERS in failing_trials(problem, kernel)


@pytest.mark.parametrize(
    ("finish", "right"),
    [
        (lambda out: out.float(), True),
        (lambda out: out.half().float(), True),
        (lambda out: out.half().float() * (1 + 2.0**-13), False),
        (lambda out: out.float() * (1 + 2.0**-13), False),
    ],
)
def test_a_widened_result_is_judged_in_f32(finish, right):
    problem = Problem.parse("mm-f16-17x15x31")
    function = Function(fused=("widen",))
    assert TrialData(Inputs(problem, Trial.REALS, function=function)).poisoned_output().dtype == torch.float32
    assert torch_dtype(problem, "out") == torch.float16
    failing = failing_trials(problem, lambda a, b: finish(a.double() @ b.double()), function=function)
    assert failing == (set() if right else set(default_trials(problem)))


@pytest.mark.parametrize(("scalars", "finite"), [("alpha0-beta2", {"a", "b"}), ("beta0", {"bias"})])
def test_an_operand_whose_scalar_is_zero_stays_finite(scalars, finite):
    storages = TrialData(Inputs(Problem.parse(f"addmm-f16-17x15x31-{scalars}"), Trial.NON_FINITE)).storages
    assert {name for name in ("a", "b", "bias") if storages[name].isfinite().all()} == finite
