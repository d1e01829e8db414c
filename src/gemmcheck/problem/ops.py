"""The table of ops. A row says what an op takes, how torch computes it, and what it must return.

The ids, the flags of `gemmcheck check`, the inputs of each trial, the reference and the compiled function
are all derived from the row. docs/design.md shows how to add one.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class TensorSpec:
    """One tensor of an op. The `Problem` has its layout in the fields NAME_strides and NAME_offset."""

    name: str
    axes: str  # the sizes of its rows and columns. A batched op has the batch in front of them
    dtype_field: str = "dtype"  # the field of the `Problem` that gives its dtype
    broadcasts: bool = False  # if so, the field NAME gives its shape


A, B = TensorSpec("a", "mk"), TensorSpec("b", "kn")
C, D = TensorSpec("c", "mk"), TensorSpec("d", "kn")
BIAS = TensorSpec("bias", "mn", broadcasts=True)
OUT = TensorSpec("out", "mn", dtype_field="out_dtype")


@dataclass(frozen=True)
class Op:
    """The reference is alpha * (the sum of the `products`) + beta * bias, rounded once."""

    name: str
    operands: tuple[TensorSpec, ...]
    call: str  # as Python source. The keywords alpha, beta, out_dtype and out are added where they apply
    products: tuple[tuple[str, str], ...] = (("a", "b"),)
    batched: bool = False
    dtypes: tuple[str, ...] = ("f16", "bf16", "f32", "tf32")
    out_dtypes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # other than the operands' own
    smallest_template_k: int = 2  # Inductor offers no Triton template for a shorter K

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


OPS = {
    op.name: op
    for op in (
        Op("mm", (A, B), "torch.mm(a, b)"),
        Op("addmm", (A, B, BIAS), "torch.addmm(bias, a, b)"),
        Op("bmm", (A, B), "torch.bmm(a, b)", batched=True, out_dtypes={"f16": ("f32",), "bf16": ("f32",)}),
        Op("baddbmm", (A, B, BIAS), "torch.baddbmm(bias, a, b)", batched=True),
        Op(
            "mm_plus_mm",
            (A, B, C, D),
            "torch.add(torch.mm(a, b), torch.mm(c, d))",
            products=(("a", "b"), ("c", "d")),
            smallest_template_k=17,  # a config needs BLOCK_K < K
        ),
    )
}
# Over all ops.
FACTORS = tuple(dict.fromkeys(name for op in OPS.values() for name in op.factors))
OPERANDS = (*FACTORS, BIAS.name)
