# With row-wise scales and N above M, CK's _scaled_mm reads past the end of A's scale.
#
# ck-f8-rc-32x16x128-MNKPadding-v1-bede785e on scaled_mm-e4m3fnuz-8x16x16-scalesrow: `buffer_load_dword v9,
# v1, s[28:31], 0 offen` (assembly line 285) reads 4 bytes at byte 32 of scale_a, which has 32 bytes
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
# A GPU does not report a stray access, so this shows only one that changes the result. The instructions were:
#   buffer_load_dword v9, v1, s[28:31], 0 offen (assembly line 285)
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


def main():
    try:
        if not torch.cuda.is_available():
            raise SkipTest("this needs a GPU")
        print(f"torch {torch.__version__} on {torch.cuda.get_device_name()}")
        run(inputs("cuda")[0])
    except (SkipTest, torch.OutOfMemoryError) as reason:
        print(f"cannot tell: {reason}")
        return 2
    except Exception:
        traceback.print_exc()
        return 2
    print("it compiles and runs")
    return 0


if __name__ == "__main__":
    sys.exit(main())
