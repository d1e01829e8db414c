"""Every row of the op table works without code of its own."""

import ast
from collections import Counter
from pathlib import Path

import pytest
import torch

import gemmcheck
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.trial_data import TrialData
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import PLAIN_OPS, Problem
from gemmcheck.problem.layouts import arranged
from gemmcheck.problem.tensors import call, view
from gemmcheck.support.errors import BadInput


def example(op):
    layouts = dict(zip(op.factors, ("transposed", "padded", "sliced", "stepped"), strict=False))
    return arranged(Problem(op.name, "f32", 5, 7, 9, batch=2 if op.batched else None), **layouts)


@pytest.mark.parametrize("op", PLAIN_OPS.values(), ids=PLAIN_OPS)
def test_the_id_gives_back_the_problem(op):
    assert Problem.parse(str(example(op))) == example(op)


@pytest.mark.parametrize("op", PLAIN_OPS.values(), ids=PLAIN_OPS)
def test_the_reference_agrees_with_the_torch_call(op):
    data = TrialData(Inputs(example(op), Trial.INTEGERS))
    operands = [view(data.storages[name], layout) for name, layout in data.problem.operands.items()]
    result = call(data.problem, *operands)
    assert data.judge(result) is None
    assert data.judge(result + torch.eye(5, 7)) is not None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mm-f16-4x4x4-outf32", "the output of mm in f16 must be f16"),
        ("bmm-f16-2x4x4x4-outbf16", "must be f16 or f32"),
        ("mm-f16-4x4x4-c1:4", "mm has no operand c"),
        ("mm_plus_mm-f16-4x4x4-alpha2", "mm_plus_mm takes no bias, alpha or beta"),
        ("mm_plus_mm-f16-2x4x4x4", "mm_plus_mm takes MxNxK"),
        ("scaled_mm-e4m3fn-4x16x24", "N and K to be multiples of 16"),
        ("scaled_mm-e4m3fn-4x16x32-b16:1", "needs its columns to be contiguous"),
        ("scaled_mm-e4m3fn-4x16x32-btypee5m2fnuz", "must be e4m3fn or e5m2"),
        ("scaled_mm-e4m3fn-4x16x32-bias4x16", "16 contiguous elements"),
        ("scaled_mm-e4m3fn-4x16x32-alpha2", "takes no alpha or beta"),
        ("scaled_grouped_mm-e4m3fn-2x4x16x32-scalestensor", "those of scaled_grouped_mm are row"),
        ("int_mm-f16-4x4x4", "is not one of i8"),
        ("mm-f16-4x4x4-scalesrow", "mm takes no scales"),
        ("mm-f16-4x4x4-groups4", "mm takes no groups"),
        ("grouped_mm-bf16-8x8x8", "either groups"),
        ("grouped_mm-bf16-8x8x8-groups3:4", "add up to M = 8"),
        ("grouped_mm-bf16-8x8x9-groups4:4", "a multiple of 8 elements apart"),
        ("addmm-f16-4x4x4-alpha2-biastypef32", "has no alpha or beta"),
    ],
)
def test_what_a_row_does_not_allow_is_refused_with_the_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        Problem.parse(text)


def test_an_output_dtype_that_is_the_default_leaves_the_id_as_it_was():
    assert str(Problem.parse("bmm-f16-2x4x4x4-outf16")) == "bmm-f16-2x4x4x4"


def test_each_class_name_has_one_meaning():
    names = Counter(
        node.name
        for path in Path(gemmcheck.__file__).parent.rglob("*.py")
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []
