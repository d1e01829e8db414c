"""One kernel of a model: a GEMM, and the pointwise code that Inductor has fused before and after it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gemmcheck.problem.problem import Layout
from gemmcheck.support import cache


@dataclass(frozen=True)
class Step:
    """One of Inductor's scalar operations. `inputs` are the numbers of earlier steps.

    An "axis" step gives a coordinate of the element, and "load" has a buffer's number as its constant.
    """

    op: str
    inputs: tuple[int, ...] = ()
    constants: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Buffer:
    """The kernel computes a buffer that has `steps`, the last of which gives the element."""

    dtype: str  # torch's name
    layout: Layout
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class OperandView:
    """A view of a buffer, with the shape that the GEMM needs. A bias is expanded to the output's shape."""

    name: str
    buffer: int
    layout: Layout


@dataclass(frozen=True)
class Fusion:
    """Buffers go by their place in `buffers`, so the same layer in two places gives equal values."""

    buffers: tuple[Buffer, ...]
    operands: tuple[OperandView, ...]
    product: int  # the GEMM's own output
    arguments: tuple[int, ...]  # the buffers that the kernel takes, in order

    @property
    def label(self) -> str:
        """Tells the kernels of one problem apart, and stays the same from run to run."""
        return cache.digest(repr(self))[:8]

    @property
    def outputs(self) -> list[int]:
        return [each for each in self.arguments if each == self.product or self.buffers[each].steps]

    def sources(self, buffer: int) -> Iterator[int]:
        """The buffers in memory that an operand's buffer is, or is computed from."""
        steps = self.buffers[buffer].steps
        if not steps:
            yield buffer
        for step in steps:
            if step.op == "load":
                yield from self.sources(step.constants[0])

    def name_of(self, buffer: int) -> str:
        if buffer in self.outputs:
            return "out" if len(self.outputs) == 1 else f"out{self.outputs.index(buffer)}"
        operands = [each.name for each in self.operands if each.buffer == buffer]
        return " and ".join(operands) or f"argument {self.arguments.index(buffer)}"
