# When Inductor pads a GEMM, the compiled function returns a slice of the padded output, whose strides
# differ from those in eager mode.
#
# https://github.com/pytorch/pytorch/pull/177546
#
# triton_mm-16x16x16-g4-s2-w1-mfma16-eu8-kpack1 on mm-f16-3x2x5: the result has strides (8, 1) where eager
# mode gives (2, 1)
#
# Found by gemmcheck on gfx942, emulated; torch 2.13.0+cpu, inductor ed6f1223, triton 3.7.1, gemmcheck
# 0.1.0.
#
# To repeat that check:
#   gemmcheck check mm --shape 3x2x5 --dtype f16 --target gfx942 --config BLOCK_M=16,BLOCK_N=16,BLOCK_K=16,GROUP_M=4,num_stages=2,num_warps=1,matrix_instr_nonkdim=16,waves_per_eu=8,kpack=1 --candidate triton_mm-16x16x16-g4-s2-w1-mfma16-eu8-kpack1 --function mode=padded --strict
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
    "max_autotune_gemm_backends": 'ATEN,TRITON',
    "shape_padding": True,
    "force_shape_pad": True,
}


def function(a, b):
    return torch.mm(a, b)


def noise(i, salt):
    r = (i + (salt << 24)) * 0x2545F4914F6CDD1D
    r = (r ^ r >> 32) * 0x4CF5AD432745937F
    return (r ^ r >> 29) * 0x2545F4914F6CDD1D >> 8 & (1 << 56) - 1


def a_values(i):
    r = noise(i, 2748619968)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def b_values(i):
    r = noise(i, 987614586)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def filled(storage, shape, strides, offset, values):
    i = torch.arange(len(storage) - offset, device=storage.device).as_strided(shape, strides)
    storage[offset + i] = values(i).to(storage.dtype)
    return storage.as_strided(shape, strides, offset)


def inputs(device):
    """The function's arguments, and the operands of the product. All else in their storage is NaN."""
    a_storage = torch.full((4111,), torch.nan, dtype=torch.float16, device=device)
    b_storage = torch.full((4106,), torch.nan, dtype=torch.float16, device=device)
    a = filled(a_storage, (3, 5), (5, 1), 0, a_values)
    b = filled(b_storage, (5, 2), (2, 1), 0, b_values)
    return [a, b], [a, b]


@contextmanager
def forced():
    """Leaves autotuning no other choice."""
    with ExitStack() as stack:
        stack.enter_context(config.patch(SETTINGS))
        configs = [{'BLOCK_M': 16, 'BLOCK_N': 16, 'BLOCK_K': 16, 'GROUP_M': 4, 'num_stages': 2, 'num_warps': 1, 'matrix_instr_nonkdim': 16, 'waves_per_eu': 8, 'kpack': 1}]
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
    if actual.dtype != torch.float16:
        return f"the result is {actual.dtype}; expected torch.float16"
    if not actual.is_contiguous():
        return f"the result has strides {actual.stride()}; expected {actual.contiguous().stride()}"
    a, b = (each.double() for each in operands)
    exact = a @ b
    a, b = (each.double().abs().nan_to_num(0, 0) for each in operands)
    slack = 1.7e-06 * (a @ b)  # what rounding can account for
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
