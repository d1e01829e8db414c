# Inductor raises AssertionError when it lowers _scaled_mm with single scales of shape (1,).
#
# Lowering on scaled_mm-e4m3fnuz-16x16x32-scales1: lowering raised AssertionError() at ir.py:2186
#
# Found by gemmcheck on gfx942, emulated; torch 2.13.0+cpu, inductor ed6f1223, triton 3.7.1, gemmcheck
# 0.1.0.
#
# To repeat that check:
#   gemmcheck check scaled_mm --shape 16x16x32 --dtype e4m3fnuz --scales 1 --target gfx942 --strict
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


def function(a, b, scale_a, scale_b):
    return torch._scaled_mm(a, b, scale_a, scale_b, out_dtype=torch.bfloat16)


def noise(i, salt):
    r = (i + (salt << 24)) * 0x2545F4914F6CDD1D
    r = (r ^ r >> 32) * 0x4CF5AD432745937F
    return (r ^ r >> 29) * 0x2545F4914F6CDD1D >> 8 & (1 << 56) - 1


def a_values(i):
    return i * 0 + 1


def b_values(i):
    return i * 0 + 1


def scale_a_values(i):
    return i * 0 + 1


def scale_b_values(i):
    return i * 0 + 1


def filled(storage, shape, strides, offset, values):
    i = torch.arange(len(storage) - offset, device=storage.device).as_strided(shape, strides)
    storage[offset + i] = values(i).to(storage.dtype)
    return storage.as_strided(shape, strides, offset)


def inputs(device):
    """The function's arguments, and the operands of the product. All else in their storage is NaN."""
    a_storage = torch.full((4608,), torch.nan, dtype=torch.float8_e4m3fnuz, device=device)
    b_storage = torch.full((4608,), torch.nan, dtype=torch.float8_e4m3fnuz, device=device)
    scale_a_storage = torch.full((4097,), torch.nan, dtype=torch.float32, device=device)
    scale_b_storage = torch.full((4097,), torch.nan, dtype=torch.float32, device=device)
    a = filled(a_storage, (16, 32), (32, 1), 0, a_values)
    b = filled(b_storage, (32, 16), (1, 32), 0, b_values)
    scale_a = filled(scale_a_storage, (1,), (1,), 0, scale_a_values)
    scale_b = filled(scale_b_storage, (1,), (1,), 0, scale_b_values)
    return [a, b, scale_a, scale_b], [a, b]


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


def main():
    try:
        if not torch.cuda.is_available():
            raise SkipTest("this needs a GPU")
        print(f"torch {torch.__version__} on {torch.cuda.get_device_name()}")
        run(inputs("cuda")[0])
    except (SkipTest, torch.OutOfMemoryError) as reason:
        print(f"cannot tell: {reason}")
        return 2
    print("it compiles and runs")
    return 0


if __name__ == "__main__":
    sys.exit(main())
