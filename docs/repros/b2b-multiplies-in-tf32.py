# The templates of b2b_gemm_pass take the second product of f16 or bf16 inputs in TF32, which cuts the first
# to 11 bits where eager mode rounds it.
#
# triton_b2b_gemm_left-128x16x16x16-s4-w8 on mm-f16-125x64x64: 2844 of 8000 elements are wrong (reals
# trial); the worst, out[23, 32], is 34.65625 where 34.6875 is required; they lie in rows 0-124 and columns
# 0-63
#
# Found by gemmcheck on gfx942, emulated; torch 2.13.0+cpu, inductor ed6f1223, triton 3.7.1, gemmcheck
# 0.1.0.
#
# To repeat that check:
#   gemmcheck check mm --shape 125x64x64 --dtype f16 --target gfx942 --candidate triton_b2b_gemm_left-128x16x16x16-s4-w8 --function form=left-chain --strict --inductor b2b_gemm_pass=True
#
# Exits with 1 while the fault is there, with 0 once it is gone, and with 2 if it cannot tell.

import re
import sys
import traceback
from contextlib import ExitStack, contextmanager
from unittest import SkipTest, mock

import torch
from torch._inductor import config
from torch._inductor.select_algorithm import AlgorithmSelectorCache

SETTINGS = {
    "force_disable_caches": True,
    "compile_threads": 1,
    "max_autotune": True,
    "max_autotune_gemm_backends": 'ATEN,TRITON',
    "shape_padding": False,
    "force_shape_pad": False,
    "b2b_gemm_pass": True,
}


def function(a, b):
    return torch.mm(torch.mm(a, b), a.new_ones(b.shape[1]).diag().flip(0)).flip(1)


def noise(i, salt):
    r = (i + (salt << 24)) * 0x2545F4914F6CDD1D
    r = (r ^ r >> 32) * 0x4CF5AD432745937F
    return (r ^ r >> 29) * 0x2545F4914F6CDD1D >> 8 & (1 << 56) - 1


def a_values(i):
    r = noise(i, 559083800)
    values = (1 - 2 * (r & 1)).double() * (1024 + (r >> 2) % 1024) / 1024 / (1 + (r >> 1 & 1))
    # Most values are zero, so that each sum has few terms and a tight bound.
    line, k = i // 64, i % 64
    group = (k + ((k // 2) ** 2 * 0x9E3779B1 >> 7)) % 2
    values *= (group % 2 == line % 2) | (k == 0) | (k == 63)
    return values


def b_values(i):
    r = noise(i, 3093012642)
    values = (1 - 2 * (r & 1)).double() * (1024 + (r >> 2) % 1024) / 1024 / (1 + (r >> 1 & 1))
    # Most values are zero, so that each sum has few terms and a tight bound.
    line, k = i % 64, i // 64
    group = (k + ((k // 2) ** 2 * 0x9E3779B1 >> 7)) % 2
    values *= (group // 2 % 1 == line % 1) | (k == 0) | (k == 63)
    return values


def filled(storage, shape, strides, offset, values):
    i = torch.arange(len(storage) - offset, device=storage.device).as_strided(shape, strides)
    storage[offset + i] = values(i).to(storage.dtype)
    return storage.as_strided(shape, strides, offset)


def inputs(device):
    """The function's arguments, and the operands of the product. All else in their storage is NaN."""
    a_storage = torch.full((12096,), torch.nan, dtype=torch.float16, device=device)
    b_storage = torch.full((8192,), torch.nan, dtype=torch.float16, device=device)
    a = filled(a_storage, (125, 64), (64, 1), 0, a_values)
    b = filled(b_storage, (64, 64), (64, 1), 0, b_values)
    return [a, b], [a, b]


@contextmanager
def forced():
    """Leaves autotuning no other choice."""
    with ExitStack() as stack:
        stack.enter_context(config.patch(SETTINGS))
        select, chosen = AlgorithmSelectorCache.__call__, []

        def select_one(self, name, choices, *args, **kwargs):
            ours = [each for each in choices if each and re.fullmatch(r"triton_b2b_gemm_left_\d+", each.name)]
            chosen.extend(ours)
            return select(self, name, ours[:1] or choices, *args, **kwargs)

        stack.enter_context(mock.patch.object(AlgorithmSelectorCache, "__call__", select_one))
        yield
        if not chosen:
            raise SkipTest("Inductor does not offer this candidate here")


def run(arguments):
    with forced():
        compiled = torch.compile(function, fullgraph=True, dynamic=False)
        actual = compiled(*arguments)
        torch.cuda.synchronize()
    return actual


def fault(actual, operands):
    """What is wrong with the result, against float64; None if nothing is."""
    if actual.dtype != torch.float16:
        return f"the result is {actual.dtype}; expected torch.float16"
    a, b = (each.double() for each in operands)
    exact = a @ b
    a, b = (each.double().abs().nan_to_num(0, 0) for each in operands)
    slack = 8.4e-06 * (a @ b)  # what rounding can account for
    low, high = (each.to(actual.dtype) for each in (exact - slack, exact + slack))
    wrong = ~((low <= actual) & (actual <= high) | low.isnan() & actual.isnan())
    if not wrong.any():
        return None
    distance = (actual - exact).abs().nan_to_num(torch.inf, torch.inf).where(wrong, -1)
    at = tuple(map(int, torch.unravel_index(distance.argmax(), wrong.shape)))
    expected = f"{low[at]:.9g}" + f" to {high[at]:.9g}" * bool(low[at] < high[at])
    return f"{wrong.sum()} of {wrong.numel()} elements are wrong; out{list(at)} is {actual[at]:.9g}, expected {expected}"


def main():
    try:
        if not torch.cuda.is_available():
            raise SkipTest("this needs a GPU")
        print(f"torch {torch.__version__} on {torch.cuda.get_device_name()}")
        arguments, operands = inputs("cuda")
        message = fault(run(arguments), operands)
    except (SkipTest, torch.OutOfMemoryError) as reason:
        print(f"cannot tell: {reason}")
        return 2
    except Exception:
        traceback.print_exc()
        return 2
    print(message or "the result is right")
    return 1 if message else 0


if __name__ == "__main__":
    sys.exit(main())
