"""A CK instance as far as choosing it goes: its name, what it serves, and the order in which to try it."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from gemmcheck.core.candidate import Tile
from gemmcheck.problem import Problem

# What CK's instance lists are known to serve: the dtype, then whether A and B are row- or column-major.
MM_FORMS = ("f16-rr", "f16-rc", "bf16-rr", "bf16-rc", "bf16-cr", "bf16-cc")
SERVED = {"mm": MM_FORMS, "addmm": MM_FORMS, "bmm": ("bf16-rc",)}
SERVED_BY_TILE = {"mm": MM_FORMS[:4]}
WIDEST_VECTOR = 8
_SMALL_SHARE = 64  # elements of the three tiles for each thread


@dataclass(frozen=True)
class Instance:
    name: str
    batched: bool
    form: str
    tile: Tile
    threads: int
    padding: str  # the dimensions that need not be multiples of the tile
    pipeline: str
    vectors: tuple[int, int, int]  # the elements that one access to A, B and the output takes
    epilogue: str | None = None  # only CK-Tile has a choice of them

    @classmethod
    def of_tile(cls, op: Any) -> "Instance":
        """Describe one of Inductor's CK-Tile operations. Their vector widths are left to CK."""
        form = f"{op.datatype_a.replace('FP', 'F')}-{op.layout_a[0]}{op.layout_b[0]}".lower()
        padding = "".join(axis.upper() for axis in "mnk" if getattr(op, f"{axis}_is_padded") == "true")
        tile = Tile(op.tile_m, op.tile_n, op.tile_k)
        traits = f"{padding or 'No'}Padding-{op.pipeline}-{op.scheduler}-{op.epilogue}"
        rest = hashlib.sha256(repr(op).encode()).hexdigest()[:8]  # its name() leaves out the padding
        return cls(
            name=f"cktile-{form}-{tile.m}x{tile.n}x{tile.k}-{traits}-{rest}",
            batched=False,
            form=form,
            tile=tile,
            threads=64 * op.warp_m * op.warp_n * op.warp_k,
            padding=padding,
            pipeline=op.pipeline,
            vectors=(WIDEST_VECTOR,) * 3,
            epilogue=op.epilogue,
        )

    @classmethod
    def of(cls, op: Any) -> "Instance":
        """Describe one of `ck4inductor`'s operations."""
        form = f"{op.a_element_dtype}-{op.a_layout[0]}{op.b_layout[0]}".lower()
        tile = Tile(op.m_per_block, op.n_per_block, op.k_per_block)
        specialisation, pipeline = (
            value.rpartition(":")[2] for value in (op.gemm_specialization, op.block_gemm_pipeline_version)
        )
        out = op.c_shuffle_block_transfer_scalar_per_vector_n_per_block
        vectors = (
            op.a_block_transfer_src_scalar_per_vector,
            op.b_block_transfer_src_scalar_per_vector,
            out[0] if isinstance(out, tuple) else out,
        )
        rest = hashlib.sha256(op.name().encode()).hexdigest()[:8]  # of all forty parameters
        return cls(
            name=f"ck-{form}-{tile.m}x{tile.n}x{tile.k}-{specialisation}-{pipeline}-{rest}",
            batched="Batched" in type(op).__name__,
            form=form,
            tile=tile,
            threads=op.block_size,
            padding=specialisation.removesuffix("Padding").removesuffix("Default"),
            pipeline=pipeline,
            vectors=vectors,
        )


def in_order(offered: Iterable[tuple[Instance, int]]) -> list[tuple[Instance, int]]:
    """Instances with their splits of K; first those that serve the most shapes and build the fastest.

    Pipeline v1 takes any K while the others refuse a short one, and v2 has the most kernels to compile.
    Within a class, split-K comes first and the tiles take turns, so that the first few differ.
    """

    def cost(instance: Instance) -> tuple[float, int, str]:
        tile = instance.tile
        per_thread = (tile.m * tile.n + (tile.m + tile.n) * tile.k) / instance.threads
        # Narrow vectors fit more sizes, but in a large tile they take minutes longer to compile.
        width = math.prod(instance.vectors)
        return per_thread, width if per_thread <= _SMALL_SHARE else -width, instance.name

    turns: Counter[object] = Counter()
    ranks = {}
    for instance, splits in sorted(offered, key=lambda pair: cost(pair[0])):
        kind = {"v1": 0, "v2": 2}.get(instance.pipeline, 1), -len(instance.padding), splits == 1
        turns[kind, instance.tile] += 1
        ranks[instance, splits] = kind, turns[kind, instance.tile]
    return sorted(ranks, key=ranks.__getitem__)


def tiles_in_order(offered: Iterable[tuple[Instance, int]]) -> list[tuple[Instance, int]]:
    """CK-Tile's: first those that serve the most shapes, and that every version of CK can build."""

    def rank(pair: tuple[Instance, int]) -> tuple[object, ...]:
        instance, splits = pair
        return -len(instance.padding), instance.epilogue != "Default", splits, instance.tile.k, instance.name

    return sorted(offered, key=rank)


def expects_instances(problem: Problem, served: Mapping[str, tuple[str, ...]] = SERVED) -> bool:
    """Whether a sound CK package must offer instances for the problem."""
    orders = (problem.operands[name].strides[-2:] for name in "ab")
    form = (
        problem.dtype
        + "-"
        + "".join("r" if last == 1 else "c" if first == 1 else "?" for first, last in orders)
    )
    fits_vectors = all(size % WIDEST_VECTOR == 0 for size in (problem.m, problem.n, problem.k))
    is_served = form in served.get(problem.op, ()) and problem.out_dtype is None
    return is_served and fits_vectors and problem.flops > 0
