"""Reads a workload file in a stream, and hands each record to the reader of its format."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from gemmcheck.support.errors import BadInput
from gemmcheck.workloads import rocm_logs
from gemmcheck.workloads.autotune import HEADING, MAX_PREFIX, AutotuneBlocks
from gemmcheck.workloads.entries import LimitExceeded, Tally, Workload
from gemmcheck.workloads.table import Table
from gemmcheck.workloads.tunableop_rows import TunableOpRows

MAX_FILE_BYTES = 8 << 30
MAX_LINE_CHARACTERS = 1 << 20
MAX_RECORD_CHARACTERS = 1 << 14

_COLOUR = re.compile(r"\x1b\[[0-9;]*[a-zA-Z]")
# Each record has a marker that is cheap to look for, and begins with one of the words that go before it.
_MARKERS = {
    "TunableOp_": ("ScaledGemm", "Gemm", "GemmAndBias", "GemmStridedBatched"),
    "-bench": ("hipblaslt", "rocblas"),
    "function: matmul": ("",),
    "rocblas_function": ("",),
    HEADING: ("",),
}
_TABLE = ""  # a row of a table has no marker
_FORMATS = (
    "TunableOp rows, hipBLASLt or rocBLAS logs, Inductor's AUTOTUNE lines, or a table with columns m, n, k"
)


def read(path: Path) -> Workload:
    """The GEMMs in a file. It is bad input if there is none, or if the file is past a limit."""
    reader = _Reader()
    try:
        # A stray byte in a log's other output must not cost the GEMMs around it.
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(_lines(file), 1):
                reader.take(number, line)
        workload = reader.finish()
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except LimitExceeded as error:
        raise BadInput(f"{path}: {error}") from None
    if workload.entries:
        return workload
    if workload.skipped:
        number, reason = workload.skipped[0]
        raise BadInput(f"{path}: no GEMM could be read; line {number}: {reason}")
    raise BadInput(f"{path}: no GEMM found; expected UTF-8 text with {_FORMATS}")


def _lines(file: TextIO) -> Iterator[str]:
    too_large = LimitExceeded(f"larger than the limit of {MAX_FILE_BYTES >> 30} GiB")
    if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
        raise too_large
    number = total = 0
    while line := file.readline(MAX_LINE_CHARACTERS + 1):
        number, total = number + 1, total + len(line)
        if len(line) > MAX_LINE_CHARACTERS:
            raise LimitExceeded(
                f"line {number} is longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
            )
        if total > MAX_FILE_BYTES:  # a pipe has no size to ask for
            raise too_large
        yield _COLOUR.sub("", line) if "\x1b" in line else line


class _Reader:
    def __init__(self) -> None:
        self._tally = Tally()
        self._rows = TunableOpRows()
        self._blocks = AutotuneBlocks(self._tally)
        self._table = Table(self._tally)

    def take(self, number: int, line: str) -> None:
        starts = _record_starts(line)
        if starts:
            self._table.end()
        elif not self._blocks.describe(line) and self._table.may_hold(number):
            starts.append((0, _TABLE))
        # Processes that share a stream leave several records on one line, the earlier ones cut off.
        while starts:
            start, marker = starts.pop()
            end = min(starts[-1][0] if starts else len(line), start + MAX_RECORD_CHARACTERS)
            try:
                self._record(number, marker, line, start, line[start:end])
            except BadInput as error:
                self._tally.skip(number, str(error))

    def finish(self) -> Workload:
        self._blocks.finish()
        return self._tally.workload()

    def _record(self, number: int, marker: str, line: str, start: int, text: str) -> None:
        if marker == _TABLE:
            self._table.read(number, text)
        elif marker == "TunableOp_":
            self._rows.read(self._tally, number, text)
        elif marker == "-bench":
            rocm_logs.read_command(self._tally, number, text)
        elif marker == HEADING:
            self._blocks.begin(number, line[: min(start, MAX_PREFIX)], text)
        else:
            rocm_logs.read_item(self._tally, number, text)


def _record_starts(line: str) -> list[tuple[int, str]]:
    """Where each record begins and which marker it has, the last record first."""
    starts = []
    for marker in _MARKERS:
        if marker not in line:
            continue
        position = line.find(marker)
        while position >= 0:
            for word in _MARKERS[marker]:
                if line.endswith(word, 0, position):
                    # The YAML item after BLAS_PARAMS is part of a TunableOp row.
                    if word or "BLAS_PARAMS" not in line[max(position - 20, 0) : position]:
                        starts.append((position - len(word), marker))
                    break
            position = line.find(marker, position + 1)
    starts.sort(reverse=True)
    return starts
