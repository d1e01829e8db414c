# The Triton bmm template fails to launch for a batch size above 65,535, because it puts the whole batch in
# the grid's second dimension.
#
# https://github.com/pytorch/pytorch/issues/178617
#
# triton_bmm-16x16x32-g4-s2-w1-mfma16-eu8-kpack2 on bmm-f16-70000x16x24x32: the grid (2, 70000, 1) is past
# the limit of 65536 workgroups in y and z
#
# Found by gemmcheck on gfx942, emulated; torch 2.9.1+cu128, inductor 235d1402, triton 3.5.1, cuda 12.8,
# gemmcheck 0.1.0.
#
# To repeat that check:
#   gemmcheck check bmm --shape 70000x16x24x32 --dtype f16 --target gfx942 --config BLOCK_M=16,BLOCK_N=16,BLOCK_K=32,GROUP_M=4,num_stages=2,num_warps=1,matrix_instr_nonkdim=16,waves_per_eu=8,kpack=2 --strict
#
# Exits with 1 while the fault is there, with 0 once it is gone, and with 2 if it cannot tell.

import re
import sys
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


def function(a, b):
    return torch.bmm(a, b)


def noise(i, salt):
    r = (i + (salt << 24)) * 0x2545F4914F6CDD1D
    r = (r ^ r >> 32) * 0x4CF5AD432745937F
    return (r ^ r >> 29) * 0x2545F4914F6CDD1D >> 8 & (1 << 56) - 1


def a_values(i):
    r = noise(i, 599203499)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def b_values(i):
    r = noise(i, 3133034257)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def filled(storage, shape, strides, offset, values):
    i = torch.arange(len(storage) - offset, device=storage.device).as_strided(shape, strides)
    storage[offset + i] = values(i).to(storage.dtype)
    return storage.as_strided(shape, strides, offset)


def inputs(device):
    """The function's arguments, and the operands of the product. All else in their storage is NaN."""
    a_storage = torch.full((35844096,), torch.nan, dtype=torch.float16, device=device)
    b_storage = torch.full((53764096,), torch.nan, dtype=torch.float16, device=device)
    a = filled(a_storage, (70000, 16, 32), (512, 32, 1), 0, a_values)
    b = filled(b_storage, (70000, 32, 24), (768, 24, 1), 0, b_values)
    return [a, b], [a, b]


@contextmanager
def forced():
    """Leaves autotuning no other choice."""
    with ExitStack() as stack:
        stack.enter_context(config.patch(SETTINGS))
        configs = [{'BLOCK_M': 16, 'BLOCK_N': 16, 'BLOCK_K': 32, 'GROUP_M': 4, 'num_stages': 2, 'num_warps': 1, 'matrix_instr_nonkdim': 16, 'waves_per_eu': 8, 'kpack': 2}]
        if not torch.version.hip:
            configs = [{k: v for k, v in each.items() if k not in ('matrix_instr_nonkdim', 'waves_per_eu', 'kpack')} for each in configs]
        heuristic = InductorChoices().get_config_heuristics("cuda")
        base = next(each for each in type(heuristic).__mro__ if each.__name__ == "BaseConfigHeuristic")
        offer = lambda self, *args, **kwargs: [self.triton_config(**each) for each in configs]
        stack.enter_context(mock.patch.object(base, "preprocess_mm_configs", offer))
        select, chosen = AlgorithmSelectorCache.__call__, []

        def select_one(self, name, choices, *args, **kwargs):
            ours = [each for each in choices if each and re.fullmatch(r"triton_bmm_\d+", each.name)]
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
    slack = 8.2e-06 * (a @ b)  # what rounding can account for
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
