# Triton fails an assertion on a TF32 tile with kpack = 2, BLOCK_K = 16 and the 16x16 MFMA instruction.
#
# triton_mm-32x32x16-g8-s2-w4-mfma16-eu0-kpack2 on mm-tf32-32x512x512: Triton failed: RuntimeError:
# PassManager::run failed; SmallVector.h:297: reference
# llvm::SmallVectorTemplateCommon<mlir::Value>::operator[](size_type) [T = mlir::Value]: Assertion `idx <
# size()' failed.; generated.py:18:0: error: Failures have been detected while processing an MLIR pass
# pipeline; generated.py:18:0: note: Pipeline failed while executing [`ConvertTritonAMDGPUToLLVM` on
# 'builtin.module' operation]: reproducer generated at `std::errs, please share the reproducer above with
# Triton project.`
#
# Found by gemmcheck on gfx942, emulated; torch 2.13.0+cpu, inductor ed6f1223, triton 3.7.1, gemmcheck
# 0.1.0.
#
# To repeat that check:
#   gemmcheck check mm --shape 32x512x512 --dtype tf32 --target gfx942 --config BLOCK_M=32,BLOCK_N=32,BLOCK_K=16,GROUP_M=8,num_stages=2,num_warps=4,matrix_instr_nonkdim=16,waves_per_eu=0,kpack=2 --forward-options --strict
#
# Exits with 1 while the fault is there, with 0 once it is gone, and with 2 if it cannot tell.

import os
import re
import sys
from contextlib import ExitStack, contextmanager
from unittest import SkipTest, mock

os.environ["HIPBLASLT_ALLOW_TF32"] = "1"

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
    return torch.mm(a, b)


def noise(i, salt):
    r = (i + (salt << 24)) * 0x2545F4914F6CDD1D
    r = (r ^ r >> 32) * 0x4CF5AD432745937F
    return (r ^ r >> 29) * 0x2545F4914F6CDD1D >> 8 & (1 << 56) - 1


def a_values(i):
    r = noise(i, 3497897804)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def b_values(i):
    r = noise(i, 1232404214)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def filled(storage, shape, strides, offset, values):
    i = torch.arange(len(storage) - offset, device=storage.device).as_strided(shape, strides)
    storage[offset + i] = values(i).to(storage.dtype)
    return storage.as_strided(shape, strides, offset)


def inputs(device):
    """The function's arguments, and the operands of the product. All else in their storage is NaN."""
    a_storage = torch.full((20480,), torch.nan, dtype=torch.float32, device=device)
    b_storage = torch.full((266240,), torch.nan, dtype=torch.float32, device=device)
    a = filled(a_storage, (32, 512), (512, 1), 0, a_values)
    b = filled(b_storage, (512, 512), (512, 1), 0, b_values)
    return [a, b], [a, b]


@contextmanager
def forced():
    """Leaves autotuning no other choice."""
    with ExitStack() as stack:
        stack.enter_context(config.patch(SETTINGS))
        matmul = torch.backends.cuda.matmul
        stack.callback(setattr, matmul, "allow_tf32", matmul.allow_tf32)
        matmul.allow_tf32 = True
        configs = [{'BLOCK_M': 32, 'BLOCK_N': 32, 'BLOCK_K': 16, 'GROUP_M': 8, 'num_stages': 2, 'num_warps': 4, 'matrix_instr_nonkdim': 16, 'waves_per_eu': 0, 'kpack': 2}]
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
