# Triton's ping-pong pass fails an assertion on a pipelined loop with matrix_instr_nonkdim = 2, which torch
# 2.9's exhaustive ROCm list asks for by mistake.
#
# triton_mm-32x32x32-g8-s2-w4-mfma2-eu0-kpack1 on mm-f16-64x64x128: Triton failed: RuntimeError:
# PassManager::run failed; Casting.h:566: decltype(auto) llvm::cast(const From &) [To =
# mlir::triton::gpu::AMDMfmaEncodingAttr, From = mlir::Attribute]: Assertion `isa<To>(Val) && "cast<Ty>()
# argument of incompatible type!"' failed.; generated.py:18:0: error: Failures have been detected while
# processing an MLIR pass pipeline; generated.py:18:0: note: Pipeline failed while executing
# [`TritonAMDGPUBlockPingpong` on 'builtin.module' operation]: reproducer generated at `std::errs, please
# share the reproducer above with Triton project.`
#
# Found by gemmcheck on gfx942, emulated; torch 2.11.0+cu130, inductor 6c7762ed, triton 3.6.0, cuda 13.0,
# gemmcheck 0.1.0.
#
# To repeat that check:
#   gemmcheck check mm --shape 64x64x128 --dtype f16 --target gfx942 --config BLOCK_M=32,BLOCK_N=32,BLOCK_K=32,GROUP_M=8,num_stages=2,num_warps=4,matrix_instr_nonkdim=2,waves_per_eu=0,kpack=1 --forward-options --strict
#
# Exits with 1 while the fault is there, with 0 once it is gone, and with 2 if it cannot tell.

import re
import sys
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
    return torch.mm(a, b)


def noise(i, salt):
    r = (i + (salt << 24)) * 0x2545F4914F6CDD1D
    r = (r ^ r >> 32) * 0x4CF5AD432745937F
    return (r ^ r >> 29) * 0x2545F4914F6CDD1D >> 8 & (1 << 56) - 1


def a_values(i):
    r = noise(i, 706948966)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def b_values(i):
    r = noise(i, 3005906652)
    values = (1 - 2 * (r & 1)).double() * (1 + (r >> 1) % 3)
    return values


def filled(storage, shape, strides, offset, values):
    i = torch.arange(len(storage) - offset, device=storage.device).as_strided(shape, strides)
    storage[offset + i] = values(i).to(storage.dtype)
    return storage.as_strided(shape, strides, offset)


def inputs(device):
    """The function's arguments, and the operands of the product. All else in their storage is NaN."""
    a_storage = torch.full((12288,), torch.nan, dtype=torch.float16, device=device)
    b_storage = torch.full((12288,), torch.nan, dtype=torch.float16, device=device)
    a = filled(a_storage, (64, 128), (128, 1), 0, a_values)
    b = filled(b_storage, (128, 64), (64, 1), 0, b_values)
    return [a, b], [a, b]


@contextmanager
def forced():
    """Leaves autotuning no other choice."""
    with ExitStack() as stack:
        stack.enter_context(config.patch(SETTINGS))
        configs = [{'BLOCK_M': 32, 'BLOCK_N': 32, 'BLOCK_K': 32, 'GROUP_M': 8, 'num_stages': 2, 'num_warps': 4, 'matrix_instr_nonkdim': 2, 'waves_per_eu': 0, 'kpack': 1}]
        if not torch.version.hip:
            configs = [{k: v for k, v in each.items() if k not in ('matrix_instr_nonkdim', 'waves_per_eu', 'kpack')} for each in configs]
        heuristic = InductorChoices().get_config_heuristics("cuda")
        base = next(each for each in type(heuristic).__mro__ if each.__name__ == "BaseConfigHeuristic")
        offer = lambda self, *args, **kwargs: [self.triton_config(**each) for each in configs]
        stack.enter_context(mock.patch.object(base, "preprocess_mm_configs", offer))
        # Some releases of torch do not pass these options of the config on to Triton.
        amd, compile_kernel = {'matrix_instr_nonkdim': 2, 'waves_per_eu': 0, 'kpack': 1} if torch.version.hip else {}, triton.compile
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
