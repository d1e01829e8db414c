# With row-wise scales, CK's _scaled_mm multiplies each column by A's scale of that number, instead of each
# row.
#
# ck-f8-rc-32x16x128-MNKPadding-v1-bede785e on scaled_mm-e4m3fnuz-8x16x16-scalesrow: 110 of 128 elements are
# wrong (integers trial); the worst, out[7, 12], is 0 where 430 is required; they lie in rows 0-7 and
# columns 0-15, that is rows 0-7 and columns 0-15 of the 32x16 tile
#
# Found by gemmcheck on gfx942, emulated; torch 2.13.0+cpu, inductor ed6f1223, triton 3.7.1, gemmcheck
# 0.1.0.
#
# CK from the copy in amd-aiter==0.1.7.post2.dev18 (commit unknown, headers 7749216e7c77), Debian clang
# version 22.1.8 (1~deb12u1)
#
# To repeat that check:
#   gemmcheck check scaled_mm --shape 8x16x16 --dtype e4m3fnuz --scales row --target gfx942 --backend ck --instance ck-f8-rc-32x16x128-MNKPadding-v1-bede785e --split-k 1 --strict
#
# It needs a ROCm build of torch with the ck4inductor package.
#
# Exits with 1 while the fault is there, with 0 once it is gone, and with 2 if it cannot tell.

import hashlib
import re
import sys
import traceback
from contextlib import ExitStack, contextmanager
from unittest import SkipTest, mock

import torch
from torch._inductor import config
from torch._inductor.codegen.rocm.ck_universal_gemm_template import CKGemmTemplate
from torch._inductor.select_algorithm import AlgorithmSelectorCache

SETTINGS = {
    "force_disable_caches": True,
    "compile_threads": 1,
    "max_autotune": True,
    "max_autotune_gemm_backends": 'CK',
    "epilogue_fusion": False,
    "prologue_fusion": False,
    "shape_padding": False,
    "force_shape_pad": False,
    "rocm.kBatch_sweep": [1],
    "rocm.split_k_threshold": 0,
}


def function(a, b, scale_a, scale_b):
    return torch._scaled_mm(a, b, scale_a, scale_b, out_dtype=torch.bfloat16)


def noise(i, salt):
    r = (i + (salt << 24)) * 0x2545F4914F6CDD1D
    r = (r ^ r >> 32) * 0x4CF5AD432745937F
    return (r ^ r >> 29) * 0x2545F4914F6CDD1D >> 8 & (1 << 56) - 1


def a_values(i):
    values = [
        -1, 1, -3, -3, 3, 2, 1, -1, -1, 3, -3, 3, -1, 1, -3, 3, -1, 1, 3, 3, 1, -1, -3, -3, 3, 1, 3, -2, -3,
        -3, -2, 1, -2, 1, -3, -2, 2, -2, 1, 3, 3, 3, -3, -3, -2, 3, -1, 2, 3, 2, -1, 1, -1, -3, -1, 3, 2, 3,
        1, -3, -1, 1, -3, 3, 1, -3, 3, 2, -1, -2, 2, 2, -1, -3, -2, 1, 3, -2, 2, 3, 2, 1, 1, 2, -3, 2, -2,
        2, -2, 3, 1, -2, 1, -2, -3, -2, 2, -3, 3, -1, -1, -2, 1, 1, 2, 3, -2, -1, 1, 3, 2, 2, 3, 2, 3, -2,
        -2, -2, -3, -3, -3, 3, -3, 1, -1, 1, -3, 2
    ]
    return torch.tensor(values, dtype=torch.float64, device=i.device)[i]


def b_values(i):
    values = [
        -3, -1, -2, -2, -3, -3, 3, 1, -2, -3, 1, -1, 1, -1, 3, 1, 2, -3, -3, -1, -1, 1, -1, -3, -3, 1, -3,
        -3, 3, 3, -2, 2, -2, 3, -3, -2, 3, 2, -2, -3, -3, -1, 1, 3, 2, -2, -1, -3, 1, 1, -3, 3, -1, -1, -1,
        -2, 1, -3, -3, -3, -3, -2, 2, 2, 3, 1, -2, 3, -3, 2, 1, 1, 1, -3, 3, 2, -2, 2, 2, -3, 1, 2, -3, 3,
        3, -3, 2, -1, 1, -3, -2, 2, -1, -3, -1, 3, -1, -2, 3, -1, -2, 3, 2, 3, 1, -3, 1, -1, -1, -1, 1, 1,
        2, -1, -3, 3, 2, 2, -1, -2, -1, 2, 2, 3, -2, -2, -1, -2, -3, -2, 2, -1, -3, -1, 1, 1, -2, 3, 3, 2,
        1, 1, 1, 2, -3, -1, -2, -3, -1, 3, -1, 1, -2, 3, -1, 2, -2, -2, -2, -1, -3, -3, 3, 1, 3, 3, -1, -1,
        3, 1, 3, 3, 1, -3, -2, 1, 3, 1, 1, 2, 1, 3, 2, 1, -3, 2, 3, 3, 1, 1, -2, 2, 1, 3, 1, -2, -3, -2, -3,
        -2, 1, 3, 3, -1, 1, -2, -3, 1, 1, 1, -1, 2, 1, 2, 1, -2, -1, 1, -1, -3, -2, 2, 3, -3, -3, 1, 1, -3,
        1, 2, -2, -1, 1, 1, 2, 3, 2, 2, -3, 2, 1, 2, -2, -1, -2, 1, 3, 2, -1, 3, 1, 1, -2, 2, 3, 2
    ]
    return torch.tensor(values, dtype=torch.float64, device=i.device)[i]


def scale_a_values(i):
    values = [
        5, 5, 5, 3, 7, 3, 9, 9
    ]
    return torch.tensor(values, dtype=torch.float64, device=i.device)[i]


def scale_b_values(i):
    values = [
        0.9375, 0.9375, 0.9375, 1.0625, 0.6875, 0.6875, 0.9375, 1.0625, 0.8125, 0.8125, 0.8125, 0.6875,
        1.0625, 1.0625, 0.8125, 0.9375
    ]
    return torch.tensor(values, dtype=torch.float64, device=i.device)[i]


def filled(storage, shape, strides, offset, values):
    i = torch.arange(len(storage) - offset, device=storage.device).as_strided(shape, strides)
    storage[offset + i] = values(i).to(storage.dtype)
    return storage.as_strided(shape, strides, offset)


def inputs(device):
    """The function's arguments, and the operands of the product. All else in their storage is NaN."""
    a_storage = torch.full((4224,), torch.nan, dtype=torch.float8_e4m3fnuz, device=device)
    b_storage = torch.full((4352,), torch.nan, dtype=torch.float8_e4m3fnuz, device=device)
    scale_a_storage = torch.full((4104,), torch.nan, dtype=torch.float32, device=device)
    scale_b_storage = torch.full((4112,), torch.nan, dtype=torch.float32, device=device)
    a = filled(a_storage, (8, 16), (16, 1), 0, a_values)
    b = filled(b_storage, (16, 16), (1, 16), 0, b_values)
    scale_a = filled(scale_a_storage, (8, 1), (1, 1), 0, scale_a_values)
    scale_b = filled(scale_b_storage, (1, 16), (16, 1), 0, scale_b_values)
    return [a, b, scale_a, scale_b], [a, b]


@contextmanager
def forced():
    """Leaves autotuning no other choice."""
    with ExitStack() as stack:
        stack.enter_context(config.patch(SETTINGS))
        gen_ops, digest = CKGemmTemplate.gen_ops, lambda op: hashlib.sha256(op.name().encode()).hexdigest()
        offer = lambda self: [each for each in gen_ops(self) if digest(each.op).startswith("bede785e")]
        stack.enter_context(mock.patch.object(CKGemmTemplate, "gen_ops", offer))
        select, chosen = AlgorithmSelectorCache.__call__, []

        def select_one(self, name, choices, *args, **kwargs):
            ours = [each for each in choices if each and re.fullmatch(r"rocm_.*", each.name)]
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
    if actual.dtype != torch.bfloat16:
        return f"the result is {actual.dtype}; expected torch.bfloat16"
    low = [
        -94, 122, 141, -69, -117, 65.5, -112.5, 79.5, -8.125, 167, 32.5, 69, -21.25, -47.75, 146, 84.5,
        -145, -141, -37.5, 101, -41.25, 37.75, -23.5, 90.5, -32.5, -48.75, 171, -27.5, 212, -15.9375,
        24.375, -136, 0, 51.5, -131, 47.75, -103, 27.5, -56.25, -138, -32.5, 36.5, -101.5, -86, -31.875,
        21.25, 12.1875, 103, -45, 19.75, -118, 31.875, -12.375, 18.5, -39.5, -28.75, -7.3125, -36.5, -56,
        18.5, 121, -35, -14.625, 45, 190, -6.5625, -230, 59.5, -38.5, 101, 177, -193, 79.5, -165, 17,
        14.4375, -186, -178, -131, -65.5, -67.5, 22.5, -5.625, -38.25, 12.375, -59.75, -2.8125, 47.75,
        7.3125, 39, -4.875, 47.5, 105, 6.375, -17, -8.4375, -16.875, 152, -490, -115, -111.5, -142, 59,
        -296, 154, -146, -73, -31, -28.75, -19.125, -51.25, 118, -245, 278, -8.4375, -38.25, -198, -49.5,
        -253, -47.75, 44, 66, -161, 74, 430, -95.5, 109.5, -8.4375
    ]
    high = [
        -94, 122, 141, -69, -117, 65.5, -112.5, 79.5, -8.125, 167, 32.5, 69, -21.25, -47.75, 146, 84.5,
        -145, -141, -37.5, 101, -41.25, 37.75, -23.5, 90.5, -32.5, -48.75, 171, -27.5, 212, -15.9375,
        24.375, -136, 0, 51.5, -131, 47.75, -103, 27.5, -56.25, -138, -32.5, 36.5, -101.5, -86, -31.875,
        21.25, 12.1875, 103, -45, 19.75, -118, 31.875, -12.375, 18.5, -39.5, -28.75, -7.3125, -36.5, -56,
        18.5, 121, -35, -14.625, 45, 190, -6.5625, -230, 59.5, -38.5, 101, 177, -193, 79.5, -165, 17,
        14.4375, -186, -178, -131, -65.5, -67.5, 22.5, -5.625, -38.25, 12.375, -59.75, -2.8125, 47.75,
        7.3125, 39, -4.875, 47.5, 105, 6.375, -17, -8.4375, -16.875, 152, -490, -115, -111.5, -142, 59,
        -296, 154, -146, -73, -31, -28.75, -19.125, -51.25, 118, -245, 278, -8.4375, -38.25, -198, -49.5,
        -253, -47.75, 44, 66, -161, 74, 430, -95.5, 109.5, -8.4375
    ]
    actual = actual.double()
    low, high = (actual.new_tensor(each).view(actual.shape) for each in (low, high))
    exact = (low + high) / 2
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
