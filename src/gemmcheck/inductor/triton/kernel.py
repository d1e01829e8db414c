"""Build a kernel that Inductor generated, through Inductor's own compile path, and launch it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch._inductor.codecache import PyCodeCache
from triton.runtime.errors import OutOfResources

from gemmcheck.core.binary import Binary, Dispatch
from gemmcheck.core.candidate import CompileError, Kernel, MachineCode, Rejected
from gemmcheck.core.target import Target
from gemmcheck.emulator.launch import Launch, pack_arguments
from gemmcheck.emulator.machine import Machine
from gemmcheck.inductor.triton.compiler import TritonBuild, intercepted
from gemmcheck.support import kept


def load_autotuner(source: str, name: str) -> Any:
    """The `CachingAutotuner` that a generated module defines."""
    kept.add(f"{name}.py", source)
    try:
        autotuner = getattr(PyCodeCache.load(source), name)
    except (SyntaxError, NameError, AssertionError) as error:
        raise CompileError(f"the generated module does not load: {error!r}") from error
    PyCodeCache.cache_clear()  # an autotuner can be compiled only once
    return autotuner


def compile_first_config(autotuner: Any, target: Target, extra_options: Mapping[str, Any]) -> TritonBuild:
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


def emulate(machine: Machine, compiled: Any, grid: Sequence[int], values: Sequence[int | float]) -> None:
    """Does what Triton's launcher would with these run-time arguments. Pointers are addresses."""
    keep_launch(compiled, grid, values)
    if 0 not in grid:
        machine.launch(_launch(compiled, grid, values))


def keep_launch(compiled: Any, grid: Sequence[int], values: Sequence[Any]) -> None:
    if kept.is_on():
        typed, metadata = zip(compiled.src.signature.items(), values, strict=False), compiled.metadata
        kept.add_launch(
            kernel=metadata.name,
            grid=list(grid),
            threads=metadata.num_warps * metadata.target.warp_size,
            lds_bytes=metadata.shared,
            arguments={name: kind if kind.startswith("*") else value for (name, kind), value in typed},
        )


def _source_of(compiled: Any) -> str:
    return Path(compiled.src.fn.fn.__code__.co_filename).read_text()


def _launch(compiled: Any, grid: Sequence[int], values: Sequence[int | float]) -> Launch:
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
        source=_source_of(compiled),
    )


_STRUCT_CODES = {"i32": "i", "i64": "q", "u32": "I", "u64": "Q", "fp32": "f", "fp64": "d"}
# Triton's options for launches that take more than a grid and null scratch pointers.
_SPECIAL_LAUNCHES = ("global_scratch_size", "profile_scratch_size", "launch_cooperative_grid", "launch_pdl")


class TemplateKernel(Kernel):
    """A GEMM template, called as autotuning calls it: inputs, output, sizes, then the grid."""

    def __init__(
        self, autotuner: Any, built: TritonBuild, tensors: Sequence[str], extra_arguments: Sequence[int]
    ) -> None:
        self.compiled = built.compiled
        self.operands = tuple(tensors)
        self.sizes, self.grid = extra_arguments[:-3], extra_arguments[-3:]
        self.launches = [machine_code(built)]
        self._autotuner = autotuner

    def launch(self, tensors: Mapping[str, torch.Tensor]) -> None:
        load_on_gpu(self._autotuner)
        arguments = [tensors[name] for name in self.operands]
        stream = torch.cuda.current_stream().cuda_stream
        keep_launch(self.compiled, self.grid, [*arguments, *self.sizes])
        self._autotuner.run(*arguments, *self.sizes, *self.grid, stream=stream, benchmark_run=True)

    def emulate(self, machine: Machine, addresses: Mapping[str, int]) -> None:
        values = [*(addresses[name] for name in self.operands), *self.sizes]
        emulate(machine, self.compiled, self.grid, values)

    def binary(self) -> Binary | None:
        metadata = self.compiled.metadata
        if metadata.num_ctas > 1 or any(getattr(metadata, name, None) for name in _SPECIAL_LAUNCHES):
            return None
        dispatch = Dispatch(list(self.grid), metadata.num_warps * metadata.target.warp_size, metadata.shared)
        return Binary(self.compiled.kernel, metadata.name, list(self.operands), list(self.sizes), dispatch)


def machine_code(built: TritonBuild) -> MachineCode:
    stages, asked = built.compiled.asm, built.compiled.src
    request = {"signature": asked.signature, "constexprs": asked.constants, "attrs": asked.attrs}
    code = MachineCode(
        lds_bytes=built.compiled.metadata.shared,
        options=built.options,
        build_seconds=built.seconds,
        name=built.compiled.metadata.name,
        source=_source_of(built.compiled),
        request={"function": asked.fn.src, **request},
    )
    if assembly := stages.get("amdgcn"):
        # The ping-pong schedule shows in its changes of wave priority.
        return replace(code, assembly=assembly, facts={"ping_pong": "s_setprio" in assembly})
    return replace(code, digest=_ptx_hash(stages["ptx"]), tf32=".tf32" in stages["ptx"])


def _ptx_hash(ptx: str) -> str:
    """Debug sections and line numbers name the generated file, which differs from run to run."""
    lines = (line.partition("//")[0].strip() for line in ptx.partition("\t.file")[0].splitlines())
    code = "\n".join(line for line in lines if line and not line.startswith(".loc"))
    return hashlib.sha256(code.encode()).hexdigest()[:16]
