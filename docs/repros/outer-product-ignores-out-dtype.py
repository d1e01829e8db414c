# With K = 1, compiled bmm ignores out_dtype and returns the operands' dtype, because Inductor rewrites it
# as a multiplication.
#
# no-template on bmm-f16-2x17x15x1-outf32: the compiled function returned ((2, 17, 15), torch.float16) where
# ((2, 17, 15), torch.float32) is required
#
# Found by gemmcheck on gfx942, emulated; torch 2.13.0+cpu, inductor ed6f1223, triton 3.7.1, gemmcheck
# 0.1.0.
#
# To repeat that check:
#   gemmcheck check bmm --shape 2x17x15x1 --dtype f16 --out-dtype f32 --target gfx942 --candidate no-template --function views=passed --strict
#
# Exits with 1 while the fault is there, with 0 once it is gone, and with 2 if it cannot tell.

import sys
from contextlib import ExitStack, contextmanager
from unittest import SkipTest

import torch
from torch._inductor import config

SETTINGS = {
    "force_disable_caches": True,
    "compile_threads": 1,
    "max_autotune": True,
    "max_autotune_gemm_backends": 'ATEN,TRITON',
    "shape_padding": False,
    "force_shape_pad": False,
}


def function(a, b):
    return torch.bmm(a, b, out_dtype=torch.float32)


def noise(i, salt):
    r = (i + (salt << 24)) * 0x2545F4914F6CDD1D
    r = (r ^ r >> 32) * 0x4CF5AD432745937F
    return (r ^ r >> 29) * 0x2545F4914F6CDD1D >> 8 & (1 << 56) - 1


def a_values(i):
    r = noise(i, 2009376428)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def b_values(i):
    r = noise(i, 4006475542)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def filled(storage, shape, strides, offset, values):
    i = torch.arange(len(storage) - offset, device=storage.device).as_strided(shape, strides)
    storage[offset + i] = values(i).to(storage.dtype)
    return storage.as_strided(shape, strides, offset)


def inputs(device):
    """The function's arguments, and the operands of the product. All else in their storage is NaN."""
    a_storage = torch.full((4130,), torch.nan, dtype=torch.float16, device=device)
    b_storage = torch.full((4126,), torch.nan, dtype=torch.float16, device=device)
    a = filled(a_storage, (2, 17, 1), (17, 1, 1), 0, a_values)
    b = filled(b_storage, (2, 1, 15), (15, 15, 1), 0, b_values)
    return [a, b], [a, b]


@contextmanager
def forced():
    """Leaves autotuning no other choice."""
    with ExitStack() as stack:
        stack.enter_context(config.patch(SETTINGS))
        yield


def run(arguments):
    with forced():
        compiled = torch.compile(function, fullgraph=True, dynamic=False)
        actual = compiled(*arguments)
        torch.cuda.synchronize()
    return actual


def fault(actual, operands):
    """What is wrong with the result, against float64; None if nothing is."""
    if actual.dtype != torch.float32:
        return f"the result is {actual.dtype}; expected torch.float32"
    a, b = (each.double() for each in operands)
    exact = a @ b
    a, b = (each.double().abs().nan_to_num(0, 0) for each in operands)
    slack = 7.2e-07 * (a @ b)  # what rounding can account for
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
    print(message or "the result is right")
    return 1 if message else 0


if __name__ == "__main__":
    sys.exit(main())
