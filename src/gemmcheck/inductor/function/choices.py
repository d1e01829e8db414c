"""The choices that Inductor offers while it compiles a whole function, under names that stay the same."""

import re
from typing import Any

from torch._inductor.codegen.rocm.rocm_kernel import ROCmTemplateCaller
from torch._inductor.codegen.subgraph import SubgraphChoiceCaller
from torch._inductor.select_algorithm import TritonTemplateCaller
from torch._inductor.virtualized import V

from gemmcheck.ck.toolchain import toolchain_for
from gemmcheck.core.target import Target
from gemmcheck.core.triton_config import AMD_OPTIONS, config_label
from gemmcheck.inductor.choice import Choice, CkChoice
from gemmcheck.inductor.ck import identify, spec
from gemmcheck.inductor.triton.templates import config_of, variant_of


def describe(op: str, caller: Any, target: Target) -> Choice | None:
    """None for ATen's."""
    if isinstance(caller, TritonTemplateCaller):
        return _template(op, caller)
    if isinstance(caller, SubgraphChoiceCaller):
        name = re.sub(r"_\d+$", "", caller.name)  # the number counts this process's subgraphs
        return Choice(name, op, facts={"subgraph": name})
    if isinstance(caller, ROCmTemplateCaller):
        return _instance(op, caller, target)
    return None


def _instance(op: str, caller: Any, target: Target) -> Choice:
    instance, splits = identify(caller)
    buffers = {node.get_name() for node in caller.input_nodes}
    ck = CkChoice(
        instance,
        splits,
        spec(caller.bmreq.source_code, toolchain_for(target), target.name),
        ("a", "b", *["scale_a", "scale_b"] * op.startswith("scaled"), "bias")[: len(buffers)],
        tuple(map(int, caller.bmreq.extra_args)),
    )
    facts: dict[str, bool | str] = {
        "offset_in_buffer": any(node.get_layout().offset != 0 for node in caller.input_nodes),
        "buffer_used_twice": len(buffers) < len(caller.input_nodes),
    }
    alias = tuple(
        re.findall(r"using Operation_\w+|namespace ck_tile_gemm\w+", ck.spec.source)
    )  # it spells out every parameter
    return Choice(f"{instance.name}-{splits}", op, alias or (ck.spec.source,), ck=ck, facts=facts)


def _template(op: str, caller: Any) -> Choice:
    config, template = config_of(caller), caller.bmreq.kernel_name
    if "BLOCK_M" not in config:  # it has sizes of its own, and a list that nothing can replace
        sizes = re.findall(r"(BLOCK_\w+)=(\d+)", caller.description)
        label = f"{'x'.join(size for _, size in sizes)}-s{config['num_stages']}-w{config['num_warps']}"
        own = tuple(f"{key} : tl.constexpr = {size}\n" for key, size in sizes)
        return Choice(f"{template}-{label}", op, own, template, facts={"template": template})
    marks = [
        f"{key}={value}," if key.startswith("num_") else f"{key} : tl.constexpr = {value}\n"
        for key, value in config.items()
        if key not in AMD_OPTIONS
    ]
    direct = all(node.get_name() in V.graph.graph_inputs for node in caller.input_nodes)
    return Choice(
        f"{template}-{config_label(config)}{variant_of(caller)}",
        op,
        tuple(marks),
        template,
        config,
        stands_alone=direct and caller.workspace_arg is None,
    )
