"""Hand-written Triton kernels under `gemmcheck.emulated`."""

import pytest
import torch
import triton
import triton.language as tl
from emulated_targets import TARGETS
from triton.runtime import driver
from triton.runtime.autotuner import Autotuner

import gemmcheck


@triton.jit
def product(a, b, out, M, N, K, b_strides, BLOCK: tl.constexpr, MASKS_K: tl.constexpr = True):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(tl.program_id(2) * 16, K if MASKS_K else K // BLOCK * BLOCK, tl.num_programs(2) * 16):
        k = start + tl.arange(0, 16)
        left = tl.load(a + rows * K + k[None, :], (rows < M) & (k[None, :] < K), 0)
        right = tl.load(
            b + k[:, None] * b_strides[0] + columns * b_strides[1], (columns < N) & (k[:, None] < K), 0
        )
        total += tl.dot(left, right)
    tl.atomic_add(out + rows * N + columns, total, (rows < M) & (columns < N), sem="relaxed")


@triton.jit
def copy(source, destination, step, SHIFT: tl.constexpr = 0):
    index = tl.arange(0, 64)
    values = tl.load(source + index + SHIFT) + tl.program_id(0)
    tl.store(destination + tl.program_id(0) * step + index, values)


@triton.jit
def invert(value):
    tl.store(value, 0.3 / tl.load(value))


@triton.jit
def doubled_square(a, out, CODE: tl.constexpr):
    index = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    square = tl.dot(tl.load(a + index), tl.load(a + index))
    tl.store(out + index, tl.inline_asm_elementwise(CODE, "=v,v", [square], tl.float32, True, 1))


def multiply(kernel, **options):
    """In two parts along K."""
    a, b = (torch.randint(-3, 4, shape).half() for shape in ((37, 56), (21, 56)))
    out = torch.zeros(37, 21)

    def grid(meta):
        return triton.cdiv(37, meta["BLOCK"]), triton.cdiv(21, meta["BLOCK"]), 2

    kernel[grid](a, b.T, out, 37, 21, 56, b.T.stride(), **options)
    return out, a.float() @ b.T.float()


def tuned(*configs):
    return triton.autotune([triton.Config(each) for each in configs], key=["M"])(product)


@pytest.mark.parametrize("target", TARGETS)
def test_a_split_k_product_is_exact(target):
    with gemmcheck.emulated(target):
        assert torch.equal(*multiply(product, BLOCK=16))


def test_every_config_runs_from_the_same_memory_and_the_process_is_left_as_it_was():
    kernel, before = tuned({"BLOCK": 16}, {"BLOCK": 32}), (driver._active, Autotuner.run)
    state = dict(vars(kernel))
    with gemmcheck.emulated("gfx942"):
        assert torch.equal(*multiply(kernel))
    assert (driver._active, Autotuner.run) == before
    assert (vars(kernel), kernel.cache) == (state, {})


def test_a_wrong_config_shows_even_if_it_is_not_the_last():
    kernel = tuned({"BLOCK": 32, "MASKS_K": False}, {"BLOCK": 16, "MASKS_K": True})
    with (
        gemmcheck.emulated("gfx942"),
        pytest.raises(gemmcheck.KernelFault, match="of out depend on the config"),
    ):
        multiply(kernel)
    with gemmcheck.emulated("gfx942", scratch=["out"]):
        assert torch.equal(*multiply(kernel))


def test_a_read_past_a_view_names_the_line():
    with gemmcheck.emulated("gfx942"), pytest.raises(gemmcheck.KernelFault, match=__file__) as raised:
        copy[(1,)](torch.ones(200)[3:67], torch.empty(64), 0, SHIFT=1)
    [finding] = raised.value.findings
    assert (finding.kind, finding.facts["operand"]) == ("out-of-bounds", "source")
    assert finding.places[0]["source"].startswith("values = tl.load(")


def test_two_programs_that_store_to_one_element_race():
    with gemmcheck.emulated("gfx942"):
        copy[(2,)](torch.ones(64), torch.empty(128), 64)
        with pytest.raises(gemmcheck.KernelFault, match=r"race: .*\n.*tl\.store"):
            copy[(2,)](torch.ones(64), torch.empty(128), 48)


def test_inline_assembly_must_bring_its_own_wait_states_after_a_dot():
    a, out = torch.ones(16, 16).half(), torch.empty(16, 16)
    with gemmcheck.emulated("gfx942"):
        doubled_square[(1,)](a, out, "s_nop 6\nv_add_f32_e32 $0, $1, $1")
        assert (out == 32).all()
        with pytest.raises(gemmcheck.KernelFault, match="of the 7 wait states that gfx942 needs"):
            doubled_square[(1,)](a, out, "v_add_f32_e32 $0, $1, $1")


def test_what_cannot_be_run_is_refused_by_name():
    with gemmcheck.emulated("gfx942"):
        with pytest.raises(gemmcheck.CannotCheck, match="v_div_scale_f64"):
            invert[(1,)](torch.zeros(1, dtype=torch.float64))
        with pytest.raises(gemmcheck.CannotCheck, match="source must be a tensor on the CPU"):
            copy[(1,)](torch.ones(64, device="meta"), torch.empty(64), 0)
