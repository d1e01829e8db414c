"""A compiled function, run as the oracle runs a single kernel."""

import itertools
from collections.abc import Callable, Mapping, Sequence

import torch

from gemmcheck.core.candidate import Kernel
from gemmcheck.core.results import Finding
from gemmcheck.emulator.faults import Aborted
from gemmcheck.emulator.machine import Machine
from gemmcheck.emulator.memory import Stored
from gemmcheck.inductor.function.buffers import EmulatedBuffers, GuardedBuffers
from gemmcheck.inductor.function.compilation import CompiledFunction, define, max_autotune_options
from gemmcheck.inductor.function.kernels import WrapperKernel
from gemmcheck.problem import Layout, Problem
from gemmcheck.problem.function import source
from gemmcheck.problem.function.arguments import Arguments
from gemmcheck.problem.function.options import Function
from gemmcheck.problem.tensors import as_bits, matmul_precision, torch_dtype
from gemmcheck.support.errors import CannotCheck

_Call = Callable[[Sequence[torch.Tensor]], torch.Tensor]


class _FunctionKernel(Kernel):
    def __init__(self, problem: Problem, function: Function) -> None:
        self._problem, self._function = problem, function

    def _arguments(self, operands: Mapping[str, torch.Tensor]) -> Arguments:
        written = source.write(self._problem, self._function)
        arguments = Arguments(self._problem, written, operands["a"].device.type)
        arguments.fill(operands)
        return arguments

    def _run_on_gpu(self, call: _Call, tensors: Mapping[str, torch.Tensor]) -> None:
        flat = {
            name: tensors[name].as_strided((layout.extent,), (1,))
            for name, layout in self._problem.operands.items()
        }
        self.findings = self._run(call, self._arguments(flat), tensors["out"])

    def _run(self, call: _Call, arguments: Arguments, out: torch.Tensor) -> list[Finding]:
        """Raises `RuntimeError` where the compiled function does, or does what the written one would not."""
        before = {name: storage.clone() for name, storage in arguments.storages.items()}
        try:
            with matmul_precision(self._problem):
                result = call(arguments.values)
        except (AssertionError, TypeError, ValueError, NameError) as error:
            raise RuntimeError(f"the compiled function raised {error!r}") from error
        for name, storage in arguments.storages.items():
            if not torch.equal(as_bits(storage), as_bits(before[name])):
                raise RuntimeError(f"the compiled function changed the storage of {name}")
        fused = self._function.fused
        layout = Layout.contiguous(
            (self._problem.out.transposed if "transpose" in fused else self._problem.out).shape
        )
        if (seen := (tuple(result.shape), result.dtype)) != (due := (layout.shape, out.dtype)):
            raise RuntimeError(f"the compiled function returned {seen} where {due} is required")
        out.view(self._problem.out.shape).copy_(result.mT if "transpose" in fused else result)
        if result.is_contiguous():  # as in eager mode, whatever the operands' layouts
            return []
        message = f"the result has strides {result.stride()} where eager mode gives {layout.strides}"
        symptom = "padded-strides" if _is_slice_of_padded(result) else "strides"
        return [Finding("wrong-result", message, facts={"symptom": symptom})]


def _is_slice_of_padded(result: torch.Tensor) -> bool:
    """Whether its strides are those that follow if Inductor pads M, N or both to a multiple of 16 bytes."""
    *batch, m, n = result.shape
    multiple = 16 // result.element_size()
    shapes = itertools.product(*((size, size + -size % multiple) for size in (m, n)))
    return any(result.stride() == Layout.contiguous((*batch, *shape)).strides for shape in shapes)


class ForcedKernel(_FunctionKernel):
    """Its first launch is the forced choice's kernel or, where there is none, the last one generated."""

    def __init__(self, compiled: CompiledFunction, alone: Kernel | None) -> None:
        super().__init__(compiled.problem, compiled.function)
        self._compiled = compiled
        for kernel in compiled.kernels:
            kernel.build()
        marks = compiled.forced.marks if compiled.forced else ()
        matching = [each for each in compiled.kernels if all(mark in each.source for mark in marks)]
        self._chosen: WrapperKernel | None = matching[-1] if matching else None
        if marks and not matching and not (alone and compiled.function.mode == "aot"):
            raise CannotCheck("the generated wrapper does not hold the forced choice's kernel")
        chosen_first = sorted(compiled.kernels, key=lambda each: each is not self._chosen)
        self.launches = [
            *(alone.launches if alone else ()),
            *(code for each in chosen_first for code in each.machine_code()),
        ]

    def launch(self, tensors: Mapping[str, torch.Tensor]) -> None:
        if torch.cuda.is_current_stream_capturing():
            self._launch_for_timing(tensors)
            return
        self._compiled.around_wrapper = buffers = GuardedBuffers(self._compiled.wrapper)
        self._run_on_gpu(self._call, tensors)
        if buffers.wrote_outside():
            raise RuntimeError("a kernel wrote outside one of the wrapper's buffers")

    def emulate(self, machine: Machine, addresses: Mapping[str, int]) -> None:
        flat = {name: self._stored(machine, name, address) for name, address in addresses.items()}
        out = flat.pop("out")
        arguments = self._arguments(flat)
        self._compiled.around_wrapper = EmulatedBuffers(self._compiled.wrapper, machine, arguments)
        for kernel in self._compiled.kernels:
            kernel.machine = machine
        try:
            self.findings = self._run(self._call, arguments, out)
        except NotImplementedError as error:
            raise CannotCheck(f"the wrapper calls what the CPU lacks: {str(error)[:100]}") from error
        except RuntimeError as error:
            raise Aborted(str(error), "wrapper") from error

    def _launch_for_timing(self, tensors: Mapping[str, torch.Tensor]) -> None:
        """The wrapper's own work alone: no poison, no checks, and no copy into `out`."""
        if self._function.views != "passed":
            raise CannotCheck("a whole function is timed with views=passed only")
        self._compiled.around_wrapper = lambda call, arguments: call(arguments)
        with matmul_precision(self._problem):
            self._compiled([tensors[name] for name in self._problem.operands])

    def _call(self, arguments: Sequence[torch.Tensor]) -> torch.Tensor:
        result = self._compiled(arguments)
        if self._chosen and (sizes := self._chosen.refused):
            raise RuntimeError(f"the CK instance refused {sizes} and the wrapper went on without its output")
        if self._chosen and not self._chosen.calls and self._function.mode != "aot":
            raise CannotCheck("the generated wrapper did not launch the forced choice's kernel")
        return result

    def _stored(self, machine: Machine, name: str, address: int) -> torch.Tensor:
        region, dtype = machine.memory.nearest(address)[0], torch_dtype(self._problem, name)
        assert isinstance(region, Stored)
        if name == "out" and "widen" in self._function.fused:
            dtype = torch.float32
        return torch.from_numpy(region.data).view(dtype) if region.size else torch.empty(0, dtype=dtype)


class UnforcedKernel(_FunctionKernel):
    """Compiles at its first launch, since autotuning needs the GPU."""

    def __init__(self, problem: Problem, function: Function, settings: Mapping[str, object]) -> None:
        super().__init__(problem, function)
        self._settings = settings
        self._compiled: Callable[..., torch.Tensor] | None = None

    def launch(self, tensors: Mapping[str, torch.Tensor]) -> None:
        self._run_on_gpu(self._call, tensors)

    def emulate(self, machine: Machine, addresses: Mapping[str, int]) -> None:
        raise CannotCheck("autotuning picks its winner by timing, so it needs a GPU")

    def _call(self, arguments: Sequence[torch.Tensor]) -> torch.Tensor:
        if self._compiled is None:
            function, examples = define(self._function.compiled_for(self._problem), self._function, "cuda")
            options = {**max_autotune_options(), **self._settings}
            self._compiled = torch.compile(function, options=options, fullgraph=True, dynamic=False)
            # CUDA graphs warm up in one call and record in the next; later calls replay.
            for _ in range(2):
                self._compiled(*examples)
        return self._compiled(*arguments)
