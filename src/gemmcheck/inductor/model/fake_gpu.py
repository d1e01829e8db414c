"""Has Inductor compile a graph that was traced on the CPU or the meta device, as if it were on the GPU."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from operator import attrgetter
from typing import Any
from unittest.mock import patch

import torch
from torch._functorch import aot_autograd
from torch._inductor import compile_fx, config
from torch._inductor.async_compile import AsyncCompile
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._device import _device_constructors
from torch.utils._pytree import tree_leaves

from gemmcheck.inductor.function import without_gpu
from gemmcheck.inductor.model.graphs import Graph, GraphInput

_CPU, _GPU = torch.device("cpu"), torch.device("cuda", 0)
_SETTINGS = {
    "max_autotune": True,
    "max_autotune_gemm_backends": "ATEN,TRITON",
    "max_autotune_conv_backends": "ATEN",
    "shape_padding": False,  # a benchmark would decide
    "fx_graph_cache": False,
    "autotune_local_cache": False,
    "compile_threads": 1,
}


def compile_graph(graph: Graph) -> None:
    """Its backward pass too, if it has one. No kernel is built. The graph is changed."""
    examples = [*graph.inputs, *_lift_constants(graph.module)]
    switches = graph.module.graph.find_nodes(op="call_function", target=torch._C._set_grad_enabled)
    has_grad = graph.grad_enabled or any(node.args[0] for node in switches)
    trains = has_grad and any(getattr(each, "requires_grad", False) for each in examples)
    device = _CPU if trains else _GPU  # autograd needs a real GPU's streams, even for fake tensors
    _move(graph.module, device)
    mode = FakeTensorMode(shape_env=ShapeEnv(), static_shapes=True)
    with mode:
        inputs = [_fake(each, device) if isinstance(each, GraphInput) else each for each in examples]
    torch.set_float32_matmul_precision(graph.matmul_precision)
    with (
        _pretending(),
        _moving_after_autograd() if trains else nullcontext(),
        torch.set_grad_enabled(graph.grad_enabled),
        torch.autocast(device.type, graph.autocast, enabled=graph.autocast is not None),
        torch._guards.tracing(torch._guards.TracingContext(mode)),
        torch.fx.traceback.preserve_node_meta(),
    ):
        compile_fx.compile_fx(graph.module, inputs, _compile_on_gpu)


def _fake(example: GraphInput, device: Any) -> torch.Tensor:
    layout = example.layout
    storage = torch.empty(layout.offset + layout.extent, dtype=example.dtype, device=device)
    view = storage.as_strided(layout.shape, layout.strides, layout.offset)
    return view.detach().requires_grad_(example.requires_grad)


def _lift_constants(module: Any) -> list[GraphInput]:
    """A constant would be a real tensor on the GPU. One number becomes a fill, and others new inputs."""
    graph, lifted = module.graph, []
    for node in list(graph.nodes):
        if node.target in (torch.tensor, torch.as_tensor) and not node.all_input_nodes:
            value = node.target(*node.args, **{**node.kwargs, "device": _CPU})
        elif node.op != "get_attr" or not torch.is_tensor(value := attrgetter(node.target)(module)):
            continue
        if value.numel() <= 1 and not value.is_meta:
            node.op, node.target = "call_function", torch.full
            node.args, node.kwargs = (tuple(value.shape), value.sum().item()), {"dtype": value.dtype}
            continue
        with graph.inserting_before(next(each for each in graph.nodes if each.op != "placeholder")):
            new = graph.placeholder(f"lifted_{node.name}")
        new._dynamo_source = None
        node.replace_all_uses_with(new)
        graph.erase_node(node)
        lifted.append(GraphInput.of(value))
    return lifted


def _move(module: Any, device: Any) -> None:
    """Every device that the graph names or implies becomes this one."""

    def moved(value: Any) -> Any:
        if isinstance(value, torch.device):
            return device
        return device.type if isinstance(value, str) and value in ("cpu", "meta", "cuda") else value

    for each in module.modules():
        if isinstance(each, torch.fx.GraphModule):
            for node in each.graph.nodes:
                node.args, node.kwargs = torch.fx.node.map_aggregate((node.args, node.kwargs), moved)
                if node.op == "call_function" and node.target in _device_constructors():
                    node.update_kwarg("device", device)
            each.recompile()


def _moving_after_autograd() -> AbstractContextManager[Any]:
    """The joint graph of both passes goes to the GPU, before Inductor's first pass over it."""
    run_passes = compile_fx._recursive_joint_graph_passes

    def move_and_run(joint: Any, *args: Any, **named: Any) -> Any:
        _move(joint, _GPU)
        _put_on_gpu([node.meta.get("val") for node in joint.graph.nodes])
        return run_passes(joint, *args, **named)

    return patch.object(compile_fx, "_recursive_joint_graph_passes", move_and_run)


def _compile_on_gpu(module: Any, inputs: list[Any], **named: Any) -> Any:
    _put_on_gpu(inputs)
    return compile_fx.compile_fx_inner(module, inputs, **named)


def _put_on_gpu(values: list[Any]) -> None:
    for value in tree_leaves(values):
        if isinstance(value, FakeTensor):
            value.fake_device = _GPU


def _compiling_backward_at_once() -> AbstractContextManager[Any]:
    setting = {"force_non_lazy_backward_lowering": True}
    if hasattr(torch._functorch.config, *setting):
        return torch._functorch.config.patch(setting)
    make = aot_autograd.AOTConfig  # in torch 2.9, only this has the setting
    return patch.object(aot_autograd, "AOTConfig", lambda **named: make(**named | setting))


@contextmanager
def _pretending() -> Iterator[None]:
    with (
        config.patch(_SETTINGS),
        torch._functorch.config.patch(enable_autograd_cache=False),
        _compiling_backward_at_once(),
        without_gpu.compiling(),
        torch.backends.cudnn.flags(enabled=False),  # a CUDA build would ask its driver about a convolution
        patch.object(AsyncCompile, "triton", lambda *_args, **_named: None),
        patch("torch.cuda.amp.common.amp_definitely_not_available", lambda: False),
        patch.object(torch.cuda, "is_bf16_supported", lambda *_args, **_named: True),
        torch.library._scoped_library("aten", "IMPL") as library,
    ):
        for key in ("CUDA", "AutogradCUDA", "CPU", "AutogradCPU"):
            library.impl("scaled_dot_product_attention", _attention, key)
        yield


def _attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """A GPU build has kernels of its own for it. A CPU build would spell it out with two bmm in f32."""
    if query.dim() != 4:  # which those kernels refuse
        given = query, key, value, attn_mask, dropout_p, is_causal
        return torch._scaled_dot_product_attention_math(*given, scale=scale, enable_gqa=enable_gqa)[0]
    if enable_gqa:
        key, value = (each.repeat_interleave(query.shape[1] // each.shape[1], 1) for each in (key, value))
    if attn_mask is not None:
        attn_mask = attn_mask.to(query.dtype).expand(*query.shape[:3], key.shape[2])
    arguments = query, key, value, attn_mask, torch.is_grad_enabled(), dropout_p, is_causal
    return torch.ops.aten._scaled_dot_product_efficient_attention(*arguments, scale=scale)[0]
