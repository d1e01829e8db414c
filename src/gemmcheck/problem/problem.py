"""One GEMM call: its operation, sizes, dtype, operand layouts and scalars."""

from __future__ import annotations

import functools
import itertools
import math
import re
from dataclasses import dataclass
from typing import Any

from gemmcheck.problem.dtypes import DTYPES, Dtype
from gemmcheck.problem.layout import Layout, joined
from gemmcheck.problem.ops import FACTORS, OPS, Op, TensorSpec
from gemmcheck.problem.rules import check_and_settle
from gemmcheck.support.errors import BadInput

__all__ = ["Layout", "Problem", "parse_bias", "parse_integers"]

_SCALE_SHAPES = {"tensor": (), "1": (1,), "1x1": (1, 1)}
_NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_ID = re.compile(
    r"(?P<op>\w+)-(?P<dtype>\w+)-(?P<shape>[\dx]+)"
    + "".join(rf"(?:-{name}(?P<{name}_strides>[\d:]+)?(?:\+(?P<{name}_offset>\d+))?)?" for name in FACTORS)
    + r"(?:-bias(?P<bias>[\dx]+|scalar)(?::(?P<bias_strides>[\d:]+))?(?:\+(?P<bias_offset>\d+))?)?"
    rf"(?:-alpha(?P<alpha>{_NUMBER}))?(?:-beta(?P<beta>{_NUMBER}))?"
    r"(?:-out(?P<out_dtype>\w+))?(?:-btype(?P<b_dtype>\w+))?(?:-biastype(?P<bias_dtype>\w+))?"
    r"(?:-scales(?P<scales>\w+))?(?:-(?P<fast_accum>fast))?(?:-(?P<group_axis>[nk])?groups(?P<groups>[\d:]+))?"
)


@dataclass(frozen=True, repr=False)
class Problem:
    """One call of an op from the table in `ops.py`, where A is (M, K) and B is (K, N).

    `batch` is None for an op without one. Strides, dtypes and `scales` of None mean the op's default. A
    default that is spelled out becomes None, so equal calls are equal values. An op that needs a bias
    defaults to one of N elements. `groups` add up to the size that `group_axis` names.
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
    b_dtype: str | None = None
    bias_dtype: str | None = None
    scales: str | None = None
    fast_accum: bool = False
    groups: tuple[int, ...] | None = None
    group_axis: str = "m"

    def __post_init__(self) -> None:
        check_and_settle(self)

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
            elif key == "groups":
                fields[key] = parse_integers(key, value, ":")
            elif key == "fast_accum":
                fields[key] = True
            elif key == "bias":
                fields[key] = parse_bias(value)
            elif key in ("alpha", "beta"):
                fields[key] = float(value)
        return cls.of(**fields)

    def __str__(self) -> str:
        parts = [self.op, self.dtype, self.shape]
        for name in self.spec.factors:
            strides, offset = self.placement(name)
            if strides or offset:
                parts.append(name + joined(strides or (), ":") + (f"+{offset}" if offset else ""))
        if self.bias is not None:
            placed = joined((self._bias_text, *(self.bias_strides or ())), ":")
            parts.append(f"bias{placed}" + f"+{self.bias_offset}" * bool(self.bias_offset))
        parts += [
            f"{name}{value}" for name, value in (("alpha", self.alpha), ("beta", self.beta)) if value != 1
        ]
        words = {
            "out": self.out_dtype,
            "btype": self.b_dtype,
            "biastype": self.bias_dtype,
            "scales": self.scales,
        }
        parts += [f"{name}{word}" for name, word in words.items() if word] + ["fast"] * self.fast_accum
        if self.groups:
            parts.append(f"{self.group_axis.strip('m')}groups{joined(self.groups, ':')}")
        return "-".join(parts)

    def __repr__(self) -> str:
        return f"Problem.parse({str(self)!r})"

    def arguments(self) -> list[str]:
        """The arguments of `gemmcheck check` that describe this problem."""
        options: dict[str, object] = {
            **{f"{name}-strides": joined(self.placement(name)[0] or (), ",") for name in self.spec.factors},
            **{f"{name}-offset": self.placement(name)[1] or "" for name in self.spec.factors},
            "bias": "" if self.bias is None else self._bias_text,
            "bias-strides": joined(self.bias_strides or (), ","),
            "bias-offset": self.bias_offset or "",
            "alpha": "" if self.alpha == 1 else self.alpha,
            "beta": "" if self.beta == 1 else self.beta,
            "out-dtype": self.out_dtype or "",
            "b-dtype": self.b_dtype or "",
            "bias-dtype": self.bias_dtype or "",
            "scales": self.scales or "",
            "groups": joined(self.groups or (), ","),
            "group-axis": self.group_axis.strip("m"),
        }
        words = [self.op, "--shape", self.shape, "--dtype", self.dtype, *["--fast-accum"] * self.fast_accum]
        for name, value in options.items():
            if value != "":
                # argparse would take a value such as -1e-05 for an option.
                words += [f"--{name}={value}"] if str(value).startswith("-") else [f"--{name}", str(value)]
        return words

    @property
    def shape(self) -> str:
        return joined((*self._batch, self.m, self.n, self.k), "x")

    @property
    def spec(self) -> Op:
        """The op's row in the table, with the optional operands that this problem has."""
        return _spec(self.op, self.bias is not None, self.batch is not None, self.groups is not None)

    @property
    def operands(self) -> dict[str, Layout]:
        """The inputs by name, such as "a", "b" and "bias"."""
        return {operand.name: self._layout(operand) for operand in self.spec.operands}

    @property
    def out(self) -> Layout:
        layers = (self.layers,) if self.groups and self.group_axis == "k" else self._batch
        return Layout.contiguous((*layers, self.m, self.n))

    @property
    def layers(self) -> int:
        """The number of separate products: those of a batch, or one for each group."""
        return len(self.groups) if self.groups else 1 if self.batch is None else self.batch

    def spans(self, axis: str) -> list[range]:
        """Along m, n or k: the part that each group takes, or else the whole."""
        sizes = self.groups if self.groups and axis == self.group_axis else (getattr(self, axis),)
        return list(itertools.starmap(range, itertools.pairwise([0, *itertools.accumulate(sizes)])))

    def segments(self) -> list[tuple[range, ...]]:
        """The layers, rows, columns and k of each group, or of the whole problem."""
        spans = [self.spans(axis) for axis in "mnk"]
        if not self.groups:
            return [(range(self.layers), *(whole for [whole] in spans))]
        return [(range(at, at + 1), *(each[at % len(each)] for each in spans)) for at in range(self.layers)]

    def in_layers(self, tensor: str) -> Layout:
        """The tensor with three axes, the first for the layer. Where it is broadcast, its size is 1."""
        layout, axis = self.tensors[tensor], {"scale_a": "m", "scale_b": "n"}.get(tensor)
        if axis and self.spec.is_grouped:
            size = getattr(self, axis)
            shape = (layout.extent // max(size, 1), *((size, 1) if axis == "m" else (1, size)))
            layout = Layout.contiguous(shape)
        shape = (1, 1, 1, *layout.shape)[-3:]
        strides = (
            stride * (size > 1) for size, stride in zip(shape, (0, 0, 0, *layout.strides)[-3:], strict=True)
        )
        return Layout(shape, tuple(strides), layout.offset)

    @property
    def tensors(self) -> dict[str, Layout]:
        """The operands, and "out"."""
        return {**self.operands, "out": self.out}

    def dtype_of(self, tensor: str) -> Dtype:
        match self.spec.tensors[tensor].role:
            case "out":
                return DTYPES[self.out_dtype or self.spec.default_out or self.dtype]
            case "bias":
                return DTYPES[self.bias_dtype or self.default_bias_dtype]
            case "scale" | "offsets" as role:
                return DTYPES["f32" if role == "scale" else "i32"]
        return DTYPES[self.b_dtype if tensor == "b" and self.b_dtype else self.dtype]

    @property
    def is_special(self) -> bool:
        """Whether it has scales, groups, or operands of several dtypes or of 8 bits."""
        return not self.spec.is_plain or self.converts_b or self.adds_bias_apart

    @property
    def converts_b(self) -> bool:
        """Whether B is converted to A's dtype on its way into the GEMM."""
        return self.spec.is_plain and self.b_dtype is not None

    @property
    def adds_bias_apart(self) -> bool:
        """Whether the bias has a dtype that the op does not take, and so is added after it."""
        return self.spec.is_plain and self.bias_dtype is not None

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
        return 2 * math.prod((*self._batch, self.m, self.n)) * self.terms

    def call_source(self, *more_keywords: str) -> str:
        """The torch call as Python source, in terms of the operands' names."""
        op, out = self.spec, f"torch.{self.dtype_of('out').torch_name}"
        keywords = [f"alpha={self.alpha}", f"beta={self.beta}"] * op.has_scalars
        keywords += ["bias=bias"] * (op.may_have_bias and op.has_bias) + ["offs=offs"] * bool(self.groups)
        keywords += [f"out_dtype={out}"] * bool(self.out_dtype or op.scales)
        keywords += ["use_fast_accum=True"] * self.fast_accum
        start = op.call.removesuffix(")").replace("RECIPE", str(int(self.scales == "row")))
        call = ", ".join([start.removesuffix(", bias=None" * op.has_bias), *keywords, *more_keywords]) + ")"
        if self.adds_bias_apart:
            call = f"(a @ b + bias).to({out})"
        return re.sub(r"\bb\b", "b.to(a.dtype)", call) if self.converts_b else call

    def placement(self, operand: str) -> tuple[tuple[int, ...] | None, int]:
        """Its strides and offset."""
        return getattr(self, f"{operand}_strides"), getattr(self, f"{operand}_offset")

    def _layout(self, operand: TensorSpec) -> Layout:
        if not operand.is_placed:
            return Layout.contiguous(
                (self.layers,) if operand.role == "offsets" else self._scale_shape(operand.name)
            )
        if operand.role == "bias":
            shape = self.bias or ()
        else:  # the factor that the groups do not divide has a matrix for each of them
            layers = (self.layers,) if self.groups and self.group_axis not in operand.axes else self._batch
            shape = (*layers, *(getattr(self, axis) for axis in operand.axes))
        strides, offset = self.placement(operand.name)
        return Layout(shape, operand.default_strides(shape) if strides is None else strides, offset)

    def _scale_shape(self, name: str) -> tuple[int, ...]:
        axis = "m" if name == "scale_a" else "n"
        size, kind = getattr(self, axis), self.scales or self.spec.scales[0]
        if not self.spec.is_grouped:
            return _SCALE_SHAPES.get(kind, (size, 1) if axis == "m" else (1, size))
        if self.groups and self.group_axis in (axis, "k"):
            return (size * (self.layers if self.group_axis == "k" else 1),)
        return self.layers, size

    @property
    def default_bias_dtype(self) -> str:
        return self.dtype if self.spec.is_plain else "f16" if self.out_dtype == "f16" else "bf16"

    @property
    def _batch(self) -> tuple[int, ...]:
        return () if self.batch is None else (self.batch,)

    @property
    def _bias_text(self) -> str:
        return joined(self.bias or (), "x") or "scalar"


@functools.cache
def _spec(op: str, bias: bool, batch: bool, groups: bool) -> Op:
    return OPS[op].having(bias=bias, batch=batch, groups=groups)


def parse_integers(name: str, text: str, separator: str) -> tuple[int, ...]:
    parts = [part.strip() for part in text.lower().split(separator)]
    if not all(re.fullmatch(r"[0-9]{1,20}", part) for part in parts):
        raise BadInput(f"{name} {text!r} must be whole numbers, 0 or more, joined by {separator!r}")
    return tuple(map(int, parts))


def parse_bias(text: str) -> tuple[int, ...]:
    return () if text.lower() in ("scalar", "()") else parse_integers("bias", text, "x")
