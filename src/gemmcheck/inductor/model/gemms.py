"""Watches Inductor compile a model's graphs, and collects each GEMM with the kernels that it would get."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch._inductor.codegen.simd import SIMDScheduling
from torch._inductor.graph import GraphLowering
from torch._inductor.select_algorithm import AlgorithmSelectorCache, ExternKernelCaller, TritonTemplateCaller
from torch._inductor.utils import Placeholder
from torch._inductor.virtualized import V

from gemmcheck.inductor.model import fake_gpu, pointwise
from gemmcheck.inductor.model.found import FormedKernel, Found, ModelGemm, Site
from gemmcheck.inductor.model.graphs import MULTIPLIES, Graph
from gemmcheck.inductor.model.sites import site_of
from gemmcheck.inductor.triton.templates import config_of
from gemmcheck.problem import PLAIN_OPS, Layout, Problem
from gemmcheck.problem.dtypes import dtype_named
from gemmcheck.support.errors import BadInput, CannotCheck, raise_unless_upstream

_NO_GEMM = "only GEMMs are checked"


def collect(graphs: Iterable[Graph], found: Found) -> None:
    watcher = _Watcher(found)
    with watcher.watching():
        for graph in graphs:
            try:
                fake_gpu.compile_graph(graph)
            except Exception as error:
                raise_unless_upstream(error)
                watcher.note_failure(error)


@dataclasses.dataclass(frozen=True)
class _Tuning:
    op: str
    node: Any  # of the FX graph
    templates: list[Any]


class _Watcher:
    def __init__(self, found: Found) -> None:
        self._found = found
        self._tunings: dict[Any, _Tuning] = {}  # by the forced choice's `make_kernel_render`
        self._tuned: set[Any] = set()
        self._lowering: Any = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        select, generate, run = (
            AlgorithmSelectorCache.__call__,
            SIMDScheduling.codegen_template,
            GraphLowering.run,
        )

        def select_one(cache: Any, op: str, callers: list[Any], *args: Any, **named: Any) -> Any:
            return select(cache, op, [self._choose(op, callers)], *args, **named)

        def generate_all(scheduling: Any, template: Any, after: Any, before: Any, **named: Any) -> Any:
            def source() -> str:
                return generate(scheduling, template, after, before, only_gen_src_code=True)

            if tuning := self._tunings.get(template.node.make_kernel_render):
                self._note_gemm(tuning, template.node, before, after, source)
            return generate(scheduling, template, after, before, **named)

        def lower(lowering: Any, *inputs: Any) -> Any:
            self._lowering = lowering
            result = run(lowering, *inputs)
            self._note_untuned(lowering.module.graph.nodes)
            return result

        with (
            patch.object(AlgorithmSelectorCache, "__call__", select_one),
            patch.object(SIMDScheduling, "codegen_template", generate_all),
            patch.object(GraphLowering, "run", lower),
        ):
            yield

    def note_failure(self, error: Exception) -> None:
        """The graph's GEMMs are then checked alone, which shows a fault in their own lowering."""
        cause = str(getattr(error, "inner_exception", error)).strip().partition("\n")[0]
        reason = f"Inductor did not compile it without a GPU: {type(error).__name__}: {cause:.300}"
        self._found.omit("a graph", reason, in_scope=True)
        for node in self._lowering.module.graph.nodes if self._lowering else ():
            if (op := _name_of(node.target)) in PLAIN_OPS:
                values = dict(zip(_operand_order(op), (each.meta["val"] for each in node.args), strict=False))
                layouts = {name: Layout(tuple(each.shape), each.stride()) for name, each in values.items()}
                if problem := self._problem(op, node, layouts):
                    self._add(ModelGemm(problem), self._site(node))

    def _site(self, node: Any) -> Site:
        return site_of(node, backward=self._lowering.is_backward)

    def _choose(self, op: str, callers: list[Any]) -> Any:
        """A template, so that Inductor fuses into it whatever it can."""
        node, callers = V.graph.current_node, [each for each in callers if each is not None]
        templates = [each for each in callers if isinstance(each, TritonTemplateCaller)]
        self._tuned.add(node)
        if templates and op in PLAIN_OPS:
            self._tunings[templates[0].make_kernel_render] = _Tuning(op, node, templates)
            return templates[0]
        if "conv" in op or "flex" in op:
            self._found.omit(op, _NO_GEMM, self._site(node))
        elif node.meta["val"].device.type != "cuda":
            reason = "it could not be moved to the GPU"
            self._found.omit(_described(node), reason, self._site(node), in_scope=True)
        elif templates:
            self._found.omit(op, "gemmcheck does not know this op", self._site(node), in_scope=True)
        else:
            self._found.omit(_described(node), "Inductor leaves it to ATen", self._site(node))
        return next((each for each in callers if isinstance(each, ExternKernelCaller)), callers[0])

    def _note_untuned(self, nodes: Iterable[Any]) -> None:
        calls = [node for node in nodes if node.op == "call_function"]
        kept = {_origin(node) for node in calls if MULTIPLIES.search(_name_of(node.target))}
        for node in calls:
            name, site = _name_of(node.target), self._site(node)
            if node in self._tuned:
                continue
            if name in PLAIN_OPS:
                self._found.omit(_described(node), "Inductor offers no template for it", site)
            elif "attention" in name:
                self._found.omit("attention", "it has kernels of its own, which are no GEMM templates", site)
            elif MULTIPLIES.search(name):
                self._found.omit(name, "Inductor leaves it to ATen", site)
            elif getattr(node.target, "namespace", "aten") not in ("aten", "prims", "inductor"):
                self._found.omit(str(node.target), _NO_GEMM, site)
            elif (
                name == "mul" and _origin(node) not in kept and MULTIPLIES.search(origin := _origin(node)[0])
            ):
                self._found.omit(origin, "Inductor turns it into pointwise code or a reduction", site)

    def _note_gemm(
        self, tuning: _Tuning, product: Any, before: Any, after: Any, source: Callable[[], str]
    ) -> None:
        site = self._site(tuning.node)
        # In torch 2.9, `product.inputs` have lost their views, so the operands come from the kernel.
        kernel, _ = product.make_kernel_render(product)
        operands = dict(zip(_operand_order(tuning.op), kernel.input_nodes, strict=True))
        layouts = {name: pointwise.layout_of(node) for name, node in operands.items()}
        if not (problem := self._problem(tuning.op, tuning.node, layouts)):
            return
        names = [node.get_name() for node in operands.values()]
        shared = [name for name in problem.operands if names.count(operands[name].get_name()) > 1]
        gemm = ModelGemm(problem, tuple(shared), before=_fused_ops(before), after=_fused_ops(after))
        if not (before or after or shared or any(each.offset for each in layouts.values())):
            self._add(gemm, site)
            return
        try:
            _, arguments = _rendered(product, tuning.templates[0], source)
            fused = [each.node for each in (*before, *after)]
            gemm.fusion = pointwise.fusion_of(product, operands, fused, arguments)
            if not self._same(gemm):
                gemm.kernels = [_rendered(product, each, source, arguments)[0] for each in tuning.templates]
        except CannotCheck as error:
            self._found.omit(f"the fused kernels of {problem}", str(error), site, in_scope=True)
            gemm = ModelGemm(problem, gemm.shared)
        self._add(gemm, site)

    def _same(self, gemm: ModelGemm) -> ModelGemm | None:
        key = gemm.problem, gemm.shared, gemm.fusion
        return next(
            (each for each in self._found.gemms if (each.problem, each.shared, each.fusion) == key), None
        )

    def _add(self, gemm: ModelGemm, site: Site) -> None:
        if not (kept := self._same(gemm)):
            self._found.gemms.append(kept := gemm)
        kept.sites.append(site)

    def _problem(self, op: str, node: Any, layouts: Mapping[str, Layout]) -> Problem | None:
        try:
            return _problem(op, node, layouts)
        except BadInput as error:
            self._found.omit(_described(node), str(error), self._site(node), in_scope=True)
            return None


def _operand_order(op: str) -> list[str]:
    """As ATen and the templates take them."""
    return ["bias"] * PLAIN_OPS[op].has_bias + list(PLAIN_OPS[op].factors)


def _problem(op: str, node: Any, layouts: Mapping[str, Layout]) -> Problem:
    values = [each.meta["val"] for each in node.all_input_nodes]
    *batch, m, k = layouts["a"].shape
    fields: dict[str, Any] = {"out_dtype": dtype_named(str(node.meta["val"].dtype))}
    for name, layout in layouts.items():
        fields |= {f"{name}_strides": layout.strides, f"{name}_offset": layout.offset}
    if "bias" in layouts:  # the template gets it expanded
        shape = tuple(values[0].shape)
        kept = zip(
            shape,
            layouts["bias"].strides[::-1][: len(shape)][::-1],
            Layout.contiguous(shape).strides,
            strict=True,
        )
        fields |= {
            "bias": shape,
            "bias_strides": tuple(own if size > 1 else plain for size, own, plain in kept),
        }
        fields |= {name: node.kwargs.get(name, 1) for name in ("alpha", "beta")}
    dtype = dtype_named(str(values[-1].dtype))
    if dtype == "f32" and torch.get_float32_matmul_precision() != "highest":
        dtype = "tf32"
    return Problem(op, dtype, m, layouts["b"].shape[-1], k, batch[0] if batch else None, **fields)


def _rendered(
    product: Any, choice: Any, source: Callable[[], str], expected: Sequence[str] | None = None
) -> tuple[FormedKernel, list[str]]:
    """The choice's kernel in the place of the forced one, and the buffers that it takes."""
    kernels = []

    def render(*args: Any, **named: Any) -> Any:
        kernels.append(choice.make_kernel_render(*args, **named))
        return kernels[-1]

    with patch.object(product, "make_kernel_render", render):
        text = source()
    kernel, template = kernels[-1][0], choice.bmreq.kernel_name
    passed = kernel.args.python_argdefs()[1]
    arguments = [each for each in passed if isinstance(each, str)]
    if kernel.args.inplace_buffers or choice.workspace_arg or (expected and arguments != expected):
        raise CannotCheck(f"{template} takes other arguments than its inputs and outputs")
    for placeholder in (Placeholder.KERNEL_NAME, Placeholder.DESCRIPTIVE_NAME):
        text = text.replace(str(placeholder), template)
    numbers = tuple(map(int, [*passed[len(arguments) :], *choice.bmreq.extra_args[-3:]]))
    return FormedKernel(template, config_of(choice), text, numbers), arguments


def _name_of(target: Any) -> str:
    return getattr(target, "__name__", "").partition(".")[0]


def _origin(node: Any) -> tuple[str, Any]:
    """The ATen call that a node is part of."""
    call = node.meta.get("source_fn_stack") or node.meta.get("fwd_source_fn_stack")
    return _name_of(node.meta.get("original_aten")), str(call)


def _fused_ops(nodes: Iterable[Any]) -> tuple[str, ...]:
    origins = sorted({origin for each in nodes for origin in each.node.data.origins})
    names = (_origin(each)[0] or _name_of(each.target) for each in origins if not _is_view(each.target))
    return tuple(dict.fromkeys("add" if name in PLAIN_OPS else name.lstrip("_") for name in names))


def _is_view(target: Any) -> bool:
    return not callable(target) or getattr(target, "is_view", False) or _name_of(target) in PLAIN_OPS


def _described(node: Any) -> str:
    values = [each.meta["val"] for each in node.all_input_nodes[-2:]]
    shapes = " by ".join("x".join(map(str, each.shape)) for each in values)
    return f"{_name_of(node.target)} of {shapes} in {str(values[-1].dtype).removeprefix('torch.')}"
