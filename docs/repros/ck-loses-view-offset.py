# CK gives wrong results when an operand is a view with an offset, taken inside the compiled function,
# because Inductor's wrapper passes the start of the buffer.
#
# ck-f16-rr-16x64x128-MNKPadding-v1-12977df2 on mm-f16-16x16x16-a+16: 253 of 256 elements are wrong
# (integers trial); the worst, out[0, 0], is nan where 10 is required; they lie in rows 0-15 and columns
# 0-15, that is rows 0-15 and columns 0-15 of the 16x64 tile
#
# Found by gemmcheck on gfx942, emulated; torch 2.13.0+cpu, inductor ed6f1223, triton 3.7.1, gemmcheck
# 0.1.0.
#
# CK from the copy in amd-aiter==0.1.7.post2.dev18 (commit unknown, headers 7749216e7c77), clang version
# 22.1.0 (https://github.com/conda-forge/clangdev-feedstock cb6d0bfa739b2869ba0512a73fc5c0f2ede71d42)
#
# To repeat that check:
#   gemmcheck check mm --shape 16x16x16 --dtype f16 --a-offset 16 --target gfx942 --backend ck --instance ck-f16-rr-16x64x128-MNKPadding-v1-12977df2 --split-k 1 --whole --strict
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
    "max_autotune_gemm_backends": 'ATEN,CK',
    "epilogue_fusion": False,
    "prologue_fusion": False,
    "shape_padding": False,
    "force_shape_pad": False,
    "rocm.kBatch_sweep": [1],
    "rocm.split_k_threshold": 0,
}


def function(a, b):
    a = a[1:, :]
    return torch.mm(a, b)


def noise(i, salt):
    r = (i + (salt << 24)) * 0x2545F4914F6CDD1D
    r = (r ^ r >> 32) * 0x4CF5AD432745937F
    return (r ^ r >> 29) * 0x2545F4914F6CDD1D >> 8 & (1 << 56) - 1


def a_values(i):
    r = noise(i, 2671379560)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def b_values(i):
    r = noise(i, 104027602)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def filled(storage, shape, strides, offset, values):
    i = torch.arange(len(storage) - offset, device=storage.device).as_strided(shape, strides)
    storage[offset + i] = values(i).to(storage.dtype)
    return storage.as_strided(shape, strides, offset)


def inputs(device):
    """The function's arguments, and the operands of the product. All else in their storage is NaN."""
    a_storage = torch.full((4368,), torch.nan, dtype=torch.float16, device=device)
    b_storage = torch.full((4352,), torch.nan, dtype=torch.float16, device=device)
    a = filled(a_storage, (16, 16), (16, 1), 16, a_values)
    b = filled(b_storage, (16, 16), (16, 1), 0, b_values)
    return [a_storage.as_strided((17, 16), (16, 1), 0), b], [a, b]


@contextmanager
def forced():
    """Leaves autotuning no other choice."""
    with ExitStack() as stack:
        stack.enter_context(config.patch(SETTINGS))
        gen_ops, digest = CKGemmTemplate.gen_ops, lambda op: hashlib.sha256(op.name().encode()).hexdigest()
        offer = lambda self: [each for each in gen_ops(self) if digest(each.op).startswith("12977df2")]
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
    if actual.dtype != torch.float16:
        return f"the result is {actual.dtype}; expected torch.float16"
    a, b = (each.double() for each in operands)
    exact = a @ b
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
