"""TunableOp's files, split exactly as written. The workload readers are the forgiving ones."""

from __future__ import annotations

from dataclasses import dataclass

MARKER = ",BLAS_PARAMS: "


@dataclass(frozen=True)
class LogRow:
    key: str  # the op signature and the parameters, with their comma
    tuning: tuple[str, ...]  # solution and time; empty in an untuned file
    payload: str | None  # the text after the marker; None without a marker

    @classmethod
    def parse(cls, line: str) -> LogRow:
        head, marker, payload = line.partition(MARKER)
        cells = head.split(",")
        return cls(",".join(cells[:2]), tuple(cells[2:]), payload if marker else None)


@dataclass(frozen=True)
class Log:
    """A results file or an untuned file."""

    validators: list[tuple[str, str]]
    rows: list[LogRow]

    @classmethod
    def parse(cls, text: str) -> Log:
        validators, rows = [], []
        for line in text.splitlines():
            if line.startswith("Validator,"):
                name, _, value = line.removeprefix("Validator,").partition(",")
                validators.append((name, value))
            else:
                rows.append(LogRow.parse(line))
        return cls(validators, rows)

    @property
    def keys(self) -> set[str]:
        return {row.key for row in self.rows}

    @property
    def payloads(self) -> dict[str, str | None]:
        return {row.key: row.payload for row in self.rows}

    @property
    def solutions(self) -> dict[str, str]:
        return {row.key: row.tuning[0] for row in self.rows if row.tuning}
