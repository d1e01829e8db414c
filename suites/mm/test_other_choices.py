"""What Inductor computes a GEMM with only under some settings is right too."""

from dataclasses import replace

import pytest

from gemmcheck.backends.triton import Triton
from gemmcheck.cases.functions import through_triton
from gemmcheck.checker import Request
from gemmcheck.inductor import settings
from gemmcheck.oracle.trials import every_trial
from gemmcheck.problem import Problem
from gemmcheck.problem.function.options import Function
from gemmcheck.support.errors import BadInput


def named(word):
    return lambda candidates: [each for each in candidates if word in each.name]


def check_if_offered(gemm, request, setting):
    try:
        offer = gemm.run.checker.offer(request)
    except BadInput as missing:
        pytest.skip(str(missing))
    if not (offer.findings or request.select(offer.candidates)):
        pytest.skip(f"with {setting}, this torch offers no such choice on {gemm.target.name}")
    gemm.check(request)


@pytest.mark.parametrize(
    "problem",
    [
        "mm-bf16-1x133x700-b1:700",
        "mm-f32-133x1x77",
        pytest.param("bmm-f16-3x1x40x5000", marks=pytest.mark.tier("premerge")),
    ],
)
def test_the_reduction_that_max_autotune_makes_of_a_vector_product(gemm, problem):
    problem = Problem.parse(problem)
    gemm.check(Request(problem, trials=every_trial(problem), select=named("reduction")))


@pytest.mark.tier("premerge")
@pytest.mark.parametrize(
    ("setting", "problem", "word"),
    [
        ("triton.native_matmul=True", "mm-f16-133x67x200", "no-template"),
        ("triton.native_matmul=True", "bmm-bf16-2x33x67x64", "no-template"),
        *(
            pytest.param("triton.native_matmul=True", f"{problem}{scalars}", "no-template", marks=marks)
            for problem in ("addmm-f16-33x67x72-bias67", "baddbmm-f32-2x33x67x72-bias33x1")
            for scalars, marks in (
                ("", ()),
                ("-alpha2-beta0.5", ()),
                ("-alpha2-beta0", ()),
                ("-alpha0-beta2", pytest.mark.known_issue("native-matmul-loses-shape")),
            )
        ),
        ("triton.enable_persistent_tma_matmul=True", "mm-f16-256x264x256-b272:1", "persistent"),
        ("triton.enable_persistent_tma_matmul=True", "mm-bf16-2000x1300x200", "persistent"),
        ("triton.enable_persistent_tma_matmul=True", "addmm-f16-133x259x77-bias259-alpha2", "persistent"),
        ("bmm_shared_a=True", "bmm-f16-70x33x40x48-a0:48:1", "shared_a"),
        ("triton.num_decompose_k_splits=4", "mm-f32-16x16x2048", "decompose_k"),
    ],
)
def test_a_choice_that_is_off_by_default(gemm, setting, problem, word):
    problem, count = Problem.parse(problem), gemm.run.by_tier(1, 4, None)
    request = Request(
        problem,
        trials=every_trial(problem),
        max_candidates=count,
        select=named(word),
        inductor=settings.parse([setting]),
    )
    check_if_offered(gemm, request, setting)


HALVES = "addmm-f16-33x48x40-bias48"
PAIRS = "{'min_fuse_set_size': 2}"
B2B = "b2b_gemm_pass=True"
in_tf32, through_f16 = map(pytest.mark.known_issue, ("b2b-multiplies-in-tf32", "b2b-rounds-to-f16"))


@pytest.mark.tier("premerge")
@pytest.mark.parametrize(
    ("setting", "problem", "form", "word"),
    [
        ("post_grad_fusion_options={'decompose_mm_pass': {}}", "mm-f16-10240x8x8", "call", "no-template"),
        ("post_grad_fusion_options={'decompose_mm_pass': {}}", "bmm-bf16-10240x2x2x2", "call", "no-template"),
        (f"post_grad_fusion_options={{'batch_linear_post_grad': {PAIRS}}}", HALVES, "halves", "bmm"),
        (f"pre_grad_fusion_options={{'batch_linear': {PAIRS}}}", HALVES, "halves", "bmm"),
        pytest.param(B2B, "mm-f16-125x64x64", "left-chain", "triton_b2b", marks=in_tf32),
        pytest.param(B2B, "mm-f32-125x64x64", "left-chain", "triton_b2b", marks=through_f16),
        pytest.param(B2B, "mm-bf16-64x125x64", "right-chain", "triton_b2b", marks=through_f16),
        (B2B, "mm-f16-64x125x64", "right-chain", "unoptimized_b2b"),
    ],
)
def test_a_graph_pass_that_is_off_by_default(gemm, setting, problem, form, word):
    request = replace(
        through_triton(Problem.parse(problem), f"form={form}"),
        max_candidates=gemm.run.by_tier(1, 2, None),
        select=named(word),
        inductor=settings.parse([setting]),
    )
    assert not request.select(gemm.run.checker.offer(replace(request, inductor=())).candidates)
    check_if_offered(gemm, request, setting)


@pytest.mark.tier("premerge")
def test_the_pass_that_joins_layers_along_n(gemm):
    apart = Triton().in_function(Function(form="halves"))
    apart = Request(Problem.parse(HALVES), apart, max_candidates=gemm.run.by_tier(1, 2, None))
    setting = f"pre_grad_fusion_options={{'batch_linear_lhs': {PAIRS}}}"
    narrow = {each.name for each in gemm.run.checker.offer(apart).candidates}

    def wider(candidates):  # the tiles that only the joined layer is offered
        return [each for each in candidates if each.name not in narrow]

    check_if_offered(gemm, replace(apart, select=wider, inductor=settings.parse([setting])), setting)
