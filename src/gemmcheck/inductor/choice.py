"""Autotuning choices as plain values. Candidates carry them to the caller, so this loads without torch."""

from dataclasses import dataclass, field

from gemmcheck.ck.build import BuildSpec
from gemmcheck.ck.instances import Instance


@dataclass(frozen=True)
class CkChoice:
    instance: Instance
    splits: int
    spec: BuildSpec
    operands: tuple[str, ...]  # the graph's buffers, in the order in which the entry point takes them
    sizes: tuple[int, ...]


@dataclass(frozen=True)
class Choice:
    """One that Inductor offers while it compiles a whole function."""

    name: str
    op: str  # as it reaches autotuning, after the graph passes
    marks: tuple[str, ...] = ()  # what the source of its kernel must contain; a subgraph has no such kernel
    template: str | None = None
    config: dict[str, int] = field(default_factory=dict)
    stands_alone: bool = False  # one launch on the operands as they are
    ck: CkChoice | None = None
    facts: dict[str, bool | str] = field(default_factory=dict)  # for known-issue entries
