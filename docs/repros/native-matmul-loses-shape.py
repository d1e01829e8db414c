# With native matmul and alpha = 0, Inductor lowers addmm and baddbmm to the scaled bias without
# broadcasting it, and then crashes on its shape.
#
# Lowering on addmm-f16-33x67x72-bias67-alpha0-beta2: lowering raised IndexError('list index out of range')
# at ir.py:4481
#
# Found by gemmcheck on gfx942, emulated; torch 2.13.0+cpu, inductor ed6f1223, triton 3.7.1, gemmcheck
# 0.1.0.
#
# To repeat that check:
#   gemmcheck check addmm --shape 33x67x72 --dtype f16 --bias 67 --alpha 0 --beta 2 --target gfx942 --strict --inductor triton.native_matmul=True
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
    "triton.native_matmul": True,
}


def function(a, b, bias):
    return torch.addmm(bias, a, b, alpha=0, beta=2)


def noise(i, salt):
    r = (i + (salt << 24)) * 0x2545F4914F6CDD1D
    r = (r ^ r >> 32) * 0x4CF5AD432745937F
    return (r ^ r >> 29) * 0x2545F4914F6CDD1D >> 8 & (1 << 56) - 1


def a_values(i):
    r = noise(i, 634789029)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def b_values(i):
    r = noise(i, 3168750879)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def bias_values(i):
    r = noise(i, 1231833377)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def filled(storage, shape, strides, offset, values):
    i = torch.arange(len(storage) - offset, device=storage.device).as_strided(shape, strides)
    storage[offset + i] = values(i).to(storage.dtype)
    return storage.as_strided(shape, strides, offset)


def inputs(device):
    """The function's arguments, and the operands of the product. All else in their storage is NaN."""
    a_storage = torch.full((6472,), torch.nan, dtype=torch.float16, device=device)
    b_storage = torch.full((8920,), torch.nan, dtype=torch.float16, device=device)
    bias_storage = torch.full((4163,), torch.nan, dtype=torch.float16, device=device)
    a = filled(a_storage, (33, 72), (72, 1), 0, a_values)
    b = filled(b_storage, (72, 67), (67, 1), 0, b_values)
    bias = filled(bias_storage, (67,), (1,), 0, bias_values)
    return [a, b, bias], [a, b, bias]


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
