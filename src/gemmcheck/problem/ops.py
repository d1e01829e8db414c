"""The table of ops. A row says what an op takes, how torch computes it, and what it must return.

The ids, the flags of `gemmcheck check`, the inputs of each trial, the reference and the compiled function
are all derived from the row. docs/design.md shows how to add one.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from gemmcheck.problem.dtypes import FLOATS, FP8
from gemmcheck.problem.layout import Layout


@dataclass(frozen=True)
class TensorSpec:
    """One tensor of an op."""

    name: str
    axes: str  # the sizes of its rows and columns. A batched op has the batch in front of them
    # A "factor" or the "bias" has its layout in the `Problem`'s fields NAME_strides and NAME_offset.
    role: str = "factor"  # or "bias", "scale", "offsets" or "out"
    by_column: bool = False  # its layout by default

    @property
    def is_placed(self) -> bool:
        return self.role in ("factor", "bias")

    def default_strides(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if self.by_column:
            return Layout.contiguous((*shape[:-2], shape[-1], shape[-2])).transposed.strides
        return Layout.contiguous(shape).strides


A, B = TensorSpec("a", "mk"), TensorSpec("b", "kn")
C, D = TensorSpec("c", "mk"), TensorSpec("d", "kn")
BIAS, OUT = TensorSpec("bias", "mn", "bias"), TensorSpec("out", "mn", "out")
SCALED = (
    A,
    replace(B, by_column=True),
    TensorSpec("scale_a", "mn", "scale"),
    TensorSpec("scale_b", "mn", "scale"),
)
OFFSETS = TensorSpec("offs", "", "offsets")  # where each group ends


@dataclass(frozen=True)
class Op:
    """The reference is alpha * scale_a * scale_b * (the `products`' sum) + beta * bias, rounded once."""

    name: str
    operands: tuple[TensorSpec, ...]
    call: str  # as Python source. Keywords such as alpha, offs and out_dtype are added where they apply
    products: tuple[tuple[str, str], ...] = (("a", "b"),)
    batched: bool = False
    dtypes: tuple[str, ...] = FLOATS
    out_dtypes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # other than the default
    default_out: str | None = None  # if it is not the operands' dtype
    b_dtypes: tuple[str, ...] = ()  # where B's may differ from A's
    smallest_template_k: int = 2  # Inductor offers no Triton template for a shorter K
    has_scalars: bool = False  # alpha and beta
    may_have_bias: bool = False
    scales: tuple[str, ...] = ()  # their possible shapes, the default first
    # Its problems have either groups or a batch, and their operands' strides are multiples of 16 bytes.
    is_grouped: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether it takes float matrices in any size and layout, and nothing else."""
        return self.dtypes == FLOATS

    def having(self, *, bias: bool, batch: bool, groups: bool) -> "Op":
        """With the operands that one problem gives it."""
        optional = (BIAS,) * (bias and self.may_have_bias) + (OFFSETS,) * (groups and self.is_grouped)
        return replace(
            self, operands=self.operands + optional, batched=self.batched or (batch and self.is_grouped)
        )

    @functools.cached_property
    def tensors(self) -> dict[str, TensorSpec]:
        return {tensor.name: tensor for tensor in (*self.operands, OUT)}

    @functools.cached_property
    def factors(self) -> tuple[str, ...]:
        """The names of the operands that are multiplied."""
        return tuple(name for product in self.products for name in product)

    @functools.cached_property
    def has_bias(self) -> bool:
        return BIAS in self.operands


_WEIGHTS = ("i8",)  # a prologue converts them to A's dtype
_SCALED_MM = Op(
    "scaled_mm",
    SCALED,
    "torch._scaled_mm(a, b, scale_a, scale_b)",
    dtypes=FP8,
    out_dtypes=dict.fromkeys(FP8, ("f16", "f32", *FP8)),
    default_out="bf16",
    b_dtypes=FP8,
    may_have_bias=True,
    scales=("tensor", "row", "1", "1x1"),
)
OPS = {
    op.name: op
    for op in (
        Op("mm", (A, B), "torch.mm(a, b)", b_dtypes=_WEIGHTS),
        Op("addmm", (A, B, BIAS), "torch.addmm(bias, a, b)", b_dtypes=_WEIGHTS, has_scalars=True),
        Op(
            "bmm",
            (A, B),
            "torch.bmm(a, b)",
            batched=True,
            out_dtypes={"f16": ("f32",), "bf16": ("f32",)},
            b_dtypes=_WEIGHTS,
        ),
        Op(
            "baddbmm",
            (A, B, BIAS),
            "torch.baddbmm(bias, a, b)",
            batched=True,
            b_dtypes=_WEIGHTS,
            has_scalars=True,
        ),
        Op(
            "mm_plus_mm",
            (A, B, C, D),
            "torch.add(torch.mm(a, b), torch.mm(c, d))",
            products=(("a", "b"), ("c", "d")),
            smallest_template_k=17,  # a config needs BLOCK_K < K
        ),
        _SCALED_MM,
        # What torch.nn.functional.scaled_mm calls. Inductor has a lowering of its own for it.
        replace(
            _SCALED_MM,
            name="scaled_mm_v2",
            call="torch._scaled_mm_v2(a, b, [scale_a], [RECIPE], [0], [scale_b], [RECIPE], [0], bias=None)",
        ),
        Op("int_mm", (A, B), "torch._int_mm(a, b)", dtypes=("i8",), default_out="i32"),
        Op("grouped_mm", (A, B), "torch._grouped_mm(a, b)", dtypes=("bf16", "f16", "f32"), is_grouped=True),
        Op(
            "scaled_grouped_mm",
            SCALED,
            "torch._scaled_grouped_mm(a, b, scale_a, scale_b)",
            dtypes=("e4m3fnuz", "e4m3fn"),
            default_out="bf16",
            scales=("row",),
            is_grouped=True,
        ),
    )
}
PLAIN_OPS = {name: op for name, op in OPS.items() if op.is_plain}
# Over all ops.
FACTORS = tuple(dict.fromkeys(name for op in OPS.values() for name in op.factors))
OPERANDS = (*FACTORS, BIAS.name)
