# On gfx950, Triton fails an assertion on an fp8 tile whose BLOCK_K is shorter than the MFMA instruction
# that matrix_instr_nonkdim asks for.
#
# triton_mm-16x16x32-g8-s2-w1-mfma16-eu0-kpack2 on scaled_mm-e4m3fn-16x16x32: Triton failed: RuntimeError:
# PassManager::run failed; SmallVector.h:292: reference
# llvm::SmallVectorTemplateCommon<mlir::Value>::operator[](size_type) [T = mlir::Value]: Assertion `idx <
# size()' failed.; generated.py:19:0: error: Failures have been detected while processing an MLIR pass
# pipeline; generated.py:19:0: note: Pipeline failed while executing [`ConvertTritonAMDGPUToLLVM` on
# 'builtin.module' operation]: reproducer generated at `std::errs, please share the reproducer above with
# Triton project.`
#
# Found by gemmcheck on gfx950, emulated; torch 2.9.1+cu128, inductor 235d1402, triton 3.5.1, cuda 12.8,
# gemmcheck 0.1.0.
#
# To repeat that check:
#   gemmcheck check scaled_mm --shape 16x16x32 --dtype e4m3fn --target gfx950 --config BLOCK_M=16,BLOCK_N=16,BLOCK_K=32,GROUP_M=8,num_stages=2,num_warps=1,matrix_instr_nonkdim=16,waves_per_eu=0,kpack=2 --strict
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
    a_storage = torch.full((4608,), torch.nan, dtype=torch.float8_e4m3fn, device=device)
    b_storage = torch.full((4608,), torch.nan, dtype=torch.float8_e4m3fn, device=device)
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
