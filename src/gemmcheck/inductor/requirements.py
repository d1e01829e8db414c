"""The private parts of torch and Triton that gemmcheck relies on."""

import pkgutil

from packaging.version import Version

from gemmcheck.amdgpu.architectures import Architecture
from gemmcheck.support.errors import CannotCheck

_NAMES = (
    "torch._inductor.codecache:PyCodeCache.load",
    "torch._inductor.codecache:PyCodeCache.write",
    "torch._inductor.config:max_autotune_gemm_backends",
    "torch._inductor.config:max_autotune_gemm_search_space",
    "torch._inductor.debug:DebugContext",
    "torch._inductor.decomposition:select_decomp_table",
    "torch._inductor.exc:LoweringException",
    "torch._inductor.graph:GraphLowering.run",
    "torch._inductor.runtime.compile_tasks:_set_triton_ptxas_path",
    "torch._inductor.runtime.triton_compat:triton_key",
    "torch._inductor.runtime.triton_heuristics:CachingAutotuner._precompile_config",
    "torch._inductor.select_algorithm:AlgorithmSelectorCache",
    "torch._inductor.select_algorithm:ExternKernelCaller",
    "torch._inductor.select_algorithm:TritonTemplateCaller",
    "triton.compiler:CompiledKernel",
    "triton.runtime.cache:get_cache_manager",
)


def check() -> None:
    """Names what is missing, so that an unknown torch reads neither as a fault of its own nor as a pass."""
    missing = []
    for name in _NAMES:
        try:
            pkgutil.resolve_name(name)
        except (ImportError, AttributeError) as error:
            missing.append(f"{name.replace(':', '.')} ({error})")
    if missing:
        raise CannotCheck(f"this torch or Triton is not recognised; it lacks {'; '.join(missing)}")


def check_target(architecture: Architecture) -> None:
    """An older Triton gets a try, since vendors backport architectures."""
    import triton
    from triton.backends.compiler import GPUTarget

    if Version(triton.__version__).release >= architecture.first_triton:
        return
    try:
        source = triton.compiler.ASTSource(triton.jit(_empty_kernel), {})
        triton.compile(source, GPUTarget("hip", architecture.name, architecture.wave.size))
    except Exception:
        first = "{}.{}".format(*architecture.first_triton)
        raise CannotCheck(
            f"Triton {triton.__version__} cannot build for {architecture.name}. Triton {first} and later "
            "can, and torch 2.16 with Triton 3.9 offers all of its templates"
        ) from None


def _empty_kernel() -> None:
    pass
