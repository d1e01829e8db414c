import functools
import json
import shlex

import pytest
from edited_wrappers import configured, edited

from gemmcheck.backends.function import MaxAutotune, WholeFunction
from gemmcheck.backends.triton import Triton
from gemmcheck.checker import Request
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.problem import Problem
from gemmcheck.problem.function.options import Function
from gemmcheck.support.errors import CannotCheck

CONFIG = TritonConfig(32, 32, 32)
SLICED, STEPPED = "mm-f16-24x16x32-a40:1+48", "mm-f16-24x16x32-a128:2"


@pytest.fixture
def check(checker):
    def run(problem, words="", configs=(CONFIG,), **settings):
        backend = WholeFunction(Triton(configs, **settings), Function.parse(words))
        return checker.check(Request(Problem.parse(problem), backend))

    return run


@pytest.mark.parametrize(
    ("problem", "words", "pattern", "replacement", "kind", "text"),
    [
        (SLICED, "", r"(\.run\()(arg\d_1)", r"\1\2[1:]", "out-of-bounds", "of a"),
        (STEPPED, "mode=unfused", r"triton_poi_\w+\.run\(.*", "pass", "wrong-result", "384 of 384"),
        (SLICED, "", r"cuda\(\(24, 16\), \(16, 1\)", "cuda((24, 16), (15, 1)", "out-of-bounds", "buffer"),
        (
            SLICED,
            "fused=relu",
            r"(triton_helpers|tl)\.maximum\(.*",
            "acc",
            "wrong-result",
            "wrong",
        ),
        (SLICED, "dynamic=m48", r"(\.run\(.*buf0, )s\d+", r"\g<1>48", "out-of-bounds", "buffer"),
        (SLICED, "", r"return \(buf0, \)", "return (buf0[1:], )", "crash", "returned ((23, 16)"),
        (SLICED, "", r"args\.clear\(\)", "args[0].zero_()", "crash", "changed the storage"),
    ],
    ids=["shifted", "no-copy", "short-buffer", "no-relu", "stale-size", "wrong-shape", "changed-input"],
)
def test_a_fault_in_the_wrapper_is_found(check, problem, words, pattern, replacement, kind, text):
    assert check(problem, words).exit_status(strict=True) == 0
    result = check(problem, words, context=functools.partial(edited, pattern, replacement))
    assert any(finding.kind == kind and text in finding.message for finding in result.findings), (
        result.findings
    )


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [(r"triton_tem_\w+\.run\(.*", "pass"), ("BLOCK_K : tl.constexpr = 32", "BLOCK_K : tl.constexpr = 16")],
    ids=["not-launched", "another-config"],
)
def test_a_wrapper_that_does_not_run_the_forced_choice_is_not_passed(check, pattern, replacement):
    (candidate,) = check(SLICED, context=functools.partial(edited, pattern, replacement)).candidates
    assert candidate.status == "unchecked"
    assert "forced choice" in candidate.reason


def test_each_forced_choice_runs_its_own_code_with_its_own_options(check):
    configs = [TritonConfig(32, 32, 32, matrix_instr_nonkdim=size) for size in (16, 32)]
    result = check(STEPPED, configs=configs, forward_options=True)
    assert [(each.status, each.mfma) for each in result.candidates] == [
        ("passed", ["v_mfma_f32_16x16x16_f16"]),
        ("passed", ["v_mfma_f32_32x32x8_f16"]),
    ]


def test_every_launch_of_a_kernel_is_described_and_the_product_comes_first(check):
    (candidate,) = check(STEPPED, "fused=relu,mode=unfused").candidates
    assert candidate.mfma
    copy, relu = candidate.other_launches
    assert len({candidate.code, copy["code"], relu["code"]}) == 3
    assert all(each["resources"]["vgprs"] and not each["mfma"] for each in (copy, relu))


@pytest.mark.slow
def test_a_candidate_is_repeated_by_its_command(check, gemmcheck):
    (first,) = check(SLICED, "fused=clamp,dynamic=m48").candidates
    run = gemmcheck(*shlex.split(first.command)[1:], "--json")
    (again,) = json.loads(run.stdout)["candidates"]
    assert (run.returncode, again["name"], again["code"]) == (0, first.name, first.code)


def test_a_stepped_operand_gets_every_config_that_a_dense_one_gets(checker):
    stepped, dense = (checker.offer(Request(Problem.parse(text))) for text in (STEPPED, "mm-f16-24x16x32"))
    assert [each.name for each in stepped.candidates] == [each.name for each in dense.candidates] != []


def test_an_outer_product_is_checked_without_a_template(checker):
    result = checker.check(Request(Problem.parse("mm-f16-9x7x1"), max_candidates=1))
    assert [each.status for each in result.candidates] == ["passed"]


def test_an_empty_product_offers_nothing_to_emulate(checker):
    offer = checker.offer(Request(Problem.parse("mm-f16-0x4x8")))
    assert (offer.candidates, offer.findings) == ([], [])


@pytest.mark.parametrize(
    ("problem", "settings", "prefix"),
    [
        ("mm-f16-16x16x512-b1:512", {}, "contiguous_mm"),
        ("mm-f16-16x16x1024", {"triton.num_decompose_k_splits": 1}, "decompose_k"),
    ],
)
def test_a_subgraph_choice_says_that_its_product_ran_on_the_cpu(checker, problem, settings, prefix):
    backend = Triton(context=functools.partial(configured, settings))
    result = checker.check(
        Request(
            Problem.parse(problem), backend, select=lambda all_: [each for each in all_ if not each.config]
        )
    )
    if not result.candidates:
        pytest.skip("this torch offers no such choice on ROCm")
    for candidate in result.candidates:
        assert (candidate.name.startswith(prefix), candidate.status) == (True, "passed"), candidate
        assert "on the CPU" in candidate.toolchain


def test_a_named_config_is_offered_where_decompose_k_would_replace_the_template(checker):
    splitting = functools.partial(configured, {"triton.num_decompose_k_splits": 4})
    offer = checker.offer(Request(Problem.parse("mm-f16-32x32x4120"), Triton((CONFIG,), context=splitting)))
    assert ([each.config["BLOCK_K"] for each in offer.candidates], offer.findings) == ([32], [])


def test_a_problem_whose_config_was_rejected_is_repeated_with_that_config(checker, gemmcheck):
    result = checker.check(
        Request(Problem.parse("mm-f32-256x256x256"), Triton((TritonConfig(256, 256, 64),)))
    )
    repeated = json.loads(gemmcheck(*shlex.split(result.command)[1:], "--json").stdout)
    assert [each["status"] for each in repeated["candidates"]] == ["rejected"]


def test_a_sample_that_an_op_filters_away_is_no_finding(checker):
    """The template of mm_plus_mm takes only tiles that are shorter than K."""
    problem = Problem.parse("mm_plus_mm-f16-72x16x17")
    offers = [checker.offer(Request(problem, Triton(sample=(1, seed)))) for seed in range(6)]
    assert [(bool(each.candidates), each.findings) for each in offers] == [(True, [])] * 6


@pytest.mark.parametrize(("stride", "symptom"), [(24, "padded-strides"), (32, "strides")])
def test_only_the_strides_that_padding_gives_are_put_down_to_it(check, stride, symptom):
    copy = rf"return (torch.empty(24, {stride}, dtype=buf0.dtype)[:, :17].copy_(buf0), )"
    result = check("mm-f16-24x17x32", context=functools.partial(edited, r"return \(buf0, \)", copy))
    assert {each.facts["symptom"] for each in result.findings} == {symptom}


def test_only_a_bias_that_was_taken_out_of_the_gemm_widens_the_bound(checker):
    def rounds_product(words):
        backend = WholeFunction(Triton((CONFIG,)), Function.parse(words))
        offer = checker.offer(Request(Problem.parse("addmm-f32-8x8x8"), backend))
        return offer.candidates[0].arithmetic.rounds_product

    assert [rounds_product(words) for words in ("", "fused=add", "fused=relu")] == [False, False, True]


def test_what_needs_a_gpu_is_not_passed_without_one(checker, check):
    (candidate,) = checker.check(Request(Problem.parse(SLICED), MaxAutotune())).candidates
    assert candidate.status == "unchecked"
    with pytest.raises(CannotCheck, match="needs a GPU"):
        check(SLICED, "mode=aot")


def test_every_launch_of_a_candidate_is_described(check):
    (candidate,) = check(STEPPED, "mode=unfused").candidates
    assert candidate.mfma
    (copy,) = candidate.other_launches
    assert copy["code"] != candidate.code
    assert copy["mfma"] == []
    assert copy["resources"]["vgprs"] > 0
