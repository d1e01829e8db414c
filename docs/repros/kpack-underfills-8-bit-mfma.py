# Triton gives wrong int8 and fp8 results with kpack = 2 and BLOCK_K = 32, where the K tile has data for
# only one 16x16x32 MFMA instruction.
#
# triton_mm-64x64x32-g8-s2-w4-mfma16-eu0-kpack2 on int_mm-i8-17x8x40-b1:40: 133 of 136 elements are wrong
# (integers trial); the worst, out[8, 6], is -24 where -55 is required; they lie in rows 0-16 and columns
# 0-7, that is rows 0-16 and columns 0-7 of the 64x64 tile
#
# Found by gemmcheck on gfx942, emulated; torch 2.13.0+cpu, inductor ed6f1223, triton 3.7.1, gemmcheck
# 0.1.0.
#
# To repeat that check:
#   gemmcheck check int_mm --shape 17x8x40 --dtype i8 --b-strides 1,40 --target gfx942 --config BLOCK_M=64,BLOCK_N=64,BLOCK_K=32,GROUP_M=8,num_stages=2,num_warps=4,matrix_instr_nonkdim=16,waves_per_eu=0,kpack=2 --forward-options --strict
#
# Exits with 1 while the fault is there, with 0 once it is gone, and with 2 if it cannot tell.

import re
import sys
import traceback
from contextlib import ExitStack, contextmanager
from unittest import SkipTest, mock

import torch
import triton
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


def function(a, b):
    return torch._int_mm(a, b)


def noise(i, salt):
    r = (i + (salt << 24)) * 0x2545F4914F6CDD1D
    r = (r ^ r >> 32) * 0x4CF5AD432745937F
    return (r ^ r >> 29) * 0x2545F4914F6CDD1D >> 8 & (1 << 56) - 1


def a_values(i):
    values = [
        -2, 1, -1, -2, -2, 1, -1, 1, -2, -3, 2, 3, 1, -3, -3, -1, 1, -2, -3, 3, -2, -1, 3, -2, 2, -3, 1, 2,
        2, 3, 1, -2, -1, -1, 3, 3, 1, -2, 2, -2, 1, 1, 1, 2, 2, -3, -3, -2, -2, -3, -1, -2, 3, -3, 3, 1, 2,
        -2, -2, -3, -2, 1, 1, 1, -3, 1, -2, 2, 3, 1, 3, -3, -3, -2, -2, -3, 3, -3, -3, -2, -2, 2, 3, 3, -3,
        1, -1, -1, 3, 2, 2, -3, -3, -3, 3, -1, -2, -1, -2, 2, -2, 1, -2, -3, -3, 1, -2, 1, 3, 2, 3, 1, 2, 1,
        3, -3, 3, 2, -3, -3, 3, 3, -1, -1, -3, 3, -3, 3, 2, -2, 2, 3, 2, 2, -1, -2, -2, -3, -3, 1, 1, 1, -1,
        -2, -2, 1, 1, 1, -3, 1, 1, 3, 3, 3, 1, -3, -1, 2, -3, 1, 3, 1, -3, 1, 2, -1, -2, 1, -3, 3, -2, -3,
        -1, 2, -2, 1, -2, -3, 2, 2, 2, 2, -3, 2, -1, 1, -1, -2, -2, -2, -1, 3, -1, -3, 2, -3, -1, 1, -2, 1,
        -3, 1, -2, 1, -2, 1, 2, -1, -2, 2, -2, 1, -1, 1, -2, 2, -2, 2, -3, 1, -2, 1, 2, -3, 1, 2, 3, -1, 3,
        -2, 1, -1, -3, 3, -3, 1, 2, -1, -3, 2, -2, 1, -2, -1, 3, 2, 2, 1, 3, 1, 1, 1, 3, 2, -1, -1, 1, -1,
        -2, -3, -2, -2, 3, 2, 3, 3, -1, 3, 3, -1, 1, 1, 3, 1, 1, 2, 2, 1, 3, -3, -2, 2, 1, 3, -3, -1, 1, -1,
        -1, 2, 1, -2, 2, -3, -3, -1, 3, 1, -2, -1, 2, 2, 3, -2, 2, 2, -1, -2, -3, 2, -1, -3, 3, -3, -1, -3,
        3, -3, -2, 2, -2, 3, 2, 1, 2, 3, 2, 2, 3, 3, -3, 3, 2, -3, 2, 3, 1, -2, -2, -2, 3, -3, -2, -2, -1,
        -2, 2, 1, -3, -2, -1, 2, -3, 3, 3, 1, -1, -3, 2, 3, 3, 3, 2, 2, 3, -3, -1, 2, -2, 3, -3, -3, -1, -2,
        -3, -1, -2, -2, 1, -3, 2, -3, -2, -2, 1, -3, -1, -1, 2, -1, -2, -3, 2, -1, 1, -2, -1, 3, 3, 1, 2,
        -2, 2, 1, 3, 1, -2, 3, 1, -2, 1, -1, 2, 3, 1, 2, 1, 1, 3, 3, 2, -3, 2, 3, 2, 2, -3, -3, 3, -1, 1,
        -1, -1, -2, 2, 3, 3, -3, 3, -3, 1, -2, 3, -3, -2, 2, -3, 3, 1, 3, -3, -1, 1, 3, -1, -3, 3, 3, -1, 2,
        1, 1, -3, 1, -3, -1, 2, -1, -1, -3, -3, 3, 1, -1, 1, 1, 3, 2, -3, -1, 3, 2, -1, 3, -2, 2, 3, 3, -2,
        1, -2, 1, -3, 1, 2, 3, 1, 1, 1, -3, 3, -1, -1, -3, -3, 2, -1, 3, -2, -3, 3, 3, -1, 1, 3, -1, -2, -3,
        1, -2, -2, 3, -2, 3, -1, -1, 3, -3, 1, -1, 2, -1, 1, -3, 3, 3, -1, 1, 1, 3, 3, -2, -1, -3, 1, -1,
        -1, -1, 3, 1, -3, 1, 3, -3, 3, 3, 2, 2, 3, -2, 1, 3, 2, 2, -2, 1, -1, 2, -3, -2, -1, -3, -1, 3, 1,
        -1, 3, -3, 2, -1, -2, -3, -3, 1, -2, -3, 2, -2, 3, 1, 1, 1, -3, 3, 1, -2, 3, -2, 2, -1, -2, 3, 2, 2,
        -1, -1, -3, -2, 2, -3, -1, 2, 3, -1, -1, -2, -3, -2, 3, -1, -3, -3, -1, -2, 3, 2, -2, 2, 1, 2, -2,
        3, -2, 1, 3, -3, 2, 1, 2, -3, -3, 2, -3, -3, -2, -1, -1, -1, -1, -2, -1, -3, -2, -1, 3, -2, -1, -3,
        2, -1, 1, 2, -2, -1, -2, 3, 2, 1, -3, -1, 3, 1, -1, -2, 2, 1, -3, 2, -1, -1
    ]
    return torch.tensor(values, dtype=torch.float64, device=i.device)[i]


def b_values(i):
    values = [
        2, -1, -1, -2, -3, 1, -1, 2, -2, -3, -2, -1, 2, 1, 1, -1, -3, -3, 2, 3, -3, -1, -2, 3, 3, 1, -1, 1,
        1, 1, 3, -1, -3, -3, 3, -3, 2, -3, 3, -1, -3, 2, -3, -3, -1, -2, 1, -1, -3, 2, -1, 2, -3, 1, -3, 2,
        -3, -2, -1, -2, 2, 2, -1, -1, 1, 3, 1, 3, 1, 3, 1, -2, -1, 2, -3, 1, -2, 2, -2, 3, 2, -1, 1, 3, 2,
        1, 3, 2, 3, 3, -3, 2, -2, 1, -3, 1, -2, -3, -3, -2, -1, -3, -3, 1, 3, 3, 2, 3, 1, -2, -2, -2, -3, 2,
        -3, 2, -1, -1, -2, -2, -1, -1, 1, -2, -1, -2, -2, 1, 3, -2, 2, 1, 1, -2, -3, -2, -3, -2, 3, -2, -3,
        2, 2, 3, 1, 2, 3, 1, -2, -2, -1, -1, -2, 1, -3, 2, -1, -1, -1, 2, -1, -1, -1, -1, -2, -3, -2, -2, 3,
        3, 1, 3, 2, 3, 2, 1, -3, 1, -3, -2, -2, -2, -2, -2, 2, -1, -1, -3, 1, 1, 2, 2, -3, 3, 3, -1, 1, 3,
        1, -3, -1, 1, 2, -2, 1, -2, -1, 1, -3, 2, -2, -1, 2, -1, 2, -3, 1, -2, 3, -3, -1, -1, -3, 2, 2, 1,
        -1, 1, 2, 3, 1, -3, 3, -1, 2, 1, -2, -3, -3, 2, 1, -2, 3, 2, -2, -2, 2, 1, -2, -2, 1, 2, 3, 3, -3,
        -2, -1, 3, -1, 1, -3, 2, 1, 1, -2, -1, -1, -2, 3, -3, -1, -3, 3, 2, 3, 2, 2, -2, 2, -3, -1, 3, 2, 2,
        3, 1, -1, -3, 3, -1, 3, -3, -1, 3, 2, 1, 2, -2, 1, 2, -3, 1, 2, 2, 2, 1, 2, 2, -1, 1, -1, 1, -2, -2,
        2, 3, 1, -1, 2, 2
    ]
    return torch.tensor(values, dtype=torch.float64, device=i.device)[i]


def filled(storage, shape, strides, offset, values):
    i = torch.arange(len(storage) - offset, device=storage.device).as_strided(shape, strides)
    storage[offset + i] = values(i).to(storage.dtype)
    return storage.as_strided(shape, strides, offset)


def inputs(device):
    """The function's arguments, and the operands of the product. All else in their storage is NaN."""
    a_storage = torch.full((4776,), 85, dtype=torch.int8, device=device)
    b_storage = torch.full((4416,), 85, dtype=torch.int8, device=device)
    a = filled(a_storage, (17, 40), (40, 1), 0, a_values)
    b = filled(b_storage, (40, 8), (1, 40), 0, b_values)
    return [a, b], [a, b]


@contextmanager
def forced():
    """Leaves autotuning no other choice."""
    with ExitStack() as stack:
        stack.enter_context(config.patch(SETTINGS))
        configs = [{'BLOCK_M': 64, 'BLOCK_N': 64, 'BLOCK_K': 32, 'GROUP_M': 8, 'num_stages': 2, 'num_warps': 4, 'matrix_instr_nonkdim': 16, 'waves_per_eu': 0, 'kpack': 2}]
        if not torch.version.hip:
            configs = [{k: v for k, v in each.items() if k not in ('matrix_instr_nonkdim', 'waves_per_eu', 'kpack')} for each in configs]
        heuristic = InductorChoices().get_config_heuristics("cuda")
        base = next(each for each in type(heuristic).__mro__ if each.__name__ == "BaseConfigHeuristic")
        offer = lambda self, *args, **kwargs: [self.triton_config(**each) for each in configs]
        stack.enter_context(mock.patch.object(base, "preprocess_mm_configs", offer))
        # Some releases of torch do not pass these options of the config on to Triton.
        amd, compile_kernel = {'matrix_instr_nonkdim': 16, 'waves_per_eu': 0, 'kpack': 2} if torch.version.hip else {}, triton.compile
        forward = lambda source, target, options: compile_kernel(source, target, {**amd, **options})
        stack.enter_context(mock.patch.object(triton, "compile", forward))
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
    if actual.dtype != torch.int32:
        return f"the result is {actual.dtype}; expected torch.int32"
    low = [
        50, 4, -25, 7, 1, -2, 39, 12, 39, -18, -14, -2, -16, 46, -3, 6, -2, -22, -25, -52, 47, -3, -5, 4, 2,
        15, -11, 11, 24, -27, -16, -31, 35, 12, -2, -22, -20, 7, -44, -7, -29, 79, 55, 10, 20, -39, 13, -20,
        1, -7, 46, 5, 30, 3, 29, 33, -33, 3, -38, -7, -51, 22, 5, -10, -39, -11, 61, -20, 15, -6, -55, 9,
        -11, 6, 31, -32, -12, 47, -4, -39, 69, -96, -7, -21, -5, 0, 58, 46, -19, -56, -6, -15, 1, -9, 31,
        -26, 0, -3, 29, -66, -11, -22, -16, -34, -19, -32, -50, -75, 17, -27, 5, 27, 65, -45, -7, -35, 8,
        21, 22, 21, 65, -24, 5, 22, 71, 10, 3, 25, 25, 47, -44, 22, -9, 27, -70, 8
    ]
    high = [
        50, 4, -25, 7, 1, -2, 39, 12, 39, -18, -14, -2, -16, 46, -3, 6, -2, -22, -25, -52, 47, -3, -5, 4, 2,
        15, -11, 11, 24, -27, -16, -31, 35, 12, -2, -22, -20, 7, -44, -7, -29, 79, 55, 10, 20, -39, 13, -20,
        1, -7, 46, 5, 30, 3, 29, 33, -33, 3, -38, -7, -51, 22, 5, -10, -39, -11, 61, -20, 15, -6, -55, 9,
        -11, 6, 31, -32, -12, 47, -4, -39, 69, -96, -7, -21, -5, 0, 58, 46, -19, -56, -6, -15, 1, -9, 31,
        -26, 0, -3, 29, -66, -11, -22, -16, -34, -19, -32, -50, -75, 17, -27, 5, 27, 65, -45, -7, -35, 8,
        21, 22, 21, 65, -24, 5, 22, 71, 10, 3, 25, 25, 47, -44, 22, -9, 27, -70, 8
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
