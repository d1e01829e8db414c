"""One GEMM call: its operation, sizes, dtype, operand layouts and scalars."""

from __future__ import annotations

import functools
import itertools
import math
import re
from dataclasses import dataclass
from typing import Any

from gemmcheck.problem.dtypes import DTYPES, Dtype
from gemmcheck.problem.layout import Layout
from gemmcheck.problem.ops import FACTORS, OPS, Op, TensorSpec
from gemmcheck.support.errors import BadInput

__all__ = ["Layout", "Problem", "parse_bias", "parse_integers"]

MAX_SIZE = 2**31 - 1
MAX_BYTES = 288 * 2**30  # the memory of the largest MI GPU
MAX_GROUPS = 1023  # torch's own limit

_BIAS_DTYPES = ("f16", "bf16", "f32")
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
        if self.op not in OPS:
            raise BadInput(f"op {self.op!r} is not one of {', '.join(OPS)}")
        self._check_dtypes()
        self._check_sizes()
        self._check_groups()
        self._check_scales()
        if (not self.spec.has_scalars and (self.alpha, self.beta) != (1, 1)) or (
            not self.spec.has_bias
            and (self.bias is not None or any(self._placement("bias")) or self.bias_dtype)
        ):
            able = " and ".join(name for name, op in OPS.items() if op.has_scalars)
            what = (
                "alpha or beta, and a bias only with --bias"
                if self.spec.may_have_bias
                else "bias, alpha or beta"
            )
            raise BadInput(f"{self.op} takes no {what}; {able} do")
        if self.spec.has_bias:
            self._settle("bias", (self.n,) if self.bias is None else self.bias)
            self._check_epilogue()
        for name in FACTORS:
            if name not in self.spec.factors and self._placement(name) != (None, 0):
                raise BadInput(
                    f"{self.op} has no operand {name}, so it takes no {name}-strides or {name}-offset"
                )
        for operand in (each for each in self.spec.operands if each.is_placed):
            layout = self._layout(operand)
            _check_layout(operand.name, layout)
            if layout.strides == _default_strides(operand, layout.shape):
                self._settle(f"{operand.name}_strides", None)
        self._check_factor_layouts()
        if self.bytes > MAX_BYTES:
            raise BadInput(
                f"shape {self.shape} with these strides and offsets needs {self.bytes >> 30} GiB; "
                f"the limit is {MAX_BYTES >> 30} GiB, the memory of the largest MI GPU"
            )

    def _settle(self, field: str, value: object) -> None:
        object.__setattr__(self, field, value)

    def _check_dtypes(self) -> None:
        op = self.spec
        if self.dtype not in op.dtypes:
            raise BadInput(f"dtype {self.dtype!r} is not one of {', '.join(op.dtypes)}")
        out = op.default_out or self.dtype
        self._check_dtype("out", "the output", out, op.out_dtypes.get(self.dtype, ()))
        family = self.dtype.endswith("fnuz")
        self._check_dtype(
            "b", "B", self.dtype, tuple(each for each in op.b_dtypes if each.endswith("fnuz") == family)
        )
        self._check_dtype("bias", "the bias", self._default_bias_dtype, _BIAS_DTYPES[: 2 if op.scales else 3])

    def _check_dtype(self, tensor: str, words: str, default: str, others: tuple[str, ...]) -> None:
        given = getattr(self, f"{tensor}_dtype")
        if given in DTYPES and DTYPES[given].torch_name == DTYPES[default].torch_name:
            self._settle(f"{tensor}_dtype", None)
        elif given is not None and given not in others:
            allowed = " or ".join(dict.fromkeys((default, *others)))
            raise BadInput(
                f"{tensor}-dtype {given!r}: {words} of {self.op} in {self.dtype} must be {allowed}"
            )

    def _check_sizes(self) -> None:
        batched = self.spec.batched
        if batched != (self.batch is not None):
            raise BadInput(f"shape {self.shape}: {self.op} takes {'BxMxNxK' if batched else 'MxNxK'}")
        if not all(0 <= size <= MAX_SIZE for size in (*self._batch, self.m, self.n, self.k)):
            raise BadInput(f"shape {self.shape}: sizes run from 0 to the limit of {MAX_SIZE}")
        if self.op == "scaled_mm" and (self.k % 16 or self.n % 16):
            raise BadInput(f"shape {self.shape}: torch's {self.op} needs N and K to be multiples of 16")

    def _check_groups(self) -> None:
        if not self.spec.is_grouped:
            if self.groups is not None or self.group_axis != "m":
                able = " and ".join(name for name, op in OPS.items() if op.is_grouped)
                raise BadInput(f"{self.op} takes no groups; {able} do")
        elif (self.groups is None) == (self.batch is None) or (
            self.groups is None and self.group_axis != "m"
        ):
            raise BadInput(f"{self.op} takes either groups with a shape MxNxK, or a shape BxMxNxK without")
        elif self.groups is not None:
            self._settle("groups", tuple(self.groups))
            if self.group_axis not in ("m", "n", "k"):
                raise BadInput(f"group-axis {self.group_axis!r} is not one of m, n, k")
            if not 0 < len(self.groups) <= MAX_GROUPS:
                raise BadInput(f"there are {len(self.groups)} groups; torch takes 1 to {MAX_GROUPS}")
            if min(self.groups) < 0 or sum(self.groups) != getattr(self, self.group_axis):
                size, axis = getattr(self, self.group_axis), self.group_axis.upper()
                raise BadInput(
                    f"groups {_join(self.groups, ',')} must be sizes that add up to {axis} = {size}"
                )

    def _check_scales(self) -> None:
        shapes = self.spec.scales
        if not shapes and (self.scales or self.fast_accum):
            able = " and ".join(name for name, op in OPS.items() if op.scales)
            raise BadInput(f"{self.op} takes no scales or fast-accum; {able} do")
        if self.scales is not None and self.scales not in shapes:
            raise BadInput(f"scales {self.scales!r}: those of {self.op} are {' or '.join(shapes)}")
        self._settle("scales", None if self.scales in shapes[:1] else self.scales)

    def _check_factor_layouts(self) -> None:
        for name in self.spec.factors if self.spec.scales or self.spec.is_grouped else ():
            layout, step = self._layout(self.spec.tensors[name]), 16 // self.dtype_of(name).size
            along_k = layout if name == "a" else layout.transposed
            ways = [along_k] if self.spec.scales else [along_k, along_k.transposed]
            pitches = [
                way.strides[-2] for way in ways if way.strides[-1] == 1 and way.strides[-2] >= way.shape[-1]
            ]
            if layout.extent and not any(pitch % step == 0 or not self.spec.is_grouped for pitch in pitches):
                lines = ("rows" if name == "a" else "columns") if self.spec.scales else "rows or columns"
                apart = f", a multiple of {step} elements apart" * self.spec.is_grouped
                raise BadInput(
                    f"{name} has the strides {_join(layout.strides, ',')}; "
                    f"torch's {self.op} needs its {lines} to be contiguous{apart}"
                )

    def _check_epilogue(self) -> None:
        bias, out = self.bias or (), self.out.shape
        pairs = zip(reversed(bias), reversed(out), strict=False)
        if len(bias) > len(out) or any(size not in (1, wanted) for size, wanted in pairs):
            raise BadInput(f"bias {_join(bias, 'x')} does not broadcast to the output, {_join(out, 'x')}")
        if self.spec.scales and (bias != (self.n,) or self.bias_strides not in (None, (1,))):
            raise BadInput(f"the bias of {self.op} must be {self.n} contiguous elements, one for each column")
        if self.adds_bias_apart and (self.alpha, self.beta) != (1, 1):
            raise BadInput("a bias of another dtype is added as in a @ b + bias, which has no alpha or beta")
        for name, value in (("alpha", self.alpha), ("beta", self.beta)):
            if not abs(value) < 2.0**127:
                raise BadInput(f"{name} {value} is not a finite f32 number")
            self._settle(name, int(value) if value == int(value) and abs(value) < 2**31 else value)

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
            strides, offset = self._placement(name)
            if strides or offset:
                parts.append(name + _join(strides or (), ":") + (f"+{offset}" if offset else ""))
        if self.bias is not None:
            placed = _join((self._bias_text, *(self.bias_strides or ())), ":")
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
            parts.append(f"{self.group_axis.strip('m')}groups{_join(self.groups, ':')}")
        return "-".join(parts)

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
            "b-dtype": self.b_dtype or "",
            "bias-dtype": self.bias_dtype or "",
            "scales": self.scales or "",
            "groups": _join(self.groups or (), ","),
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
        return _join((*self._batch, self.m, self.n, self.k), "x")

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
                return DTYPES[self.bias_dtype or self._default_bias_dtype]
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
        call = ", ".join([op.call.removesuffix(")"), *keywords, *more_keywords]) + ")"
        if self.adds_bias_apart:
            call = f"(a @ b + bias).to({out})"
        return re.sub(r"\bb\b", "b.to(a.dtype)", call) if self.converts_b else call

    def _placement(self, operand: str) -> tuple[tuple[int, ...] | None, int]:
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
        strides, offset = self._placement(operand.name)
        return Layout(shape, _default_strides(operand, shape) if strides is None else strides, offset)

    def _scale_shape(self, name: str) -> tuple[int, ...]:
        axis = "m" if name == "scale_a" else "n"
        size, kind = getattr(self, axis), self.scales or self.spec.scales[0]
        if not self.spec.is_grouped:
            return _SCALE_SHAPES.get(kind, (size, 1) if axis == "m" else (1, size))
        if self.groups and self.group_axis in (axis, "k"):
            return (size * (self.layers if self.group_axis == "k" else 1),)
        return self.layers, size

    @property
    def _default_bias_dtype(self) -> str:
        return self.dtype if self.spec.is_plain else "f16" if self.out_dtype == "f16" else "bf16"

    @property
    def _batch(self) -> tuple[int, ...]:
        return () if self.batch is None else (self.batch,)

    @property
    def _bias_text(self) -> str:
        return _join(self.bias or (), "x") or "scalar"


@functools.cache
def _spec(op: str, bias: bool, batch: bool, groups: bool) -> Op:
    return OPS[op].having(bias=bias, batch=batch, groups=groups)


def _default_strides(operand: TensorSpec, shape: tuple[int, ...]) -> tuple[int, ...]:
    if operand.by_column:
        return Layout.contiguous((*shape[:-2], shape[-1], shape[-2])).transposed.strides
    return Layout.contiguous(shape).strides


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
