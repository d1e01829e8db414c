"""A built kernel with all that its launch needs, so that it outlives the Triton or CK that built it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dispatch:
    grid: list[int]  # in workgroups
    threads: int
    lds_bytes: int

    def __post_init__(self) -> None:
        if len(self.grid) != 3:
            raise ValueError("a grid has three sizes")


@dataclass(frozen=True)
class Binary:
    """`entry` takes the operands' addresses and then `sizes`.

    With a `dispatch`, the content is a code object or a cubin, as Triton builds. Without one it is a
    shared library whose host code launches the kernel, as CK builds.
    """

    content: bytes
    entry: str
    operands: list[str]
    sizes: list[int]
    dispatch: Dispatch | None = None
    workspace_bytes: int = 0
    splits: int = 1  # of K, for the oracle
