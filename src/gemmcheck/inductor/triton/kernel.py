"""Build a kernel that Inductor generated, through Inductor's own compile path, and launch it."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._inductor.codecache import PyCodeCache
from triton.runtime.errors import OutOfResources

from gemmcheck.core.candidate import CompileError, Kernel, Rejected
from gemmcheck.core.target import Target
from gemmcheck.emulator.launch import Launch, pack_arguments
from gemmcheck.emulator.machine import Machine
from gemmcheck.inductor.triton.compiler import TritonBuild, intercepted


def load(source: str, name: str) -> Any:
    """The `CachingAutotuner` that a generated module defines."""
    try:
        autotuner = getattr(PyCodeCache.load(source), name)
    except (SyntaxError, NameError, AssertionError) as error:
        raise CompileError(f"the generated module does not load: {error!r}") from error
    PyCodeCache.cache_clear()  # an autotuner can be compiled only once
    return autotuner


def build(autotuner: Any, target: Target, extra_options: Mapping[str, Any]) -> TritonBuild:
    """Compile the autotuner's first config. On a GPU it is then ready to `run`."""
    with intercepted(extra_options) as builds:
        result = autotuner._precompile_config(autotuner.configs[0])
    if not target.emulated:
        autotuner.compile_results, autotuner.configs = [result], None
    return builds[-1]


def load_on_gpu(autotuner: Any) -> None:
    """Left to itself, Inductor would replace a kernel that does not fit with one that has fewer stages."""
    if not autotuner.launchers:
        try:
            autotuner.launchers = [autotuner.compile_results[0].make_launcher()]
        except (OutOfResources, torch.cuda.OutOfMemoryError) as error:
            raise Rejected(str(error)) from None


def emulated_launch(compiled: Any, grid: Sequence[int], values: Sequence[int | float]) -> Launch:
    """The launch that Triton's launcher would make with these run-time arguments. Pointers are addresses."""
    # A size of 1 is passed to the launcher but compiled in. Block sizes come last and are not passed.
    typed = zip(compiled.src.signature.values(), values, strict=False)
    passed = [(kind, value) for kind, value in typed if kind != "constexpr"]
    codes = ["Q" if kind.startswith("*") else _STRUCT_CODES[kind] for kind, _ in passed]
    return Launch(
        assembly=compiled.asm["amdgcn"],
        name=compiled.metadata.name,
        grid=(grid[0], grid[1], grid[2]),
        block=(compiled.metadata.num_warps * compiled.metadata.warp_size, 1, 1),
        # Triton appends two scratch pointers, null when unused.
        arguments=pack_arguments([*codes, "Q", "Q"], [*(value for _, value in passed), 0, 0]),
        lds_bytes=compiled.metadata.shared,
    )


_STRUCT_CODES = {"i32": "i", "i64": "q", "u32": "I", "u64": "Q", "fp32": "f", "fp64": "d"}


class TemplateKernel(Kernel):
    """A GEMM template, called as autotuning calls it: inputs, output, sizes, then the grid."""

    def __init__(
        self, autotuner: Any, built: TritonBuild, operands: Sequence[str], extra_arguments: Sequence[int]
    ) -> None:
        self.compiled = built.compiled
        self.operands = (*operands, "out")
        self.sizes, self.grid = extra_arguments[:-3], extra_arguments[-3:]
        self.assembly = self.compiled.asm.get("amdgcn")
        self.lds_bytes = self.compiled.metadata.shared
        self.options = built.options
        self.build_seconds = built.seconds
        self._autotuner = autotuner
        if self.assembly is None:
            self.code = _ptx_hash(self.compiled.asm["ptx"])
            self.tf32 = ".tf32" in self.compiled.asm["ptx"]
        else:  # the ping-pong schedule shows in its changes of wave priority
            self.facts = {"ping_pong": "s_setprio" in self.assembly}

    def launch(self, tensors: Mapping[str, torch.Tensor]) -> None:
        load_on_gpu(self._autotuner)
        arguments = [tensors[name] for name in self.operands]
        stream = torch.cuda.current_stream().cuda_stream
        self._autotuner.run(*arguments, *self.sizes, *self.grid, stream=stream, benchmark_run=True)

    def emulate(self, machine: Machine, addresses: Mapping[str, int]) -> None:
        values = [*(addresses[name] for name in self.operands), *self.sizes]
        machine.launch(emulated_launch(self.compiled, self.grid, values))


def _ptx_hash(ptx: str) -> str:
    """Debug sections and line numbers name the generated file, which differs from run to run."""
    lines = (line.partition("//")[0].strip() for line in ptx.partition("\t.file")[0].splitlines())
    code = "\n".join(line for line in lines if line and not line.startswith(".loc"))
    return hashlib.sha256(code.encode()).hexdigest()[:16]
