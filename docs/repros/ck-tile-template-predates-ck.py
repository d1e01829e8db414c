# Inductor's CK-Tile template does not compile with the CK of ROCm 7.2, whose default epilogue takes more
# template arguments.
#
# cktile-bf16-rc-256x256x32-MNKPadding-CompV3-Intrawave-Default-06561961 on mm-bf16-8x8x8-b1:8:
# instance.cpp:193:75: error: template argument for template type parameter must be a type
#
# Found by gemmcheck on gfx942, emulated; torch 2.11.0+cu130, inductor 6c7762ed, triton 3.6.0, cuda 13.0,
# gemmcheck 0.1.0.
#
# CK from the copy in amd-aiter==0.1.7.post2.dev18 (commit unknown, headers 7749216e7c77), Debian clang
# version 22.1.8 (1~deb12u1)
#
# To repeat that check:
#   gemmcheck check mm --shape 8x8x8 --dtype bf16 --b-strides 1,8 --target gfx942 --backend ck-tile --instance cktile-bf16-rc-256x256x32-MNKPadding-CompV3-Intrawave-Default-06561961 --split-k 1 --strict
#
# It needs a ROCm build of torch with the ck4inductor package.
#
# Exits with 1 while the fault is there, with 0 once it is gone, and with 2 if it cannot tell.

import hashlib
import re
import sys
from contextlib import ExitStack, contextmanager
from unittest import SkipTest, mock

import torch
from torch._inductor import config
from torch._inductor.codegen.rocm.ck_tile_universal_gemm_template import CKTileGemmTemplate
from torch._inductor.select_algorithm import AlgorithmSelectorCache

SETTINGS = {
    "force_disable_caches": True,
    "compile_threads": 1,
    "max_autotune": True,
    "max_autotune_gemm_backends": 'CKTILE',
    "epilogue_fusion": False,
    "prologue_fusion": False,
    "shape_padding": False,
    "force_shape_pad": False,
}


def function(a, b):
    return torch.mm(a, b)


def noise(i, salt):
    r = (i + (salt << 24)) * 0x2545F4914F6CDD1D
    r = (r ^ r >> 32) * 0x4CF5AD432745937F
    return (r ^ r >> 29) * 0x2545F4914F6CDD1D >> 8 & (1 << 56) - 1


def a_values(i):
    r = noise(i, 648203200)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def b_values(i):
    r = noise(i, 3215694458)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def filled(storage, shape, strides, offset, values):
    i = torch.arange(len(storage) - offset, device=storage.device).as_strided(shape, strides)
    storage[offset + i] = values(i).to(storage.dtype)
    return storage.as_strided(shape, strides, offset)


def inputs(device):
    """The function's arguments, and the operands of the product. All else in their storage is NaN."""
    a_storage = torch.full((4160,), torch.nan, dtype=torch.bfloat16, device=device)
    b_storage = torch.full((4160,), torch.nan, dtype=torch.bfloat16, device=device)
    a = filled(a_storage, (8, 8), (8, 1), 0, a_values)
    b = filled(b_storage, (8, 8), (1, 8), 0, b_values)
    return [a, b], [a, b]


@contextmanager
def forced():
    """Leaves autotuning no other choice."""
    with ExitStack() as stack:
        stack.enter_context(config.patch(SETTINGS))
        gen_ops, digest = CKTileGemmTemplate.gen_ops, lambda op: hashlib.sha256(repr(op).encode()).hexdigest()
        offer = lambda self: [each for each in gen_ops(self) if digest(each).startswith("06561961")]
        splits = lambda self, op: [1]
        stack.enter_context(mock.patch.multiple(CKTileGemmTemplate, gen_ops=offer, k_batch_choices=splits))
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
    print("it compiles and runs")
    return 0


if __name__ == "__main__":
    sys.exit(main())
