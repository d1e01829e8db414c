"""Runs a model where it is, on the CPU or the meta device, and keeps each graph that Dynamo traces."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import torch
from torch._subclasses.fake_tensor import fake_tensor_tls
from torch.utils._python_dispatch import TorchDispatchMode

from gemmcheck.inductor.model import sites
from gemmcheck.inductor.model.found import Found
from gemmcheck.problem import Layout

# The ATen operations that are GEMMs or hold some.
MULTIPLIES = re.compile(
    r"(^|_)(b?mm|addb?mm|baddbmm|matmul|linear|addmv|mv|v?dot|trilinear)($|_)"
    r"|attention|conv(?!ert)|rnn|lstm|gru|transformer"
)
_MOST_RECOMPILATIONS = 1000  # past Dynamo's own limit, it would leave a layer to eager mode


@dataclass(frozen=True)
class GraphInput:
    """A graph's input, without its values."""

    layout: Layout
    dtype: Any
    requires_grad: bool

    @classmethod
    def of(cls, tensor: torch.Tensor) -> "GraphInput":
        layout = Layout(tuple(tensor.shape), tensor.stride(), tensor.storage_offset())
        return cls(layout, tensor.dtype, tensor.requires_grad)


@dataclass(frozen=True)
class Graph:
    module: Any
    inputs: list[Any]  # each a `GraphInput` or a number
    grad_enabled: bool
    autocast: Any  # the dtype, or None
    matmul_precision: str


def autocast_dtype() -> Any:
    enabled = [device for device in ("cuda", "cpu") if torch.is_autocast_enabled(device)]
    return torch.get_autocast_dtype(enabled[0]) if enabled else None


def trace(model: Callable[..., Any], inputs: Sequence[Any], found: Found) -> list[Graph]:
    """What runs between the graphs is added to the omissions."""
    graphs: list[Graph] = []
    owner: Any = getattr(model, "__self__", model)
    names = {id(each): name for name, each in owner.named_modules()} if _is_module(owner) else {}
    watch = _EagerWatch(found)

    def keep(module: Any, examples: list[Any]) -> Callable[..., Any]:
        sites.name_modules(module, names)
        state = torch.is_grad_enabled(), autocast_dtype(), torch.get_float32_matmul_precision()
        graphs.append(Graph(module, list(map(_described, examples)), *state))
        return lambda *values: watch.ignoring(module, values)

    limits = dict.fromkeys(("recompile_limit", "accumulated_recompile_limit"), _MOST_RECOMPILATIONS)
    # On the meta device, `torch.tensor` gives Dynamo a real tensor, as it does in transformers' caches.
    takes_real_tensors = patch.object(fake_tensor_tls, "allow_non_fake_inputs_override", True)
    with torch._dynamo.config.patch(limits), takes_real_tensors, watch:
        torch.compile(model, backend=keep, dynamic=False)(*inputs)
    return graphs


def _is_module(value: Any) -> bool:
    return isinstance(value, torch.nn.Module)


def _described(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return GraphInput.of(value)
    return value.node.hint if isinstance(value, torch.SymInt) else value


class _EagerWatch(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, found: Found) -> None:
        super().__init__()
        self._found, self._in_graph = found, False

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def ignoring(self, graph: Callable[..., Any], values: Sequence[Any]) -> Any:
        self._in_graph = True
        try:
            return graph(*values)
        finally:
            self._in_graph = False

    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), named: Any = None) -> Any:
        name = op.__name__.partition(".")[0]
        is_forward = torch._C._current_autograd_node() is None  # a backward pass goes where its forward went
        if is_forward and not self._in_graph and MULTIPLIES.search(name):
            self._found.omit(name, "it runs outside the compiled graphs", sites.current_site())
        return op(*args, **named or {})
