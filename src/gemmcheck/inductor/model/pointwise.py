"""Writes down what a template and its fused nodes must compute, from Inductor's loop IR."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch._inductor import ir
from torch._inductor.virtualized import OpsWrapper, V

from gemmcheck.problem import Layout
from gemmcheck.problem.fusion import Buffer, Fusion, OperandView, Step
from gemmcheck.support.errors import CannotCheck

# Of sympy's classes, as they occur in indices.
_INDEX_OPS = {"Add": "add", "Mul": "mul", "Min": "minimum", "Max": "maximum", "Identity": "identity"}
_INDEX_OPS |= {"FloorDiv": "floordiv", "CleanDiv": "floordiv", "Mod": "remainder", "PythonMod": "remainder"}


def layout_of(node: Any) -> Layout:
    layout = node.get_layout()
    return Layout(tuple(map(int, layout.size)), tuple(map(int, layout.stride)), int(layout.offset))


def buffer_name(name: str) -> str:
    """A buffer that has been changed in place has several names."""
    return V.graph.scheduler.mutation_real_name.get(name, name)


def fusion_of(
    product: Any, operands: Mapping[str, Any], fused: Sequence[Any], arguments: Sequence[str]
) -> Fusion:
    """`fused` are the buffers that the kernel computes beside the product. It takes `arguments`."""
    computed = {each.get_name(): each for each in fused}
    numbers: dict[str, int] = {}
    buffers: list[Buffer] = []

    def number(name: str) -> int:
        name = name if name in computed else buffer_name(name)
        if name not in numbers:
            node = V.graph.get_buffer(name)
            steps = _Recorder(number).record(computed[name]) if name in computed else ()
            numbers[name] = len(buffers)
            buffers.append(Buffer(_name_of(node.get_dtype()), layout_of(node), steps))
        return numbers[name]

    views = tuple(
        OperandView(name, number(node.get_name()), layout_of(node)) for name, node in operands.items()
    )
    own, taken = number(product.get_name()), tuple(map(number, arguments))
    return Fusion(tuple(buffers), views, own, taken)


def _name_of(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


class _Value(int):
    """A step's number."""


class _Recorder:
    """One of Inductor's ops handlers."""

    def __init__(self, number: Callable[[str], int]) -> None:
        self._number = number
        self._steps: dict[Step, _Value] = {}
        self._symbols: dict[Any, _Value] = {}

    def record(self, buffer: Any) -> tuple[Step, ...]:
        if type(buffer.data) is not ir.Pointwise or buffer.get_mutation_names():
            raise CannotCheck(f"the kernel has a fused {type(buffer.data).__name__.lower()}")
        axes = [self._symbol(self._add("axis", (), (axis,))) for axis in range(len(buffer.get_size()))]
        with V.set_ops_handler(self):
            last = OpsWrapper._unwrap(buffer.data.inner_fn(axes))
        return (*self._steps, Step("identity", (int(last),)))

    def __getattr__(self, op: str) -> Callable[..., _Value]:
        return lambda *inputs, **named: self._add(op, tuple(map(self._value, (*inputs, *named.values()))))

    def load(self, name: str, index: Any) -> _Value:
        return self._add("load", (self._index(index),), (self._number(name),))

    load_seed = load

    def constant(self, value: Any, dtype: Any) -> _Value:
        return self._add("constant", (), (float(value).hex(), _name_of(dtype)))

    def to_dtype(self, value: _Value, dtype: Any, *_source: Any, **_named: Any) -> _Value:
        return self._add("to_dtype", (value,), (_name_of(dtype),))

    def to_dtype_bitcast(self, value: _Value, dtype: Any, src_dtype: Any) -> _Value:
        return self._add("to_dtype_bitcast", (value,), (_name_of(dtype), _name_of(src_dtype)))

    def index_expr(self, index: Any, dtype: Any) -> _Value:
        return self.to_dtype(self._index(index), dtype)

    value_expr = index_expr

    def masked(self, mask: _Value, body: Callable[[], Any], other: Any) -> _Value:
        return self._add("where", (mask, OpsWrapper._unwrap(body()), self._value(other)))

    def indirect_indexing(self, index: _Value, size: Any, *_checks: Any, **_named: Any) -> Any:
        return self._symbol(self._add("indirect", (index,), (int(size),)))

    def _add(self, op: str, inputs: tuple[int, ...], constants: tuple[Any, ...] = ()) -> _Value:
        step = Step(op, tuple(map(int, inputs)), constants)
        return self._steps.setdefault(step, _Value(len(self._steps)))

    def _symbol(self, value: _Value) -> Any:
        symbol = sympy.Symbol(f"gemmcheck{value}", integer=True, nonnegative=True)
        self._symbols[symbol] = value
        return symbol

    def _value(self, value: Any) -> _Value:
        if isinstance(value, _Value):
            return value
        if not isinstance(value, int | float):
            raise CannotCheck(f"the kernel has a fused operation that takes a {type(value).__name__}")
        return self.constant(value, torch.float32 if isinstance(value, float) else torch.int64)

    def _index(self, index: Any) -> _Value:
        index = sympy.sympify(index)
        if index.is_Number:
            return self._value(int(index) if index.is_Integer else float(index))
        if index in self._symbols:
            return self._symbols[index]
        kind, parts = type(index).__name__, list(map(self._index, index.args))
        if kind == "ModularIndexing":
            return self._add("remainder", (self._add("floordiv", (parts[0], parts[1])), parts[2]))
        if kind not in _INDEX_OPS:
            raise CannotCheck(f"the kernel has an index with {kind}")
        return functools.reduce(lambda left, right: self._add(_INDEX_OPS[kind], (left, right)), parts)
