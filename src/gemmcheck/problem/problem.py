"""One GEMM call: its operation, sizes, dtype, operand layouts and scalars."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from gemmcheck.problem.dtypes import DTYPES, Dtype
from gemmcheck.problem.ops import FACTORS, OPS, Op, TensorSpec
from gemmcheck.support.errors import BadInput

if TYPE_CHECKING:
    import torch

MAX_SIZE = 2**31 - 1
MAX_BYTES = 288 * 2**30  # the memory of the largest MI GPU

Index = TypeVar("Index", int, "torch.Tensor")
_NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_ID = re.compile(
    r"(?P<op>\w+)-(?P<dtype>\w+)-(?P<shape>[\dx]+)"
    + "".join(rf"(?:-{name}(?P<{name}_strides>[\d:]+)?(?:\+(?P<{name}_offset>\d+))?)?" for name in FACTORS)
    + r"(?:-bias(?P<bias>[\dx]+|scalar)(?::(?P<bias_strides>[\d:]+))?(?:\+(?P<bias_offset>\d+))?)?"
    rf"(?:-alpha(?P<alpha>{_NUMBER}))?(?:-beta(?P<beta>{_NUMBER}))?"
    r"(?:-out(?P<out_dtype>\w+))?"
)


@dataclass(frozen=True)
class Layout:
    """Where a tensor's elements lie in its storage. Strides and offset are in elements."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @classmethod
    def contiguous(cls, shape: tuple[int, ...]) -> Layout:
        sizes = [max(size, 1) for size in shape]
        return cls(shape, tuple(math.prod(sizes[axis + 1 :]) for axis in range(len(shape))))

    @property
    def extent(self) -> int:
        """The number of storage elements from the first element to the last, gaps included."""
        if 0 in self.shape:
            return 0
        return 1 + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))

    @property
    def transposed(self) -> Layout:
        """With the last two axes exchanged."""
        shape, strides = ((*each[:-2], each[-1], each[-2]) for each in (self.shape, self.strides))
        return Layout(shape, strides, self.offset)

    @property
    def distinct_shape(self) -> tuple[int, ...]:
        """The shape, with 1 for each axis that is broadcast."""
        return tuple(size if stride else 1 for size, stride in zip(self.shape, self.strides, strict=True))

    @property
    def overlaps(self) -> bool:
        """Whether a stride falls within the span of the smaller ones, as in a sliding window."""
        span = 1
        for axis in self.axes_by_stride:
            if self.strides[axis] < span:
                return True
            span += (self.shape[axis] - 1) * self.strides[axis]
        return False

    def coordinates(self, index: Index) -> list[Index]:
        """Of the elements at these storage indices, counted from the first. Exact unless it `overlaps`."""
        found = [index * 0] * len(self.shape)
        for axis in reversed(self.axes_by_stride):
            found[axis], index = index // self.strides[axis], index % self.strides[axis]
        return found

    def index_of(self, number: Index) -> Index:
        """The storage indices of the elements with these row-major numbers, counted from the first."""
        index = number * 0
        for size, stride in zip(reversed(self.shape), reversed(self.strides), strict=True):
            index, number = index + number % size * stride, number // size
        return index

    @property
    def axes_by_stride(self) -> list[int]:
        axes = (axis for axis, size in enumerate(self.distinct_shape) if size > 1)
        return sorted(axes, key=self.strides.__getitem__)


@dataclass(frozen=True, repr=False)
class Problem:
    """One call of an op from the table in `ops.py`, where A is (M, K) and B is (K, N).

    `batch` is None for an op without one. Strides of None mean contiguous, and an `out_dtype` of None
    means `dtype`. Either default, if it is spelled out, becomes None, so equal calls are equal values.
    An op with a bias defaults to a bias of N elements.
    """

    op: str
    dtype: str
    m: int
    n: int
    k: int
    batch: int | None = None
    a_strides: tuple[int, ...] | None = None
    b_strides: tuple[int, ...] | None = None
    a_offset: int = 0
    b_offset: int = 0
    bias: tuple[int, ...] | None = None
    bias_strides: tuple[int, ...] | None = None
    alpha: float = 1
    beta: float = 1
    out_dtype: str | None = None
    c_strides: tuple[int, ...] | None = None
    d_strides: tuple[int, ...] | None = None
    c_offset: int = 0
    d_offset: int = 0
    bias_offset: int = 0

    def __post_init__(self) -> None:
        self._check_op_and_dtypes()
        self._check_sizes()
        if self.spec.has_bias:
            object.__setattr__(self, "bias", (self.n,) if self.bias is None else self.bias)
            self._check_epilogue()
        elif self.bias is not None or any(self._placement("bias")) or (self.alpha, self.beta) != (1, 1):
            able = " and ".join(name for name, op in OPS.items() if op.has_bias)
            raise BadInput(f"{self.op} takes no bias, alpha or beta; {able} do")
        for name in FACTORS:
            if name not in self.spec.factors and self._placement(name) != (None, 0):
                raise BadInput(
                    f"{self.op} has no operand {name}, so it takes no {name}-strides or {name}-offset"
                )
        for name, layout in self.operands.items():
            _check_layout(name, layout)
            if layout.strides == Layout.contiguous(layout.shape).strides:
                object.__setattr__(self, f"{name}_strides", None)
        if self.bytes > MAX_BYTES:
            raise BadInput(
                f"shape {self.shape} with these strides and offsets needs {self.bytes >> 30} GiB; "
                f"the limit is {MAX_BYTES >> 30} GiB, the memory of the largest MI GPU"
            )

    def _check_op_and_dtypes(self) -> None:
        if self.op not in OPS:
            raise BadInput(f"op {self.op!r} is not one of {', '.join(OPS)}")
        if self.dtype not in self.spec.dtypes:
            raise BadInput(f"dtype {self.dtype!r} is not one of {', '.join(self.spec.dtypes)}")
        if self.out_dtype is None:
            return
        if self.out_dtype in DTYPES and DTYPES[self.out_dtype].torch_name == DTYPES[self.dtype].torch_name:
            object.__setattr__(self, "out_dtype", None)
        elif self.out_dtype not in (others := self.spec.out_dtypes.get(self.dtype, ())):
            allowed = " or ".join((self.dtype, *others))
            raise BadInput(
                f"out-dtype {self.out_dtype!r}: the output of {self.op} in {self.dtype} must be {allowed}"
            )

    def _check_sizes(self) -> None:
        batched = self.spec.batched
        if batched != (self.batch is not None):
            raise BadInput(f"shape {self.shape}: {self.op} takes {'BxMxNxK' if batched else 'MxNxK'}")
        if not all(0 <= size <= MAX_SIZE for size in (*self.out.shape, self.k)):
            raise BadInput(f"shape {self.shape}: sizes run from 0 to the limit of {MAX_SIZE}")

    def _check_epilogue(self) -> None:
        bias, out = self.bias or (), self.out.shape
        pairs = zip(reversed(bias), reversed(out), strict=False)
        if len(bias) > len(out) or any(size not in (1, wanted) for size, wanted in pairs):
            raise BadInput(f"bias {_join(bias, 'x')} does not broadcast to the output, {_join(out, 'x')}")
        for name, value in (("alpha", self.alpha), ("beta", self.beta)):
            if not abs(value) < 2.0**127:
                raise BadInput(f"{name} {value} is not a finite f32 number")
            object.__setattr__(
                self, name, int(value) if value == int(value) and abs(value) < 2**31 else value
            )

    @classmethod
    def of(cls, op: str, shape: str, dtype: str, **rest: Any) -> Problem:
        """A problem whose sizes are written as MxNxK or BxMxNxK."""
        sizes = parse_integers("shape", shape, "x")
        if len(sizes) not in (3, 4):
            raise BadInput(f"shape {shape!r} is neither MxNxK nor BxMxNxK")
        *batch, m, n, k = sizes
        return cls(op, dtype, m, n, k, batch[0] if batch else None, **rest)

    @classmethod
    def parse(cls, text: str) -> Problem:
        """The inverse of `str`."""
        match = _ID.fullmatch(text)
        if match is None:
            raise BadInput(f"{text!r} is not a problem id such as bmm-f16-2x133x259x77")
        fields: dict[str, Any] = {key: value for key, value in match.groupdict().items() if value}
        for key, value in fields.items():
            if key.endswith("_strides"):
                fields[key] = parse_integers(key, value, ":")
            elif key.endswith("_offset"):
                fields[key] = int(value)
            elif key == "bias":
                fields[key] = parse_bias(value)
            elif key in ("alpha", "beta"):
                fields[key] = float(value)
        return cls.of(**fields)

    def __str__(self) -> str:
        parts = [self.op, self.dtype, self.shape]
        for name in self.spec.factors:
            strides, offset = self._placement(name)
            if strides or offset:
                parts.append(name + _join(strides or (), ":") + (f"+{offset}" if offset else ""))
        if self.bias is not None:
            placed = _join((self._bias_text, *(self.bias_strides or ())), ":")
            parts.append(f"bias{placed}" + f"+{self.bias_offset}" * bool(self.bias_offset))
        parts += [
            f"{name}{value}" for name, value in (("alpha", self.alpha), ("beta", self.beta)) if value != 1
        ]
        return "-".join(parts + [f"out{self.out_dtype}"] * bool(self.out_dtype))

    def __repr__(self) -> str:
        return f"Problem.parse({str(self)!r})"

    def arguments(self) -> list[str]:
        """The arguments of `gemmcheck check` that describe this problem."""
        options: dict[str, object] = {
            **{f"{name}-strides": _join(self._placement(name)[0] or (), ",") for name in self.spec.factors},
            **{f"{name}-offset": self._placement(name)[1] or "" for name in self.spec.factors},
            "bias": "" if self.bias is None else self._bias_text,
            "bias-strides": _join(self.bias_strides or (), ","),
            "bias-offset": self.bias_offset or "",
            "alpha": "" if self.alpha == 1 else self.alpha,
            "beta": "" if self.beta == 1 else self.beta,
            "out-dtype": self.out_dtype or "",
        }
        words = [self.op, "--shape", self.shape, "--dtype", self.dtype]
        for name, value in options.items():
            if value != "":
                # argparse would take a value such as -1e-05 for an option.
                words += [f"--{name}={value}"] if str(value).startswith("-") else [f"--{name}", str(value)]
        return words

    @property
    def shape(self) -> str:
        return _join((*self._batch, self.m, self.n, self.k), "x")

    @property
    def spec(self) -> Op:
        """The op's row in the table."""
        return OPS[self.op]

    @property
    def operands(self) -> dict[str, Layout]:
        """The inputs by name, such as "a", "b" and "bias"."""
        return {operand.name: self._layout(operand) for operand in self.spec.operands}

    @property
    def out(self) -> Layout:
        return Layout.contiguous((*self._batch, self.m, self.n))

    @property
    def tensors(self) -> dict[str, Layout]:
        """The operands, and "out"."""
        return {**self.operands, "out": self.out}

    def dtype_of(self, tensor: str) -> Dtype:
        return DTYPES[getattr(self, self.spec.tensors[tensor].dtype_field) or self.dtype]

    @property
    def tf32(self) -> bool:
        return DTYPES[self.dtype].tf32

    @property
    def terms(self) -> int:
        """How many products are summed for each element of the output."""
        return self.k * len(self.spec.products)

    @property
    def bytes(self) -> int:
        """The storage that the operands and the output take together."""
        return sum(
            self.dtype_of(name).size * (layout.offset + layout.extent)
            for name, layout in self.tensors.items()
        )

    @property
    def flops(self) -> int:
        return 2 * math.prod(self.out.shape) * self.terms

    def call_source(self, *more_keywords: str) -> str:
        """The torch call as Python source, in terms of the operands' names."""
        keywords = [f"alpha={self.alpha}", f"beta={self.beta}"] * self.spec.has_bias
        if self.out_dtype:
            keywords.append(f"out_dtype=torch.{self.dtype_of('out').torch_name}")
        return ", ".join([self.spec.call.removesuffix(")"), *keywords, *more_keywords]) + ")"

    def _placement(self, operand: str) -> tuple[tuple[int, ...] | None, int]:
        """Its strides and offset."""
        return getattr(self, f"{operand}_strides"), getattr(self, f"{operand}_offset")

    def _layout(self, operand: TensorSpec) -> Layout:
        if operand.broadcasts:
            shape = getattr(self, operand.name)
        else:
            shape = (*self._batch, *(getattr(self, axis) for axis in operand.axes))
        strides, offset = self._placement(operand.name)
        return Layout(shape, Layout.contiguous(shape).strides if strides is None else strides, offset)

    @property
    def _batch(self) -> tuple[int, ...]:
        return () if self.batch is None else (self.batch,)

    @property
    def _bias_text(self) -> str:
        return _join(self.bias or (), "x") or "scalar"


def parse_integers(name: str, text: str, separator: str) -> tuple[int, ...]:
    parts = [part.strip() for part in text.lower().split(separator)]
    if not all(re.fullmatch(r"[0-9]{1,20}", part) for part in parts):
        raise BadInput(f"{name} {text!r} must be whole numbers, 0 or more, joined by {separator!r}")
    return tuple(map(int, parts))


def parse_bias(text: str) -> tuple[int, ...]:
    return () if text.lower() in ("scalar", "()") else parse_integers("bias", text, "x")


def _check_layout(name: str, layout: Layout) -> None:
    strides = _join(layout.strides, ",")
    if len(layout.strides) != len(layout.shape):
        raise BadInput(
            f"{name}-strides {strides}: {name} has {len(layout.shape)} dimensions, each with a stride"
        )
    if not all(0 <= stride < 2**62 for stride in layout.strides):
        raise BadInput(f"{name}-strides {strides}: strides run from 0 to 2^62")
    if layout.offset < 0:
        raise BadInput(f"{name}-offset {layout.offset} is negative")


def _join(values: tuple[object, ...], separator: str) -> str:
    return separator.join(map(str, values))
