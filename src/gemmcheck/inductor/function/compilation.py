"""Take a function through `torch.compile`, with one autotuning choice forced."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch._dynamo.exc import BackendCompilerFailed
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.codecache import PyCodeCache
from torch._inductor.codegen.rocm.rocm_benchmark_request import ROCmBenchmarkRequest
from torch._inductor.compile_fx import compile_fx
from torch._inductor.exc import InductorError, LoweringException
from torch._inductor.graph import GraphLowering
from torch._inductor.select_algorithm import AlgorithmSelectorCache, ExternKernelCaller
from torch.fx.experimental import _config as shape_config

from gemmcheck.ck.build import SOURCE_FILE, BuildSpec
from gemmcheck.ck.toolchain import toolchain_for
from gemmcheck.core.target import Target
from gemmcheck.inductor import ck, lowering
from gemmcheck.inductor.choice import Choice
from gemmcheck.inductor.function import choices, without_gpu
from gemmcheck.inductor.function.kernels import WrapperCkKernel, WrapperKernel, WrapperTritonKernel
from gemmcheck.problem import Problem
from gemmcheck.problem.function import source
from gemmcheck.problem.function.arguments import Arguments
from gemmcheck.problem.function.options import Function, size_names
from gemmcheck.support import kept
from gemmcheck.support.errors import CannotCheck


class _Stop(BaseException):
    """Leaves `torch.compile` early. It would wrap an `Exception`."""


@dataclass
class CompiledFunction:
    """What Inductor offers and generates for a function."""

    problem: Problem
    function: Function
    target: Target
    forwarded: Mapping[str, Any] = field(default_factory=dict)  # AMD options for the template
    reduction_config: int = 0
    offered: list[Choice] = field(default_factory=list)
    forced: Choice | None = None
    kernels: list[WrapperKernel] = field(default_factory=list)
    wrapper: Any = None  # the generated module
    around_wrapper: Callable[..., Any] | None = None  # given its `call` and the arguments, calls it

    def compile(self, settings: Mapping[str, Any], wanted: str | None) -> None:
        """Without a wanted choice, this stops as soon as some are offered. It builds and runs no kernel."""
        first = self.function.compiled_for(self.problem)
        function, examples = define(first, self.function, "cpu" if self.target.emulated else "cuda")
        settings = {**settings, "compile_threads": 1, "use_static_cuda_launcher": False}
        try:
            with (
                lowering.autotuning(first, settings),
                # Sizes, strides and offsets that happen to be equal now need not stay so.
                shape_config.patch(use_duck_shape=False),
                self._intercepted(wanted),
                suppress(_Stop),
            ):
                if self.function.mode == "aot":
                    self._compiled = _ahead_of_time(function, examples)
                else:
                    self._compiled = torch.compile(
                        function, backend=self._backend, fullgraph=True, dynamic=False
                    )
                    self._compiled(*examples)
        except (BackendCompilerFailed, InductorError) as error:
            cause = error.inner_exception
            raise (isinstance(cause, LoweringException) and cause.__context__) or cause from None
        finally:
            PyCodeCache.cache_clear()  # an equal wrapper must not come with these kernels

    @property
    def replaces_gemm(self) -> bool:
        """Whether generated kernels compute the product, although nothing was autotuned."""
        return (
            bool(self.wrapper and self.kernels)
            and "extern_kernels." not in Path(self.wrapper.__file__).read_text()
        )

    @property
    def reduction_configs(self) -> int:
        """The most that any of its reduction kernels has."""
        return max(
            [1, *(each.reduction_configs for each in self.kernels if isinstance(each, WrapperTritonKernel))]
        )

    def __call__(self, arguments: Sequence[torch.Tensor]) -> torch.Tensor:
        try:
            return self._compiled(*arguments)
        except _Stop:
            raise CannotCheck(
                "torch compiles the function again for these sizes; check them as static"
            ) from None

    def _backend(self, graph: Any, examples: list[Any]) -> Callable[..., Any]:
        if self.wrapper is not None:
            raise _Stop
        compiled: Any = compile_fx(graph, without_gpu.gpu_inputs(graph) if self.target.emulated else examples)

        def run(*arguments: Any) -> Any:
            if self.around_wrapper is None:
                raise _Stop
            return compiled(*arguments)

        return run

    @contextmanager
    def _intercepted(self, wanted: str | None) -> Iterator[None]:
        select, to_module = AlgorithmSelectorCache.__call__, GraphLowering.compile_to_module

        def select_one(cache: Any, op: str, callers: list[Any], *args: Any, **named: Any) -> Any:
            return select(cache, op, [self._choose(op, callers, wanted)], *args, **named)

        def keep_module(graph: Any) -> Any:
            self.wrapper = to_module(graph)
            kept.add("wrapper.py", Path(self.wrapper.__file__).read_text())
            call = self.wrapper.call
            self.wrapper.call = lambda arguments: self.around_wrapper and self.around_wrapper(call, arguments)
            return self.wrapper

        def triton(_compiler: Any, name: str, text: str, *_args: Any, **_named: Any) -> WrapperKernel:
            self.kernels.append(
                WrapperTritonKernel(name, text, self.target, self.forwarded, self.reduction_config)
            )
            return self.kernels[-1]

        def rocm(_compiler: Any, text: str, *_args: Any, **_named: Any) -> WrapperKernel:
            spec = self._spec(text)
            kept.add(SOURCE_FILE, f"{spec.source}\n")
            self.kernels.append(WrapperCkKernel(text, spec))
            return self.kernels[-1]

        with ExitStack() as stack:
            stack.enter_context(patch.object(AlgorithmSelectorCache, "__call__", select_one))
            stack.enter_context(patch.object(GraphLowering, "compile_to_module", keep_module))
            stack.enter_context(patch.object(AsyncCompile, "triton", triton))
            # This would build the instance past our cache. `WrapperCkKernel` asks for the size itself.
            stack.enter_context(patch.object(ROCmBenchmarkRequest, "update_workspace_size", lambda _: None))
            if self.function.mode != "aot":  # which links CK's object files into its own library
                stack.enter_context(patch.object(AsyncCompile, "rocm", rocm))
            if self.target.emulated:
                stack.enter_context(without_gpu.compiling())
            yield

    def _spec(self, text: str) -> BuildSpec:
        """The wrapper's copy of a source differs in its blank lines, which is no cause for a build."""
        spec = ck.spec(text, toolchain_for(self.target), self.target.name)
        tuned = self.forced.ck.spec if self.forced and self.forced.ck else spec
        return tuned if tuned.source.split() == spec.source.split() else spec

    def _choose(self, op: str, callers: list[Any], wanted: str | None) -> Any:
        """A forced subgraph comes back here with ATen's choice alone."""
        described = [(each, choices.describe(op, each, self.target)) for each in callers]
        for caller, choice in described:
            if choice and choice.name == wanted:
                self.forced = choice
                return caller
        self.offered += [choice for _, choice in described if choice]
        aten = [each for each in callers if isinstance(each, ExternKernelCaller)]
        if self.offered or not aten:
            raise _Stop
        return aten[0]


def define(problem: Problem, function: Function, device: str) -> tuple[Any, list[torch.Tensor]]:
    """A function that Dynamo has not seen, and arguments to compile it with."""
    written, scope = source.write(problem, function), dict[str, Any](torch=torch, __name__=__name__)
    exec(written.text, scope)
    kept.add("function.py", f"{written.text}\n")
    examples = Arguments(problem, written, device).values
    marks = torch._dynamo.decorators
    mark = marks.mark_unbacked if function.mode == "unbacked" else marks.maybe_mark_dynamic
    for name, example in zip(written.arguments, examples, strict=True):
        for axis, size in enumerate(size_names(problem, name) if function.dynamic else ()):
            if size in dict(function.dynamic):
                mark(example, axis)
    return scope[source.NAME], examples


def max_autotune_options() -> dict[str, Any]:
    """What `mode="max-autotune"` stands for."""
    return dict(torch._inductor.list_mode_options("max-autotune"))


def _ahead_of_time(function: Callable[..., Any], examples: Sequence[torch.Tensor]) -> Any:
    class Module(torch.nn.Module):  # type: ignore[misc]
        def forward(self, *arguments: torch.Tensor) -> Any:
            return function(*arguments)

    package = io.BytesIO()
    exported = torch.export.export(Module(), tuple(examples))
    torch._inductor.aoti_compile_and_package(exported, package_path=package)
    package.seek(0)
    return torch._inductor.aoti_load_package(package)
