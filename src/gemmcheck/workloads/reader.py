"""Reads a workload file in a stream, and hands each record to the reader of its format."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from gemmcheck.errors import BadInput
from gemmcheck.workloads import rocm_logs
from gemmcheck.workloads.autotune import HEADING, AutotuneBlocks
from gemmcheck.workloads.entries import LimitExceeded, Tally, Workload
from gemmcheck.workloads.table import Table
from gemmcheck.workloads.tunableop_rows import TunableOpRows

MAX_FILE_BYTES = 8 << 30
MAX_LINE_CHARACTERS = 1 << 20
MAX_RECORD_CHARACTERS = 1 << 14

_COLOUR = re.compile(r"\x1b\[[0-9;]*[a-zA-Z]")
# Each record has a marker that is cheap to look for, and begins with one of the words that go before it.
_MARKERS = {
    "TunableOp_": ("ScaledGemm", "GemmAndBias", "GemmStridedBatched", "Gemm"),
    "-bench": ("hipblaslt", "rocblas"),
    "function: matmul": ("",),
    "rocblas_function": ("",),
    HEADING: ("",),
}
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
        starts = [start for marker in _MARKERS if marker in line for start in _starts(line, marker)]
        if not starts:
            if not self._blocks.describe(line):
                try:
                    self._table.read(number, line[:MAX_RECORD_CHARACTERS])
                except BadInput as error:
                    self._tally.skip(number, str(error))
            return
        self._table.end()
        # Processes that share a stream leave several records on one line, the earlier ones cut off.
        starts.sort()
        ends = [start for start, _ in starts[1:]] + [len(line)]
        for (start, marker), end in zip(starts, ends, strict=True):
            try:
                self._record(number, marker, line[max(start - 200, 0) : start], line[start:end])
            except BadInput as error:
                self._tally.skip(number, str(error))

    def finish(self) -> Workload:
        self._blocks.finish()
        return self._tally.workload()

    def _record(self, number: int, marker: str, prefix: str, text: str) -> None:
        text = text[:MAX_RECORD_CHARACTERS]
        if marker == "TunableOp_":
            self._rows.read(self._tally, number, text)
        elif marker == "-bench":
            rocm_logs.read_command(self._tally, number, text)
        elif marker == HEADING:
            self._blocks.begin(number, prefix, text)
        else:
            rocm_logs.read_item(self._tally, number, text)


def _starts(line: str, marker: str) -> Iterator[tuple[int, str]]:
    position = line.find(marker)
    while position >= 0:
        if not line.endswith("BLAS_PARAMS: - { ", 0, position):  # that item is part of a TunableOp row
            for word in _MARKERS[marker]:
                if line.endswith(word, 0, position):
                    yield position - len(word), marker
                    break
        position = line.find(marker, position + 1)
