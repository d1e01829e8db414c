"""What the oracle needs to know about a kernel."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Arithmetic:
    """The liberties that a kernel may take beyond f32 accumulation and one rounding of the result."""

    splits: int = 1  # partial results that are each rounded to the output format as they are added up
    rounds_product: bool = False  # A @ B is rounded to the output format before alpha and the bias
    product_error: float = 0.0  # relative, in each product, where one format imitates another


@dataclass(frozen=True)
class Tile:
    """The block of the output that one workgroup computes, and the step that it takes along K."""

    m: int
    n: int
    k: int
