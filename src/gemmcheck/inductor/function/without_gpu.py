"""What `torch.compile` needs without a GPU, beyond what lowering needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch._dynamo.device_interface import CudaInterface
from torch._inductor.fx_passes import joint_graph
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from torch.utils._triton import has_triton


def gpu_inputs(graph: Any) -> list[Any]:
    """Dynamo traced CPU tensors. Inductor gets the same ones, said to be on the GPU."""
    for value in tree_leaves([node.meta.get("example_value") for node in graph.graph.nodes]):
        if isinstance(value, torch._subclasses.FakeTensor):  # the first graph passes read every node's
            value.fake_device = torch.device("cuda", 0)
            torch._guards.TracingContext.get().fake_mode = value.fake_mode
    return [node.meta["example_value"] for node in graph.graph.find_nodes(op="placeholder")]


@contextmanager
def compiling() -> Iterator[None]:
    fold = joint_graph.constant_fold_uniform_value

    def fold_on_cpu(graph: Any) -> None:
        with _RealTensorsOnCpu():
            fold(graph)

    with (
        patch.object(CudaInterface, "is_available", staticmethod(lambda: True)),
        patch.object(torch._C, "_cuda_getCurrentRawStream", lambda _index: 0, create=True),
        patch.object(joint_graph, "constant_fold_uniform_value", fold_on_cpu),
    ):
        has_triton.cache_clear()
        yield


class _RealTensorsOnCpu(TorchFunctionMode):  # type: ignore[misc]
    """Constant folding computes with real one-element tensors, and keeps only their values."""

    def __torch_function__(self, function: Any, _types: Any, args: Any = (), named: Any = None) -> Any:
        named = named or {}
        if "device" in named and torch._guards.active_fake_mode() is None:
            named = {**named, "device": "cpu"}
        return function(*args, **named)
