# When A and B have different fp8 types, Triton picks the MFMA instruction that reads each in the other's
# format.
#
# https://github.com/triton-lang/triton/pull/9567
#
# triton_mm-16x16x32-g8-s2-w1-mfma16-eu0-kpack2 on scaled_mm-e4m3fnuz-16x16x32-btypee5m2fnuz: 256 of 256
# elements are wrong (integers trial); the worst, out[2, 0], is -736 where -390 is required; they lie in
# rows 0-15 and columns 0-15, that is rows 0-15 and columns 0-15 of the 16x16 tile
#
# Found by gemmcheck on gfx942, emulated; torch 2.11.0+cu130, inductor 6c7762ed, triton 3.6.0, cuda 13.0,
# gemmcheck 0.1.0.
#
# To repeat that check:
#   gemmcheck check scaled_mm --shape 16x16x32 --dtype e4m3fnuz --b-dtype e5m2fnuz --target gfx942 --config BLOCK_M=16,BLOCK_N=16,BLOCK_K=32,GROUP_M=8,num_stages=2,num_warps=1,matrix_instr_nonkdim=16,waves_per_eu=0,kpack=2 --strict
#
# Exits with 1 while the fault is there, with 0 once it is gone, and with 2 if it cannot tell.

import re
import sys
import traceback
from contextlib import ExitStack, contextmanager
from unittest import SkipTest, mock

import torch
from torch._inductor import config
from torch._inductor.choices import InductorChoices
from torch._inductor.select_algorithm import AlgorithmSelectorCache

SETTINGS = {
    "force_disable_caches": True,
    "compile_threads": 1,
    "max_autotune": True,
    "max_autotune_gemm_backends": 'TRITON',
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
    values = [
        -2, 2, 1, -2, 3, 3, -3, -3, -2, 3, -1, -1, 1, -2, -3, -3, -1, 3, 3, 3, 2, -3, 1, -3, -3, -1, -3, -1,
        2, 2, 3, 1, 2, -1, 2, 3, -3, -1, 3, -3, -3, 1, 2, -1, 1, -1, 2, 2, 3, -1, 3, -3, 2, 1, -2, 2, 3, 1,
        -1, 3, -1, -2, -1, -3, 1, 3, 2, -3, -3, -2, 1, 3, -3, 3, -1, 3, 1, -3, 1, 1, -3, -3, -3, -1, -1, -1,
        3, 1, 2, 1, -3, 3, -1, -3, -3, 1, 2, 3, 1, -1, 3, -2, 2, -2, 1, -1, -2, 3, 2, -3, -3, 2, 2, -2, 2,
        -3, 2, 1, -3, 3, -1, 3, -2, 3, 1, 2, 3, -2, -3, -1, 2, 2, 2, 2, -3, 3, -3, 2, -2, -1, 3, 2, 2, 3, 3,
        1, -3, 1, -3, 2, 1, -2, 1, 2, -3, -3, 1, 3, -2, -2, -1, 1, 2, -2, -1, -1, -1, 3, 1, -2, 2, 2, -1,
        -3, 2, -2, 3, -3, 1, 3, -1, 3, 1, -1, 1, 1, 1, -1, 1, 2, -2, -3, 1, 2, -3, 1, 1, -3, -1, 2, -1, 3,
        -3, 2, -1, -2, -3, 3, -1, 2, 3, 3, 1, -3, -1, 3, -1, 2, 1, -1, -2, -1, 1, 1, -1, 2, 2, -2, 1, -3, 3,
        -3, -1, 3, -3, -2, 3, 3, -3, 1, 2, 1, 3, 2, -2, -2, -3, -2, 2, -1, -1, -1, 3, -1, 3, -1, -3, -1, -2,
        3, 1, 3, -3, 3, 2, -3, 2, -1, -1, 1, 3, 3, -1, -3, 3, -3, -1, -3, 3, -2, 3, 1, -3, -1, -2, -1, -3,
        -2, -2, 3, -2, -3, -2, -3, -2, 3, 2, 1, 3, 2, -1, -1, -3, 3, 1, -3, 3, -3, -1, -2, 3, -2, 2, 1, 2,
        -3, 2, 2, -3, 2, 2, -2, -3, -3, 1, -3, 3, 1, -1, -2, -2, -1, -2, -3, -1, 2, -2, -3, -3, -1, 1, -3,
        -2, -3, -1, 2, 1, 1, 1, -3, 1, -3, -1, 1, -2, 3, -2, -2, 3, 3, 2, -1, 3, -1, 1, -1, 3, -3, -1, -3,
        -2, -2, -2, -2, -1, 1, 1, -3, 2, 2, -2, -1, 1, -3, -1, -3, 1, -3, 2, -1, 1, -3, 3, -2, 3, 1, 1, -2,
        2, 1, 1, 3, 2, -2, -3, 2, -3, 2, -2, 2, 3, 1, 3, -3, -2, 1, -2, -1, 1, 2, -3, 2, 3, -1, 1, 3, 3, -1,
        3, 3, -2, -2, 1, 2, 3, 2, -2, 1, -3, -3, 3, 2, 2, -2, -2, 1, 1, 3, 3, 3, -2, 1, -3, -2, -3, 2, 1, 2,
        -1, -1, -2, 3, 2, -2, -3, -3, -1, 2, -2, -3, -1, 3, 3, -1, -1, -1, -3, -2, 3, 3, -1, 3, 3, -1, 1,
        -1, -1, 3, 3, 1, -2, 1, 3, 2, 1, -3, 1, 1, -3, -1, -2, -1, -2, -1, 3, 1, 3, -1, -1, -2, 1, -2
    ]
    return torch.tensor(values, dtype=torch.float64, device=i.device)[i]


def b_values(i):
    values = [
        2, -3, 3, 1, 3, 1, 2, -3, 1, -1, -1, -3, 2, 2, -2, 2, 3, -3, 3, 2, -2, -1, -2, 1, 1, -3, 3, -1, -2,
        2, 3, -2, -3, 2, 1, -1, 3, 1, -3, -2, -3, -1, -3, 1, -2, 2, 2, -1, 2, -1, 2, -2, 1, 2, 1, 2, 2, 1,
        1, -3, -2, -3, -2, -2, 1, -2, 3, -2, 1, -2, -2, -3, -3, -3, -3, 1, -2, 2, -1, 2, 2, 2, 3, -2, 1, -3,
        -3, 3, 1, 2, -3, -2, -2, -1, 2, 2, 1, -1, -2, 3, 1, -2, -3, -1, 3, -1, -3, 3, 1, -1, -2, -1, 1, -2,
        1, 2, 2, 1, -1, -1, 3, -3, 1, -3, -2, -3, -3, 3, -3, -3, 1, 3, 2, 3, 3, -3, -3, 1, 1, -3, -2, -2,
        -1, -1, -3, -2, -1, 1, -2, 2, 2, -3, -3, 2, 3, 1, 2, 3, 1, -1, 3, -2, -2, 3, -3, 3, 1, -3, 1, -1, 1,
        -3, -1, 3, 2, -1, -3, -2, -3, 1, 3, -1, -2, -3, 1, -2, 3, -3, 2, 2, -2, -3, 2, 2, -2, -2, 3, -3, -2,
        1, 2, -2, -3, -3, 3, -2, 1, -2, -1, 2, 3, -3, -3, 2, 3, -3, -3, 1, -1, 1, -2, -1, -1, -1, -3, 1, 3,
        3, -2, 2, 1, -3, -1, 1, -2, 3, -2, -2, 3, 3, -2, -1, -2, -3, 1, 3, -3, -1, -3, -1, 1, 3, 2, 3, 1,
        -1, 3, 2, 1, -3, -1, -1, -2, 2, 1, 1, 1, -1, -2, -3, 1, -1, -1, -2, 2, -1, -1, -2, -1, -3, 3, -1, 1,
        3, 1, -1, -3, 2, 3, 1, 3, -3, -3, 1, 1, 1, -1, -3, -3, -2, 1, -1, -1, -3, 2, -2, 3, -1, -1, -2, -1,
        -1, 3, 1, 3, 3, -1, 3, 2, -3, 2, -1, 3, 1, 3, -2, 1, -2, -2, -2, -1, -2, -2, 3, -1, 2, 2, -1, 3, 2,
        -3, -1, -1, 1, -3, 2, 1, -2, -2, -2, -1, -2, -2, -3, 1, 2, -2, 1, -1, -1, -1, 3, -3, -2, -3, 2, 2,
        2, -3, -2, -3, -1, 1, -3, 2, -2, 1, 1, 1, -3, 3, 1, 3, 2, -3, -1, 2, 2, 2, -3, 3, 2, -3, 2, -2, 3,
        1, -2, -2, 2, 3, -2, 1, 2, 2, -2, -1, -2, -1, -2, -1, -1, 3, -2, 3, -1, 1, 2, -3, 3, -2, 3, -1, -1,
        -2, 3, 2, -3, -2, 1, 2, 2, 2, 2, -2, -1, 3, -1, -2, 2, -2, 3, -2, 2, -1, -2, 1, 1, -2, -2, 2, -3,
        -1, -2, 1, -1, -3, -1, 1, -3, 2, 1, -2, -2, -2, 1, -1, -3, 3, -1, 3, 3, 2, -2, 2, -1, 2, 2, 1, -1,
        2, 3, -2, -3, -2, 1, -2, -1, -1, -3, -1, 2, 3, 2, 3, 2, 3, -2, -3, -3, -2, -3, 2, -2, 2, -1, 3, -1,
        2, 2, 2, -1
    ]
    return torch.tensor(values, dtype=torch.float64, device=i.device)[i]


def scale_a_values(i):
    values = [
        7
    ]
    return torch.tensor(values, dtype=torch.float64, device=i.device)[i]


def scale_b_values(i):
    values = [
        0.6875
    ]
    return torch.tensor(values, dtype=torch.float64, device=i.device)[i]


def filled(storage, shape, strides, offset, values):
    i = torch.arange(len(storage) - offset, device=storage.device).as_strided(shape, strides)
    storage[offset + i] = values(i).to(storage.dtype)
    return storage.as_strided(shape, strides, offset)


def inputs(device):
    """The function's arguments, and the operands of the product. All else in their storage is NaN."""
    a_storage = torch.full((4608,), torch.nan, dtype=torch.float8_e4m3fnuz, device=device)
    b_storage = torch.full((4608,), torch.nan, dtype=torch.float8_e5m2fnuz, device=device)
    scale_a_storage = torch.full((4097,), torch.nan, dtype=torch.float32, device=device)
    scale_b_storage = torch.full((4097,), torch.nan, dtype=torch.float32, device=device)
    a = filled(a_storage, (16, 32), (32, 1), 0, a_values)
    b = filled(b_storage, (32, 16), (1, 32), 0, b_values)
    scale_a = filled(scale_a_storage, (), (), 0, scale_a_values)
    scale_b = filled(scale_b_storage, (), (), 0, scale_b_values)
    return [a, b, scale_a, scale_b], [a, b]


@contextmanager
def forced():
    """Leaves autotuning no other choice."""
    with ExitStack() as stack:
        stack.enter_context(config.patch(SETTINGS))
        configs = [{'BLOCK_M': 16, 'BLOCK_N': 16, 'BLOCK_K': 32, 'GROUP_M': 8, 'num_stages': 2, 'num_warps': 1, 'matrix_instr_nonkdim': 16, 'waves_per_eu': 0, 'kpack': 2}]
        if not torch.version.hip:
            configs = [{k: v for k, v in each.items() if k not in ('matrix_instr_nonkdim', 'waves_per_eu', 'kpack')} for each in configs]
        heuristic = InductorChoices().get_config_heuristics("cuda")
        base = next(each for each in type(heuristic).__mro__ if each.__name__ == "BaseConfigHeuristic")
        offer = lambda self, *args, **kwargs: [self.triton_config(**each) for each in configs]
        stack.enter_context(mock.patch.object(base, "preprocess_mm_configs", offer))
        select, chosen = AlgorithmSelectorCache.__call__, []

        def select_one(self, name, choices, *args, **kwargs):
            ours = [each for each in choices if each and re.fullmatch(r"triton_mm_\d+", each.name)]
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
        -4.8125, -14.4375, 82, -82, 173, -125, 86.5, -38.5, -33.75, -24, -62.5, 67.5, 164, 4.8125, 62.5,
        -125, 140, 72, 149, -82, -48, 38.5, -144, 154, 24, 164, 110.5, -120.5, 67.5, 226, 43.25, -62.5,
        -390, -19.25, -91.5, -67.5, -183, -274, 19.25, 28.875, 274, 19.25, -188, -9.625, 48, -19.25, 4.8125,
        57.75, 140, -4.8125, 231, -67.5, -106, -312, 86.5, 188, -57.75, 197, 62.5, -274, 192, -19.25, -38.5,
        14.4375, 0, 149, -38.5, -101, 96, -48, 0, 53, -197, -135, 48, 164, 101, 14.4375, -77, 110.5, -48,
        82, -197, 19.25, 0, -57.75, 24, -19.25, 140, 173, -19.25, -192, 28.875, -255, -77, 62.5, -43.25,
        -4.8125, 188, 154, -192, -270, 14.4375, -149, -19.25, -96, 115.5, -43.25, 188, 101, -149, -173, 328,
        -9.625, 207, -38.5, -53, -101, -9.625, -101, -38.5, 154, 202, 28.875, 336, -125, 82, 38.5, -67.5,
        178, -33.75, 62.5, -57.75, 72, 101, -115.5, 91.5, -82, 0, 101, -130, 24, -140, 86.5, -183, 0, -91.5,
        96, -168, -149, 43.25, -168, 280, 0, -125, 24, 19.25, -197, 38.5, 226, -33.75, -125, 14.4375,
        -57.75, 82, 110.5, 82, -9.625, 120.5, 110.5, 77, 91.5, 178, -33.75, 0, 82, 9.625, -149, -328,
        -43.25, -19.25, 154, 4.8125, 14.4375, 82, 110.5, -130, -82, -28.875, -19.25, 28.875, 86.5, 28.875,
        14.4375, 86.5, -57.75, 19.25, -159, 115.5, 57.75, 33.75, -96, 120.5, -231, -101, -86.5, -24, -72,
        192, -130, -62.5, 33.75, 110.5, 101, -178, -106, -62.5, 67.5, 0, 9.625, -33.75, 4.8125, -38.5, -135,
        -57.75, -19.25, 62.5, 154, -322, 57.75, -72, -231, 164, 14.4375, -38.5, 168, -173, 135, -110.5, 72,
        14.4375, 115.5, -62.5, 57.75, -221, -62.5, 91.5, -96, 62.5, 168, -43.25, -38.5, 0, -149, -9.625, 188
    ]
    high = [
        -4.8125, -14.4375, 82, -82, 173, -125, 86.5, -38.5, -33.75, -24, -62.5, 67.5, 164, 4.8125, 62.5,
        -125, 140, 72, 149, -82, -48, 38.5, -144, 154, 24, 164, 110.5, -120.5, 67.5, 226, 43.25, -62.5,
        -390, -19.25, -91.5, -67.5, -183, -274, 19.25, 28.875, 274, 19.25, -188, -9.625, 48, -19.25, 4.8125,
        57.75, 140, -4.8125, 231, -67.5, -106, -312, 86.5, 188, -57.75, 197, 62.5, -274, 192, -19.25, -38.5,
        14.4375, 0, 149, -38.5, -101, 96, -48, 0, 53, -197, -135, 48, 164, 101, 14.4375, -77, 110.5, -48,
        82, -197, 19.25, 0, -57.75, 24, -19.25, 140, 173, -19.25, -192, 28.875, -255, -77, 62.5, -43.25,
        -4.8125, 188, 154, -192, -270, 14.4375, -149, -19.25, -96, 115.5, -43.25, 188, 101, -149, -173, 328,
        -9.625, 207, -38.5, -53, -101, -9.625, -101, -38.5, 154, 202, 28.875, 336, -125, 82, 38.5, -67.5,
        178, -33.75, 62.5, -57.75, 72, 101, -115.5, 91.5, -82, 0, 101, -130, 24, -140, 86.5, -183, 0, -91.5,
        96, -168, -149, 43.25, -168, 280, 0, -125, 24, 19.25, -197, 38.5, 226, -33.75, -125, 14.4375,
        -57.75, 82, 110.5, 82, -9.625, 120.5, 110.5, 77, 91.5, 178, -33.75, 0, 82, 9.625, -149, -328,
        -43.25, -19.25, 154, 4.8125, 14.4375, 82, 110.5, -130, -82, -28.875, -19.25, 28.875, 86.5, 28.875,
        14.4375, 86.5, -57.75, 19.25, -159, 115.5, 57.75, 33.75, -96, 120.5, -231, -101, -86.5, -24, -72,
        192, -130, -62.5, 33.75, 110.5, 101, -178, -106, -62.5, 67.5, 0, 9.625, -33.75, 4.8125, -38.5, -135,
        -57.75, -19.25, 62.5, 154, -322, 57.75, -72, -231, 164, 14.4375, -38.5, 168, -173, 135, -110.5, 72,
        14.4375, 115.5, -62.5, 57.75, -221, -62.5, 91.5, -96, 62.5, 168, -43.25, -38.5, 0, -149, -9.625, 188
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
