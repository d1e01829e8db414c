"""A config's AMD options reach the compiler, show in the machine code, and leave the numbers right.

Each is followed twice: as this torch passes it, and forwarded, as `gemmcheck check --forward-options` does.
"""

import re

import pytest
from hypothesis import strategies as st

from gemmcheck.backends.triton import Triton
from gemmcheck.cases.special import in_fp8_of
from gemmcheck.checker import Request
from gemmcheck.checker.mfma_jobs import Knob, assembly, offered
from gemmcheck.core.results import Finding
from gemmcheck.core.triton_config import TritonConfig, dropped_options
from gemmcheck.problem import DTYPES, Problem

pytestmark = pytest.mark.needs("mi")

SMALL = Problem.parse("mm-f16-64x64x64")
LARGE = Problem.parse("mm-f16-512x512x512")
ALONG_K = Problem.parse("mm-f16-128x128x256-b1:256")  # both operands are read from LDS in runs along K
BOTH_WAYS = pytest.mark.parametrize("forwarded", [False, True], ids=["as-passed", "forwarded"])


def alone(problem, config, *, forwarded=True):
    return Request(problem, Triton((config,), forward_options=forwarded))


def under_knob(value, *, forwarded=True):
    """The default list's 64x64x64 tile, by Inductor's own path."""

    def square(candidates):
        return [each for each in candidates if (each.tile.m, each.tile.n, each.tile.k) == (64, 64, 64)][:1]

    return Request(SMALL, Triton(context=Knob(value), forward_options=forwarded), select=square)


def follow(gemm, kernel):
    """Reports what was lost on the way to the compiler. What arrived must decide the opcode."""
    lost = dropped_options(kernel.config, kernel.options)
    findings = [
        Finding(
            "option-dropped", f"{kernel.name}: {key}={value} does not reach Triton", facts={"option": key}
        )
        for key, value in lost.items()
    ]
    gemm.report(findings, backend="triton")
    tritons_choice = 32 if min(kernel.config["BLOCK_M"], kernel.config["BLOCK_N"]) >= 32 else 16
    required = kernel.options.get("matrix_instr_nonkdim") or tritons_choice
    if "matrix_instr_nonkdim" in gemm.target.architecture.ignored_options:
        required = 16  # the only size of WMMA
    assert {gemm.target.architecture.mfma[opcode].size for opcode in kernel.mfma} == {required}, (
        kernel.command
    )


@BOTH_WAYS
@pytest.mark.usefixtures("ask")
@pytest.mark.parametrize(("value", "size"), [(None, 16), (0, 0), (16, 16), (32, 32), ("auto", 16)], ids=repr)
def test_the_knob_decides_the_opcode(gemm, value, size, forwarded):
    (kernel,) = gemm.check(under_knob(value, forwarded=forwarded)).candidates
    assert kernel.config["matrix_instr_nonkdim"] == size
    follow(gemm, kernel)


@pytest.mark.usefixtures("ask")
@pytest.mark.known_issue("unsupported-mfma-size-ignored")
@pytest.mark.parametrize("size", [4, 8, 64, pytest.param(1, marks=pytest.mark.tier("premerge"))])
def test_a_size_outside_the_table_still_uses_the_matrix_cores(gemm, size):
    (kernel,) = gemm.check(under_knob(size)).candidates
    assert kernel.options["matrix_instr_nonkdim"] == size
    if not kernel.mfma:
        finding = Finding("no-mfma", f"{kernel.name} has no MFMA instruction\n  repeat: {kernel.command}")
        gemm.report([finding], backend="triton", size_in_table=size in (0, 16, 32))


@pytest.mark.known_issue("ping-pong-crashes-without-mfma")
def test_a_size_outside_the_table_is_right_in_a_pipelined_loop(gemm):
    config = TritonConfig(32, 32, 32, num_stages=2, matrix_instr_nonkdim=2)
    gemm.check(alone(Problem.parse("mm-f16-64x64x128"), config))


@pytest.mark.known_issue("amd-options-dropped")
@pytest.mark.parametrize(
    "option",
    [
        {"matrix_instr_nonkdim": 16},
        {"waves_per_eu": 2},
        pytest.param({"kpack": 2}, marks=pytest.mark.known_issue("kpack-dropped")),
    ],
    ids=lambda option: next(iter(option)),
)
def test_each_option_reaches_the_compiler(gemm, option):
    config = TritonConfig(64, 64, 64, **{"matrix_instr_nonkdim": 0, **option})
    follow(gemm, *gemm.check(alone(SMALL, config, forwarded=False)).candidates)


@BOTH_WAYS
def test_a_large_bf16_mm_gets_the_16x16_mfma_that_its_config_asks_for(gemm, forwarded):
    request = alone(Problem.parse("mm-bf16-4096x4096x4096"), TritonConfig(128, 128, 32), forwarded=forwarded)
    follow(gemm, *gemm.check(request).candidates)


def test_kpack_doubles_the_width_of_lds_reads_before_gfx950(gemm, ask):
    widths = []
    for kpack in (1, 2):
        request = alone(ALONG_K, TritonConfig(64, 64, 64, kpack=kpack))
        follow(gemm, *gemm.check(request).candidates)
        code = ask(assembly, *gemm.run.checker.offer(request).candidates)
        widths.append(max(map(int, re.findall(r"ds_(?:read|load)\w*_b(\d+)", code))))
    assert widths == ([128, 128] if "kpack" in gemm.target.architecture.ignored_options else [64, 128])


@pytest.mark.parametrize(("option", "values"), [("matrix_instr_nonkdim", (16, 32)), ("kpack", (1, 2))])
def test_an_option_changes_the_code_unless_the_architecture_ignores_it(gemm, option, values):
    requests = [alone(ALONG_K, TritonConfig(64, 64, 64, **{option: value})) for value in values]
    first, second = (gemm.check(request).candidates[0].code for request in requests)
    assert (first == second) == (option in gemm.target.architecture.ignored_options)


def test_waves_per_eu_caps_the_registers(gemm):
    wave = gemm.target.architecture.wave
    free, capped = (
        gemm.check(alone(ALONG_K, TritonConfig(64, 64, 128, waves_per_eu=waves))).candidates[0]
        for waves in (0, wave.most_per_simd)
    )
    follow(gemm, capped)
    assert capped.resources["vgprs"] <= wave.vector_file[0] // wave.most_per_simd < free.resources["vgprs"]


@pytest.mark.known_issue("kpack-underfills-mfma")
@pytest.mark.parametrize(
    "case",
    [
        pytest.param(alone(SMALL, TritonConfig(64, 64, 16, kpack=2)), id="size-asked-for"),
        pytest.param(
            alone(SMALL, TritonConfig(16, 32, 16, num_warps=2, matrix_instr_nonkdim=0, kpack=2)),
            id="size-left-to-triton",
        ),
    ],
)
def test_kpack_is_right_where_k_has_room_for_one_mfma(gemm, case):
    gemm.check(case)


@pytest.mark.needs("fp8")
@pytest.mark.known_issue("kpack-underfills-8-bit-mfma")
@pytest.mark.parametrize("problem", ["int_mm-i8-64x64x64-b1:64", "scaled_mm-E4M3-64x64x64"])
def test_kpack_is_right_where_k_has_room_for_one_8_bit_mfma(gemm, problem):
    gemm.check(alone(in_fp8_of(gemm.target, problem), TritonConfig(64, 64, 32, kpack=2)))


@pytest.mark.tier("premerge")
@pytest.mark.needs("fp8")
@pytest.mark.known_issue("short-fp8-tile-fails-to-compile")
@pytest.mark.parametrize(("size", "block_k"), [(16, 32), (16, 64), (32, 32)])
def test_an_fp8_tile_may_be_shorter_than_the_longest_mfma_of_its_size(gemm, size, block_k):
    config = TritonConfig(32, 32, block_k, matrix_instr_nonkdim=size)
    gemm.check(alone(in_fp8_of(gemm.target, "scaled_mm-E4M3-64x64x128"), config))


@pytest.mark.needs("tf32")
@pytest.mark.known_issue("kpack-fails-to-compile-in-tf32")
def test_kpack_is_right_in_the_shallowest_tf32_tile(gemm):
    gemm.check(alone(Problem.parse("mm-tf32-32x512x512"), TritonConfig(32, 32, 16, kpack=2)))


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32"])
@pytest.mark.parametrize("size", [16, 32])
@pytest.mark.parametrize("depth", [16, 32, pytest.param(64, marks=pytest.mark.tier("premerge"))])
def test_kpack_is_right_at_each_depth_of_tile(gemm, depth, size, dtype):
    config = TritonConfig(32, 32, depth, matrix_instr_nonkdim=size, kpack=2)
    follow(gemm, *gemm.check(alone(Problem("mm", dtype, 48, 48, 144), config)).candidates)


@BOTH_WAYS
@pytest.mark.parametrize("exhaustive", [False, True], ids=["default", "exhaustive"])
def test_any_offered_config_is_right_and_has_its_mfma_size(gemm, ask, exhaustive, forwarded):
    largest = gemm.run.by_tier(64 * 64, 128 * 128, 256 * 256)
    values = ["auto"] if exhaustive else [None, 0, 32]
    listed = [config for value in values for config in ask(offered, Knob(value), exhaustive, LARGE)]

    @st.composite
    def cases(draw):
        dtype = draw(st.sampled_from(["f16", "bf16", "f32"]))
        # Half of the smallest LDS, since two stages may each have a buffer.
        configs = [each for each in listed if operand_bytes(each, dtype) <= 32 << 10]
        configs = [each for each in configs if largest >= each.BLOCK_M * each.BLOCK_N]
        for key in (
            "matrix_instr_nonkdim",
            "kpack",
            "BLOCK_K",
            "BLOCK_M",
            "BLOCK_N",
            "num_warps",
            "waves_per_eu",
            "GROUP_M",
        ):
            value = draw(st.sampled_from(sorted({getattr(each, key) for each in configs})))
            configs = [each for each in configs if getattr(each, key) == value]
        config, extra = configs[0], draw(st.sampled_from([0, 16, 5]))
        sizes = (config.BLOCK_M + extra, config.BLOCK_N + extra, 3 * config.BLOCK_K + extra)
        return alone(Problem("mm", dtype, *sizes), config, forwarded=forwarded)

    for result in gemm.holds_for(cases(), examples=(6, 25, 150)):
        for kernel in result.having("passed"):
            follow(gemm, kernel)


def operand_bytes(config, dtype):
    return (config.BLOCK_M + config.BLOCK_N) * config.BLOCK_K * DTYPES[dtype].size
