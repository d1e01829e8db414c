"""What a workload file holds, and the tally that merges its repeats."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from gemmcheck.problem import PLAIN_OPS, Problem
from gemmcheck.problem.dtypes import FLOATS, FP8
from gemmcheck.support.errors import BadInput

MAX_PROBLEMS = 100_000
MAX_SKIPPED = 100_000
_REMEMBERED_BYTES = 64 << 20
_OURS = {"int8": "i8", "int32": "i32"}
_UNCHECKABLE = {"fp8": f"fp8 cannot be checked until its type is named: one of {', '.join(FP8)}"}


@dataclass(frozen=True, slots=True)
class Entry:
    """One distinct GEMM in torch's terms. It has a `problem`, or else the `reason` why it has none."""

    op: str
    dtype: str
    batch: int | None
    m: int
    n: int
    k: int
    problem: Problem | None
    reason: str | None
    calls: int = 1
    line: int = 0  # where it first appears
    file: str | None = None  # if there are several

    @classmethod
    def of(cls, op: str, dtype: str, sizes: list[int], reason: str | None = None, **rest: Any) -> Entry:
        """`sizes` is [M, N, K] or [B, M, N, K]; `rest` holds the other fields of its `Problem`."""
        *batches, m, n, k = sizes
        batch = batches[0] if batches else None
        if dtype not in (*FLOATS, *FP8, "int8"):
            reason = _UNCHECKABLE.get(
                dtype, f"{dtype} cannot be checked; {', '.join(FLOATS)}, fp8 and int8 can"
            )
        try:
            problem = None if reason else Problem(op, _OURS.get(dtype, dtype), m, n, k, batch, **rest)
        except BadInput as refusal:
            if op in PLAIN_OPS and dtype in FLOATS:
                raise
            problem, reason = None, str(refusal)  # libraries take more than torch's calls of these do
        return cls(op, dtype, batch, m, n, k, problem, reason)

    @classmethod
    def typed(
        cls,
        op: str,
        dtypes: tuple[str, str, str | None],
        sizes: list[int],
        reason: str | None = None,
        **rest: Any,
    ) -> Entry:
        """For a GEMM whose A, B and result each have a dtype of their own. The result's may be unknown.

        An mm of 8-bit operands stands for the op that torch has for those.
        """
        a, b, out = dtypes
        if op in ("mm", "addmm", "grouped_mm") and a in FP8 and b in FP8:
            op = "scaled_grouped_mm" if op == "grouped_mm" else "scaled_mm"
        elif op == "mm" and a == b == "int8":
            op = "int_mm"
        if unknown := [each for each in (b, a) if each not in (*FLOATS, *FP8, "int8")]:
            return cls.of(op, unknown[0], sizes, reason)
        if op not in PLAIN_OPS:
            rest |= {"b_dtype": _OURS.get(b, b), "out_dtype": out and _OURS.get(out, out)}
        elif a not in FLOATS:
            reason = reason or f"torch has no {op} of {a} operands"
        elif b not in (a, "int8"):
            reason = reason or f"mixed dtypes cannot be checked: {a} times {b}"
        elif out in PLAIN_OPS[op].out_dtypes.get(a, ()):
            rest["out_dtype"] = out
        elif out not in (None, a) and {a, out} != {"tf32", "f32"}:
            reason = reason or f"Inductor leaves {op} of {a} operands with a result in {out} to ATen"
        if op in PLAIN_OPS and b == "int8":
            rest["b_dtype"] = "i8"
        return cls.of(op, a, sizes, reason, **rest)

    def __str__(self) -> str:
        sizes = (size for size in (self.batch, self.m, self.n, self.k) if size is not None)
        return str(self.problem or f"{self.op}-{self.dtype}-{'x'.join(map(str, sizes))}")


class Skipped(NamedTuple):
    """A line that is about a GEMM and could not be read."""

    line: int
    reason: str


@dataclass(frozen=True)
class Workload:
    entries: tuple[Entry, ...]
    skipped: tuple[Skipped, ...]
    notes: tuple[str, ...]  # what had to be assumed or left out

    @property
    def calls(self) -> dict[Problem, int]:
        """The problems that can be checked, in the file's order, and how often each was called."""
        return {entry.problem: entry.calls for entry in self.entries if entry.problem}

    def remarks(self, most_lines: int | None = None) -> list[str]:
        """What a reader of the results should know: lines that were skipped, notes, and the counts."""
        checkable = sum(entry.problem is not None for entry in self.entries)
        return [
            *(f"skipped line {line}: {reason}" for line, reason in self.skipped[:most_lines]),
            *(f"note: {note}" for note in self.notes),
            f"problems: {len(self.entries)}, checkable: {checkable}, lines skipped: {len(self.skipped)}",
        ]


def merged(workloads: Mapping[str, Workload]) -> Workload:
    """Of several files, by their names. Equal GEMMs become one, with the sum of their calls."""
    entries: dict[Entry, Entry] = {}
    for name, workload in workloads.items():
        for entry in workload.entries:
            key = replace(entry, calls=1, line=0)
            first = entries.get(key, replace(entry, calls=0, file=name))
            entries[key] = replace(first, calls=first.calls + entry.calls)
        if len(entries) > MAX_PROBLEMS:
            raise BadInput(
                f"{name}: with it there are more than the limit of {MAX_PROBLEMS:,} distinct problems"
            )
    return Workload(
        tuple(entries.values()),
        tuple(
            Skipped(line, f"in {name}, {why}")
            for name, each in workloads.items()
            for line, why in each.skipped
        ),
        tuple(f"{name}: {note}" for name, each in workloads.items() for note in each.notes),
    )


Reading = tuple[Entry, list[str]]  # a record's GEMM, and notes on how it was read


class LimitExceeded(Exception):
    """Ends the whole file, whereas BadInput costs one line."""


class Tally:
    def __init__(self) -> None:
        self._counts: dict[Entry, list[int]] = {}  # first line and calls
        self._outcomes: dict[str, list[int] | str] = {}
        self._remembered = 0
        self._skipped: list[Skipped] = []
        self._notes: dict[str, int] = {}

    def add(self, line: int, record: str, parse: Callable[[], Reading], calls: int = 1) -> None:
        """Count a record. Logs repeat themselves, so `parse` runs only for one that is new."""
        outcome = self._outcomes.get(record)
        if outcome is None:
            self._remembered += len(record) + 200
            if self._remembered > _REMEMBERED_BYTES:
                self._outcomes, self._remembered = {}, 0
            outcome = self._outcomes[record] = self._first_sight(line, parse)
        if isinstance(outcome, str):
            self.skip(line, outcome)
        else:
            outcome[1] += calls

    def skip(self, line: int, reason: str) -> None:
        if len(self._skipped) == MAX_SKIPPED:
            raise LimitExceeded(
                f"more than the limit of {MAX_SKIPPED:,} unreadable lines; the last: {reason}"
            )
        self._skipped.append(Skipped(line, reason))

    def note(self, line: int, note: str) -> None:
        self._notes.setdefault(note, line)

    def workload(self) -> Workload:
        entries = (replace(entry, line=line, calls=calls) for entry, (line, calls) in self._counts.items())
        return Workload(
            tuple(sorted(entries, key=lambda entry: entry.line)),
            tuple(sorted(self._skipped)),
            tuple(f"{note} (first on line {line})" for note, line in self._notes.items()),
        )

    def _first_sight(self, line: int, parse: Callable[[], Reading]) -> list[int] | str:
        try:
            entry, notes = parse()
        except BadInput as error:
            return str(error)
        for note in notes:
            self._notes.setdefault(note, line)
        counts = self._counts.setdefault(entry, [line, 0])
        if len(self._counts) > MAX_PROBLEMS:
            raise LimitExceeded(f"more than the limit of {MAX_PROBLEMS:,} distinct problems")
        return counts
