"""Split-K and stream-K kernels, whose programs wait for one another, under `gemmcheck.emulated`."""

import pytest
import torch
import triton
import triton.language as tl
from emulated_targets import TARGETS

import gemmcheck

TILES, STEPS = 3, 5  # of 16 rows, and of 16 along K


@triton.jit
def partial_product(a, b, tile, first, last):
    rows, columns = tl.arange(0, 16)[:, None], tl.arange(0, 16)[None, :]
    total = tl.zeros((16, 16), tl.float32)
    for step in range(first, last):
        left = tl.load(a + (16 * tile + rows) * 80 + 16 * step + columns)
        total += tl.dot(left, tl.load(b + (16 * step + rows) * 16 + columns))
    return total, rows * 16 + columns


@triton.jit
def with_a_lock(a, b, out, parts, locks, FAULT: tl.constexpr = None):
    tile, step = tl.program_id(0), tl.program_id(1)
    total, index = partial_product(a, b, tile, step, step + 1)
    if FAULT != "no lock":
        while tl.atomic_cas(locks + tile, 0, 1) == 1:
            pass
    total += tl.load(out + 256 * tile + index)
    if FAULT == "early release":
        tl.atomic_xchg(locks + tile, 0)
    tl.store(out + 256 * tile + index, total)
    tl.debug_barrier()
    if FAULT is None:
        tl.atomic_xchg(locks + tile, 0)


@triton.jit
def last_arriver(a, b, out, parts, counters):
    tile, step = tl.program_id(0), tl.program_id(1)
    total, index = partial_product(a, b, tile, step, step + 1)
    tl.store(parts + 256 * (5 * tile + step) + index, total)
    tl.debug_barrier()
    if tl.atomic_add(counters + tile, 1) == 4:
        total = tl.zeros((16, 16), tl.float32)
        for each in range(5):
            total += tl.load(parts + 256 * (5 * tile + each) + index, cache_modifier=".cv")
        tl.store(out + 256 * tile + index, total)


@triton.jit
def in_turn(a, b, out, parts, turns):
    """The last program goes first."""
    tile, step = tl.program_id(0), tl.program_id(1)
    total, index = partial_product(a, b, tile, step, step + 1)
    while tl.atomic_add(turns + tile, 0) != 4 - step:
        pass
    tl.store(out + 256 * tile + index, total + tl.load(out + 256 * tile + index))
    tl.debug_barrier()
    tl.atomic_max(turns + tile, 5 - step)


@triton.jit
def stream_k(a, b, out, parts, flags, SHARE: tl.constexpr):
    """Each program takes SHARE steps. Whichever starts a tile waits for the others' parts of it."""
    me = tl.program_id(0)
    start, end = me * SHARE, tl.minimum(me * SHARE + SHARE, 15)
    while start < end:
        tile = start // 5
        stop = tl.minimum(end, 5 * tile + 5)
        total, index = partial_product(a, b, tile, start - 5 * tile, stop - 5 * tile)
        if start == 5 * tile:
            for other in range(me + 1, tl.cdiv(5 * tile + 5, SHARE)):
                while tl.load(flags + other, cache_modifier=".cv", volatile=True) != 1:
                    pass
                total += tl.load(parts + 256 * other + index, cache_modifier=".cv")
            tl.store(out + 256 * tile + index, total)
        else:
            tl.store(parts + 256 * me + index, total, cache_modifier=".wt")
            tl.debug_barrier()
            tl.store(flags + me, 1, cache_modifier=".wt")
        start = stop


@triton.jit
def from_a_queue(a, b, out, parts, queue):
    job = tl.atomic_add(queue, 1)
    while job < 15:
        total, index = partial_product(a, b, job // 5, job % 5, job % 5 + 1)
        tl.atomic_add(out + 256 * (job // 5) + index, total)
        job = tl.atomic_add(queue, 1)


def multiply(kernel, target, grid=(TILES, STEPS), **options):
    a, b = (torch.randint(-3, 4, shape).half() for shape in ((16 * TILES, 16 * STEPS), (16 * STEPS, 16)))
    out, parts = torch.zeros(16 * TILES, 16), torch.full((TILES * STEPS, 256), torch.nan)
    with gemmcheck.emulated(target):
        kernel[grid](a, b, out, parts, torch.zeros(15, dtype=torch.int32), **options)
    return out, a.float() @ b.float()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kernel", [with_a_lock, last_arriver, in_turn])
def test_split_k_is_exact(kernel, target):
    assert torch.equal(*multiply(kernel, target))


@pytest.mark.parametrize("target", TARGETS)
def test_stream_k_is_exact(target):
    assert torch.equal(*multiply(stream_k, target, (8,), SHARE=2))
    assert torch.equal(*multiply(from_a_queue, target, (4,)))


@pytest.mark.parametrize("fault", ["no lock", "early release"])
def test_a_store_outside_the_lock_is_a_race(fault):
    with pytest.raises(gemmcheck.KernelFault, match=r"race: .*\n.*tl\.store\(out"):
        multiply(with_a_lock, "gfx942", FAULT=fault)


def test_a_lock_that_is_never_released_is_a_deadlock_at_its_line():
    with pytest.raises(gemmcheck.KernelFault, match=r"crash: deadlock.*\n.*while tl\.atomic_cas"):
        multiply(with_a_lock, "gfx942", FAULT="no release")


def test_a_flag_that_no_program_raises_is_a_deadlock_at_its_line():
    with pytest.raises(gemmcheck.KernelFault, match=r"crash: deadlock.*\n.*while tl\.load\(flags"):
        multiply(stream_k, "gfx942", (7,), SHARE=2)


@triton.jit
def tally(values, counts, extremes, tickets):
    index = tl.program_id(0) * 64 + tl.arange(0, 64)
    value = tl.load(values + index)
    tl.store(tickets + index, tl.atomic_add(counts + (value & 7), 1))
    tl.atomic_min(extremes + index * 0, value)
    tl.atomic_max(extremes + 1 + index * 0, value)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_integer_atomics_on_tensors(dtype, target):
    values = torch.randint(1, 1000, (192,), dtype=dtype)
    counts, extremes, tickets = (torch.zeros(size, dtype=dtype) for size in (8, 2, 192))
    extremes[0] = 1000
    with gemmcheck.emulated(target):
        tally[(3,)](values, counts, extremes, tickets)
    assert extremes.tolist() == [values.min(), values.max()]
    for remainder, count in enumerate(counts):
        assert sorted(tickets[values & 7 == remainder].tolist()) == list(range(count))


UNSIGNED = pytest.mark.xfail(
    raises=AssertionError,
    strict=True,
    reason="Triton combines the lanes of a signed atomic as unsigned numbers; see docs/upstream-faults.md",
)


@pytest.mark.parametrize("target", ["gfx90a", pytest.param("gfx942", marks=UNSIGNED)])
def test_signed_extremes(target):
    counts, extremes, tickets = (torch.zeros(size, dtype=torch.int32) for size in (8, 2, 64))
    with gemmcheck.emulated(target):
        tally[(1,)](torch.arange(-20, 44, dtype=torch.int32), counts, extremes, tickets)
    assert extremes.tolist() == [-20, 43]
