# The contiguous_addmm autotuning choice, which copies a transposed B before addmm on ROCm, ignores alpha
# and beta.
#
# contiguous_addmm on addmm-f16-2x2x32-b1:32-bias2-alpha2-beta0.5: 4 of 4 elements are wrong (integers
# trial); the worst, out[1, 1], is 29 where 62.5 is required; they lie in rows 0-1 and columns 0-1
#
# Found by gemmcheck on gfx942, emulated; torch 2.13.0+cpu, inductor ed6f1223, triton 3.7.1, gemmcheck
# 0.1.0.
#
# ATen's product inside a subgraph choice runs on the CPU; only the generated kernels are emulated
#
# To repeat that check:
#   gemmcheck check addmm --shape 2x2x32 --dtype f16 --b-strides 1,32 --bias 2 --alpha 2 --beta 0.5 --target gfx942 --candidate contiguous_addmm --function views=passed --strict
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
}


def function(a, b, bias):
    return torch.addmm(bias, a, b, alpha=2, beta=0.5)


def noise(i, salt):
    r = (i + (salt << 24)) * 0x2545F4914F6CDD1D
    r = (r ^ r >> 32) * 0x4CF5AD432745937F
    return (r ^ r >> 29) * 0x2545F4914F6CDD1D >> 8 & (1 << 56) - 1


def a_values(i):
    r = noise(i, 853705508)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def b_values(i):
    r = noise(i, 2884358814)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def bias_values(i):
    r = noise(i, 2130074337)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def filled(storage, shape, strides, offset, values):
    i = torch.arange(len(storage) - offset, device=storage.device).as_strided(shape, strides)
    storage[offset + i] = values(i).to(storage.dtype)
    return storage.as_strided(shape, strides, offset)


def inputs(device):
    """The function's arguments, and the operands of the product. All else in their storage is NaN."""
    a_storage = torch.full((4160,), torch.nan, dtype=torch.float16, device=device)
    b_storage = torch.full((4160,), torch.nan, dtype=torch.float16, device=device)
    bias_storage = torch.full((4098,), torch.nan, dtype=torch.float16, device=device)
    a = filled(a_storage, (2, 32), (32, 1), 0, a_values)
    b = filled(b_storage, (32, 2), (1, 32), 0, b_values)
    bias = filled(bias_storage, (2,), (1,), 0, bias_values)
    return [a, b, bias], [a, b, bias]


@contextmanager
def forced():
    """Leaves autotuning no other choice."""
    with ExitStack() as stack:
        stack.enter_context(config.patch(SETTINGS))
        select, chosen = AlgorithmSelectorCache.__call__, []

        def select_one(self, name, choices, *args, **kwargs):
            ours = [each for each in choices if each and re.fullmatch(r"contiguous_addmm(_\d+)?", each.name)]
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
    a, b, bias = (each.double() for each in operands)
    exact = 2 * (a @ b) + 0.5 * bias
    low = high = exact.to(actual.dtype)  # these sums are exact in any order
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
