"""Reads a workload file in a stream, and hands each record to the reader of its format."""

from __future__ import annotations

import codecs
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from gemmcheck.support.errors import BadInput
from gemmcheck.workloads import profiler_trace, rocm_logs
from gemmcheck.workloads.autotune import HEADING, MAX_PREFIX, AutotuneBlocks
from gemmcheck.workloads.entries import LimitExceeded, Tally, Workload, merged
from gemmcheck.workloads.table import Table
from gemmcheck.workloads.tunableop_rows import TunableOpRows
from gemmcheck.workloads.values import Defaults

MAX_FILE_BYTES = 8 << 30
MAX_LINE_CHARACTERS = 1 << 20
MAX_RECORD_CHARACTERS = 1 << 14

STANDARD_INPUT = Path("-")

_TRACE_WITHIN = 1 << 20  # bytes from the start, in which a trace shows that it is one
_TOO_LARGE = "larger than the limit of {} GiB"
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
    "TunableOp rows, hipBLASLt or rocBLAS logs, Inductor's AUTOTUNE lines, a profiler trace, "
    "or a table with columns m, n, k"
)


class _NoGemm(BadInput):
    pass


def read(*paths: Path, defaults: Defaults = Defaults()) -> Workload:
    """The GEMMs in these files and folders, where "-" is standard input.

    It is bad input if a named file or folder has none, or if a file is past a limit.
    """
    found: dict[str, Workload] = {}
    for path in {each.resolve(): each for each in paths}.values():
        found |= _in_folder(path, defaults) if path.is_dir() else {str(path): _in_file(path, defaults)}
    return merged(found) if len(found) > 1 else found.popitem()[1]


def _in_folder(folder: Path, defaults: Defaults) -> dict[str, Workload]:
    found = {}
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts):
            try:
                found[str(path)] = _in_file(path, defaults)
            except _NoGemm as error:
                found[str(path)] = Workload((), (), (str(error).removeprefix(f"{path}: "),))
    if not any(each.entries for each in found.values()):
        raise BadInput(f"{folder}: no file in this folder has a GEMM; expected {_FORMATS}")
    return found


def _in_file(path: Path, defaults: Defaults) -> Workload:
    tally = Tally()
    try:
        with _opened(path) as raw:
            start = raw.peek(_TRACE_WITHIN)[:_TRACE_WITHIN].removeprefix(codecs.BOM_UTF8).lstrip()
            # A stray byte in a log's other output must not cost the GEMMs around it.
            file = io.TextIOWrapper(raw, encoding="utf-8-sig", errors="replace")
            if start.startswith((b"{", b"[")) and any(each in start for each in profiler_trace.MARKERS):
                profiler_trace.read(tally, _whole(file), defaults)
            else:
                _Reader(tally, defaults, path.name).take_all(file)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror or error}") from None
    except (LimitExceeded, BadInput, EOFError, zlib.error) as error:
        raise BadInput(f"{path}: {error}") from None
    workload = tally.workload()
    if workload.entries:
        return workload
    if workload.skipped:
        number, reason = workload.skipped[0]
        raise _NoGemm(f"{path}: no GEMM could be read; line {number}: {reason}")
    raise _NoGemm(f"{path}: no GEMM found; expected UTF-8 text with {_FORMATS}")


def _opened(path: Path) -> io.BufferedReader[Any]:
    file: Any = open(0, "rb", closefd=False) if path == STANDARD_INPUT else path.open("rb")  # noqa: SIM115
    if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
        file.close()
        raise LimitExceeded(_TOO_LARGE.format(MAX_FILE_BYTES >> 30))
    if path.suffix.lower() == ".gz":
        file.close()
        file = gzip.open(path)  # noqa: SIM115
    return io.BufferedReader(file, _TRACE_WITHIN)


def _whole(file: TextIO) -> str:
    parts, size = [], 0
    while part := file.read(_TRACE_WITHIN):
        parts.append(part)
        if (size := size + len(part)) > profiler_trace.MAX_BYTES:
            raise LimitExceeded(f"larger than the limit of {profiler_trace.MAX_BYTES >> 30} GiB for a trace")
    return "".join(parts)


def _lines(file: TextIO) -> Iterator[str]:
    number = total = 0
    while line := file.readline(MAX_LINE_CHARACTERS + 1):
        number, total = number + 1, total + len(line)
        if len(line) > MAX_LINE_CHARACTERS:
            raise LimitExceeded(
                f"line {number} is longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
            )
        if total > MAX_FILE_BYTES:  # a pipe has no size to ask for
            raise LimitExceeded(_TOO_LARGE.format(MAX_FILE_BYTES >> 30))
        yield _COLOUR.sub("", line) if "\x1b" in line else line


class _Reader:
    def __init__(self, tally: Tally, defaults: Defaults, name: str) -> None:
        self._tally = tally
        self._rows = TunableOpRows()
        self._blocks = AutotuneBlocks(tally, defaults)
        self._table = Table(tally, defaults, name)

    def take_all(self, file: TextIO) -> None:
        for number, line in enumerate(_lines(file), 1):
            self._take(number, line)
        self._blocks.finish()
        self._table.finish()

    def _take(self, number: int, line: str) -> None:
        starts = _record_starts(line)
        if starts and self._table.may_hold(number) and self._table.only_mentions_a_tool(line, starts[-1][0]):
            starts = []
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
