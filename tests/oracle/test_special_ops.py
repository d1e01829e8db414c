"""The oracle on scaled, int8 and grouped GEMMs: against plain torch, and on real kernels with a fault."""

import argparse

import pytest
import torch
from edited_kernels import Edit, check_edited

from gemmcheck.checker import Request, jobs
from gemmcheck.commands import check_options
from gemmcheck.oracle import golden
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.large_data import LargeData
from gemmcheck.oracle.trial_data import TrialData
from gemmcheck.oracle.trials import Trial, every_trial
from gemmcheck.problem import Problem
from gemmcheck.problem.dtypes import DTYPES, FP8
from gemmcheck.problem.tensors import call, torch_dtype, view
from gemmcheck.support.errors import CannotCheck

PROBLEMS = [
    "scaled_mm-e4m3fnuz-5x16x48-bias16-outf16-btypee5m2fnuz-scalesrow-fast",
    "scaled_mm-e5m2-5x16x48-a64:1+16-oute4m3fn-scales1x1",
    "int_mm-i8-5x7x9-a12:1",
    "mm-bf16-5x7x9-btypei8",
    "addmm-f16-5x7x9-bias7-biastypef32",
    "grouped_mm-bf16-9x8x16-groups3:0:5:1",
    "scaled_grouped_mm-e4m3fn-9x8x16-groups3:0:5:1",
    "scaled_grouped_mm-e4m3fn-5x9x16-ngroups3:0:6",
    "scaled_grouped_mm-e4m3fn-5x8x32-kgroups16:0:16",
    "scaled_grouped_mm-e4m3fn-2x5x8x16",
]
STORED = [each for each in golden.stored_problems() if each.is_special]


def by_definition(problem, a, b, scale_a=None, scale_b=None, bias=0, offs=None):
    """Group by group, as torch's documentation puts it."""
    if not problem.spec.is_grouped:
        return (a @ b) * (1 if scale_a is None else scale_a * scale_b) + bias
    ends = [0, *map(int, offs)] if problem.groups else range(problem.batch + 1)
    axis, results = problem.groups and problem.group_axis, []
    for group, part in enumerate(map(slice, ends, ends[1:])):
        left = a[part] if axis == "m" else a[:, part] if axis == "k" else a[group]
        right = b[:, part] if axis == "n" else b[part] if axis == "k" else b[group]
        results.append(left @ right)
        if scale_a is not None:
            rows = scale_a[part] if axis == "m" else scale_a.view(-1, problem.m)[group]
            results[-1] *= rows[:, None] * (
                scale_b[part] if axis == "n" else scale_b.view(-1, problem.n)[group]
            )
    return torch.cat(results, "mn".index(axis)) if axis in ("m", "n") else torch.stack(results)


@pytest.mark.parametrize("text", PROBLEMS)
def test_an_id_and_its_arguments_give_back_the_problem(text):
    problem, parser = Problem.parse(text), argparse.ArgumentParser()
    check_options.add_arguments(parser)
    assert str(problem) == text
    assert check_options.request_of(parser.parse_args(problem.arguments())).problem == problem


@pytest.mark.parametrize("problem", [*map(Problem.parse, PROBLEMS), *STORED], ids=str)
def test_every_trial_accepts_the_definition_and_no_shifted_result(problem):
    dtype, largest = torch_dtype(problem, "out"), problem.dtype_of("out").format.saturates_at
    for trial in [Trial.GOLDEN] if problem in STORED else every_trial(problem):
        data = TrialData(Inputs(problem, trial))
        operands = {
            name: view(data.storages[name], layout).double() for name, layout in problem.operands.items()
        }
        exact = by_definition(problem, **operands)
        exact = exact.clamp(-largest, largest) if largest else exact
        assert data.judge(exact.to(dtype)) is None, trial
        assert data.judge(exact.roll(1, -1).to(dtype)) is not None, trial
        for region in () if problem in STORED else LargeData(data.inputs).regions(stored=True):
            small = data.storages[region.name][problem.operands[region.name].offset :]
            large = torch.from_numpy(region.data).view(small.dtype)
            torch.testing.assert_close(large.double(), small.double(), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("text", PROBLEMS[2:6])
def test_the_call_is_what_the_reference_computes(text):
    data = TrialData(Inputs(Problem.parse(text), Trial.INTEGERS))
    operands = [view(data.storages[name], layout) for name, layout in data.problem.operands.items()]
    assert data.judge(call(data.problem, *operands).contiguous()) is None


@pytest.mark.parametrize("dtype", FP8)
def test_wide_reals_hold_every_finite_value(dtype):
    inputs = Inputs(Problem("scaled_mm", dtype, 4096, 16, 16), Trial.WIDE_REALS)
    every = torch.arange(256, dtype=torch.uint8).view(getattr(torch, DTYPES[dtype].torch_name)).double()
    assert set(inputs.values("a", torch.arange(4096 * 16)).tolist()) == set(every[every.isfinite()].tolist())


def test_the_largest_integer_sums_fill_32_bits():
    _, high = TrialData(Inputs(Problem.parse("int_mm-i8-2x2x131071"), Trial.OVERFLOW)).bounds()
    assert high.max() == 2**31 - 2**14


SCALED, TILE = "scaled_mm-e4m3fnuz-33x48x96-bias48-scalesrow", "BLOCK_M=32,BLOCK_N=32,BLOCK_K=32"
EPILOGUE = r"(?m)^    # rematerialize"


@pytest.mark.parametrize(
    ("problem", "edits"),
    [
        (SCALED, {"source": Edit(r"tl.load\(in_ptr2 \+ [^\n]*", "1.0")}),
        (SCALED, {"source": Edit(r"(tl.load\(in_ptr3 \+ [^\n]*)", r"\1.to(tl.bfloat16).to(tl.float32)")}),
        (SCALED, {"source": Edit(EPILOGUE, r"    acc = acc.to(tl.bfloat16).to(tl.float32)\n\g<0>")}),
        (SCALED, {"assembly": Edit("_fp8_fp8", "_fp8_bf8")}),
        ("scaled_mm-e4m3fnuz-33x48x96-oute4m3fn", {"source": Edit(EPILOGUE, r"    acc = acc * 1.03\n\g<0>")}),
        (
            "int_mm-i8-33x47x4001",
            {"source": Edit(EPILOGUE, r"    acc = acc.to(tl.float32).to(tl.int32) \n\g<0>")},
        ),
    ],
    ids=[
        "no scale",
        "a rounded scale",
        "a rounded sum",
        "the other format",
        "an fp8 output",
        "sums through f32",
    ],
)
def test_a_planted_fault_is_found(checker, problem, edits):
    options = {"trials": every_trial(Problem.parse(problem))}
    assert check_edited(checker, problem, TILE, options).status == "passed"
    assert "wrong-result" in {
        each.kind for each in check_edited(checker, problem, TILE, options, **edits).findings
    }


def test_an_fp8_type_of_another_architecture_gets_one_line(checker):
    with pytest.raises(
        CannotCheck, match=r"^gfx942 cannot multiply e4m3fn; its own are e4m3fnuz and e5m2fnuz$"
    ):
        check_edited(checker, "scaled_mm-e4m3fn-16x16x32")


def test_a_grouped_gemm_without_a_kernel_is_no_finding(checker):
    """Either torch cannot trace it in f32, or none of its tiles fits in LDS."""
    with pytest.raises(CannotCheck, match=r"only for bf16$|checking ATen needs a GPU$"):
        checker.check(Request(Problem.parse("grouped_mm-f32-40x32x72-kgroups8:0:64")))


@pytest.mark.parametrize(
    "problem",
    [
        "grouped_mm-bf16-140x32x80-groups7:0:132:1",
        "grouped_mm-bf16-8192x4096x1024-groups1500:0:37:2048:1:4606",
    ],
)
def test_a_group_that_takes_its_neighbours_matrix_is_found(checker, problem):
    if not checker.pool.submit(jobs.has_grouped_templates).result():
        pytest.skip("this torch has no grouped templates for ROCm")
    edit = Edit(r"g_offset = g.to\(tl.int32\)", "g_offset = (g - (m_size == 1)).to(tl.int32)")
    candidate = check_edited(checker, problem, "BLOCK_M=64,BLOCK_N=64,BLOCK_K=64", source=edit)
    assert "wrong-result" in {each.kind for each in candidate.findings}
    assert (candidate.share < 1) == ("8192" in problem)
