"""Ask the installed Inductor which choices it would autotune for a problem."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar
from unittest.mock import patch

import torch
from torch._inductor import config
from torch._inductor.debug import DebugContext
from torch._inductor.decomposition import select_decomp_table
from torch._inductor.exc import LoweringException
from torch._inductor.graph import GraphLowering
from torch._inductor.kernel import mm_grouped
from torch._inductor.select_algorithm import AlgorithmSelectorCache
from torch._inductor.virtualized import V
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from gemmcheck.inductor import recorder
from gemmcheck.inductor import settings as user_settings
from gemmcheck.problem import Problem
from gemmcheck.problem.tensors import call, matmul_precision, torch_dtype

T = TypeVar("T")
BACKENDS = "max_autotune_gemm_backends"


class _Collected(BaseException):
    """Ends the lowering once the choices are known. Inductor would wrap an `Exception`."""


def choices(problem: Problem, settings: Mapping[str, Any], describe: Callable[[list[Any]], T]) -> T | None:
    """What `describe` makes of the problem's `ChoiceCaller`s, or None if Inductor does not autotune it.

    `describe` runs while the graph is still live. The graph's inputs are named as in
    `problem.operands`. `settings` patches `torch._inductor.config`.
    """
    described: list[T] = []

    def select(_selector: Any, _name: str, offered: list[Any], *_args: Any, **_kwargs: Any) -> None:
        described.append(describe([choice for choice in offered if choice is not None]))
        raise _Collected

    with autotuning(problem, settings), patch.object(AlgorithmSelectorCache, "__call__", select):
        try:
            _lower(problem)
        except _Collected:
            return described[0]
        except LoweringException as error:
            raise error.__cause__ or error.__context__ or error from None
    return None


@contextmanager
def autotuning(problem: Problem, settings: Mapping[str, Any]) -> Iterator[None]:
    """Max-autotune, without the caches that would hide an edit to a template or a config list."""
    fresh = {"max_autotune": True, "fx_graph_cache": False, "autotune_local_cache": False}
    with (
        config.patch({**fresh, **settings, **user_settings.in_force()}),
        matmul_precision(problem),
        recorder.measuring(),
        _with_triton(),
    ):
        yield


def _with_triton() -> AbstractContextManager[object]:
    """The grouped lowering asks for it, and torch says no where it sees no GPU."""
    return patch.object(mm_grouped, "has_triton", lambda: True, create=True)


def _lower(problem: Problem) -> None:
    mode = FakeTensorMode(shape_env=ShapeEnv(), static_shapes=True)
    with mode:
        inputs = [
            torch.empty(
                layout.offset + layout.extent, dtype=torch_dtype(problem, name), device="cuda:0"
            ).as_strided(layout.shape, layout.strides, layout.offset)
            for name, layout in problem.operands.items()
        ]
        module = make_fx(lambda *operands: (call(problem, *operands),), select_decomp_table())(*inputs)
    for node, name in zip(module.graph.nodes, problem.operands, strict=False):
        node.name = node.target = name
    graph = GraphLowering(module, example_inputs=inputs, shape_env=mode.shape_env, is_inference=True)
    with (
        V.set_fake_mode(mode),
        V.set_graph_handler(graph),
        V.set_debug_handler(DebugContext()),
    ):
        if len(problem.spec.products) > 1:
            _match_patterns(module)
        graph.run(*inputs)


def _match_patterns(module: Any) -> None:
    """Several products reach one lowering only through the graph pass that recognises their sum."""
    from torch._inductor.fx_passes import post_grad

    post_grad.pass_patterns[1].apply(module)
