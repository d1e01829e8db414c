"""`--inductor`, and the choices that Inductor makes only under some settings."""

import json

import pytest
from edited_torch import shell

from gemmcheck.checker import Request
from gemmcheck.inductor import settings
from gemmcheck.problem import Problem
from gemmcheck.support.errors import BadInput


def test_values_are_literals_or_text_in_any_spacing():
    given = ["a.b = true", "torch._inductor.config.c=4", "d=EXHAUSTIVE", "e=[1, 'x']", "f=none"]
    assert settings.values(settings.parse(given)) == {
        "a.b": True,
        "c": 4,
        "d": "EXHAUSTIVE",
        "e": [1, "x"],
        "f": None,
    }


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        (["epilogue_fusion"], "is not KEY=VALUE"),
        (["epilogue_fusion=1", "epilogue_fusion=0"], "given twice"),
        (["max_autotune_gemm_backends=CK"], "chosen with --backend"),
        (["epilog_fusion=False"], "did you mean epilogue_fusion"),
        (["epilogue_fusion=off"], "takes a value such as True, not 'off'"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(checker, items, cause):
    with pytest.raises(BadInput, match=cause):
        checker.offer(Request(Problem.parse("mm-f16-16x16x16"), inductor=settings.parse(items)))


def test_a_config_lasts_for_its_own_request_only(checker):
    problem, native = Problem.parse("mm-f16-64x64x64"), settings.parse(["triton.native_matmul=True"])
    try:
        replaced = [checker.offer(Request(problem, inductor=native)) for _ in range(2)][-1]
    except BadInput:
        pytest.skip("this torch has no native matmul")
    assert (replaced.findings, {each.name[:11] for each in replaced.candidates}) == ([], {"no-template"})
    assert all(each.config for each in checker.offer(Request(problem)).candidates)


def test_the_repeat_command_carries_the_config(tmp_path):
    words = "gemmcheck check mm-f32-16x16x2048 --target gfx942 --inductor triton.num_decompose_k_splits=2"
    [first] = json.loads(shell(f"{words} --max-candidates 1 --json", tmp_path).stdout)["candidates"]
    assert first["command"].endswith(" --inductor triton.num_decompose_k_splits=2")


def test_a_vector_product_is_checked_as_templates_and_as_each_reduction(checker):
    problem = Problem.parse("mm-bf16-1x133x700-b1:700")
    request = Request(problem, select=lambda offered: [each for each in offered if not each.config])
    result = checker.check(request)
    assert result.offered > len(result.candidates) > 1
    assert {each.status for each in result.candidates} == {"passed"}
    assert len({each.code for each in result.candidates}) > 1
    assert result.candidates[1].command.endswith("--candidate reduction-1 --function views=passed,mode=tuned")
