"""Stand-ins for the kernels that a generated wrapper defines. They build through the content cache."""

import functools
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from ctypes import c_void_p
from typing import Any

import torch

from gemmcheck.ck import host
from gemmcheck.ck import kernel as ck_kernel
from gemmcheck.ck.build import BuildSpec
from gemmcheck.core.candidate import MachineCode
from gemmcheck.core.target import Target
from gemmcheck.emulator.machine import Machine
from gemmcheck.inductor.triton.compiler import TritonBuild
from gemmcheck.inductor.triton.kernel import (
    compile_first_config,
    emulate,
    keep_launch,
    load_autotuner,
    load_on_gpu,
    machine_code,
)
from gemmcheck.support.errors import CannotCheck


class WrapperKernel(ABC):
    machine: Machine | None = None  # during an emulated call
    calls = 0
    refused: list[int] | None = None  # the sizes, if it has refused a call

    def __init__(self, source: str) -> None:
        self.source = source

    @abstractmethod
    def build(self) -> None: ...

    def machine_code(self) -> list[MachineCode]:
        """Empty where it depends on the sizes, which only the wrapper knows."""
        return []


class WrapperTritonKernel(WrapperKernel):
    """Of a reduction kernel's configs, this runs the one with the given number. Of any other's, the first."""

    def __init__(
        self, name: str, source: str, target: Target, forwarded: Mapping[str, Any], number: int
    ) -> None:
        super().__init__(source)
        self._is_reduction = re.search(r"@triton_heuristics\.\w*reduction\(", source) is not None
        self._number = number * self._is_reduction
        self._name, self._target = name, target
        self._forwarded = forwarded if "@triton_heuristics.template(" in source else {}

    @property
    def reduction_configs(self) -> int:
        return len(load_autotuner(self.source, self._name).configs) if self._is_reduction else 0

    @functools.cached_property
    def built(self) -> TritonBuild:
        self._autotuner = load_autotuner(self.source, self._name)
        self._config = self._autotuner.configs[self._number % len(self._autotuner.configs)]
        self._autotuner.configs = [self._config]
        self._autotuner.inductor_meta["coordinate_descent_tuning"] = (
            False  # which would go on to other configs
        )
        return compile_first_config(self._autotuner, self._target, self._forwarded)

    def build(self) -> None:
        if self.built and not self._target.emulated:
            load_on_gpu(self._autotuner)

    def machine_code(self) -> list[MachineCode]:
        return [machine_code(self.built)]

    def run(self, *arguments: Any, **named: Any) -> None:
        self.build()
        self.calls += 1
        passed, grid = self._autotuner._interpret_args_grid(arguments, self._config)
        values = [each.data_ptr() if isinstance(each, torch.Tensor) else each for each in passed]
        if self.machine is None:
            keep_launch(self.built.compiled, grid, values)
            self._autotuner.run(*arguments, **named)
        else:
            emulate(self.machine, self.built.compiled, grid, values)


class WrapperCkKernel(WrapperKernel):
    def __init__(self, source: str, spec: BuildSpec) -> None:
        super().__init__(source)
        self._spec = spec

    def build(self) -> None:
        host.load(self._spec)

    def __getattr__(self, name: str) -> Callable[..., int]:
        """The wrapper calls the entry point under the name that it gave it."""
        if not name.startswith("rocm_"):
            raise AttributeError(name)
        return self._call

    def _call(self, *arguments: Any) -> int:
        *arguments_before, _size_out, workspace, stream = arguments
        pointers = [each.value or 0 for each in arguments_before if isinstance(each, c_void_p)]
        sizes = [getattr(each, "value", each) for each in arguments_before[len(pointers) :]]
        library = host.load(self._spec)
        self.calls += 1
        needed = library.workspace_bytes(len(pointers), sizes)
        if needed is None:
            self.refused = sizes
            return host.REFUSED
        if needed and (self.machine or not workspace):
            raise CannotCheck("the instance asks for a workspace, whose size only autotuning finds out")
        if self.machine:
            ck_kernel.emulate(self.machine, self._spec, pointers, sizes)
        else:
            library.run(pointers, sizes, workspace.value if workspace else 0, stream.value or 0)
        return 0
