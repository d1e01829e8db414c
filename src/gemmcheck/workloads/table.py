"""A table of shapes in torch's order, as people type it, a spreadsheet saves it, or a tool writes it."""

import csv
import functools
import re
import unicodedata

from gemmcheck.problem import OPS
from gemmcheck.problem.dtypes import FLOATS, FP8
from gemmcheck.support.errors import BadInput
from gemmcheck.workloads import row_fields
from gemmcheck.workloads.columns import Header
from gemmcheck.workloads.entries import MAX_PROBLEMS, Entry, LimitExceeded, Reading, Tally
from gemmcheck.workloads.values import (
    ASSUMED_DTYPE,
    NO_DTYPE,
    Defaults,
    dtype_named,
    shown,
    whole_number,
)

_HEADER_WITHIN = 100  # lines from the top
_SEPARATORS = ",;\t| "
_BARE_ROW = re.compile(r"""["' ]*\d+([,;\t|xX\u00d7"' ]+\d+){2,3}([,;\t|"' ]+[a-zA-Z][\w.]*)?[,;\t|"' ]*""")
_NAMES_ALONE = re.compile(r"#\s*\w+(\s*[,;\t|]\s*\w+){2,}|#(\s+\w{1,5}){3,5}")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'\u2019_\s])\d{3}(\1\d{3})*")
_SIZE = re.compile(r"\d[\d xX\u00d7*,.'_]*")
# aiter's tables often have only M, N and K, and say the rest in their names.
_QUANTISED_NAME, _BF16_NAME = re.compile(r"(?<![a-z0-9])a\d+w[468](?!\d)"), re.compile(r"bf16_(un)?tuned_")
_Row = dict[str, str]


class Table:
    def __init__(self, tally: Tally, defaults: Defaults, file_name: str) -> None:
        self._tally, self._defaults, self._file_name = tally, defaults, file_name.lower()
        self._separator = ","
        self._header = Header(())
        self._key = ""  # of the header, for the tally
        self._at_top = True
        self._amid_a_log = False
        # A bias of N is a shape, unless its column turns out to hold yes and no. Such rows wait for its end.
        self._waiting: dict[tuple[tuple[str, str], ...], list[int]] = {}
        self._biases: set[str] = set()  # the sorts of cell in that column

    def end(self) -> None:
        """What follows is a log, of whose other output only what fits the header exactly is a row."""
        self._amid_a_log, self._at_top = True, False

    def may_hold(self, line: int) -> bool:
        return bool(self._header.names) or line <= _HEADER_WITHIN

    def only_mentions_a_tool(self, text: str, at: int) -> bool:
        """Whether a line that has the start of a log's record at this place is a row, comment or header."""
        if text.lstrip(' "').startswith("#") and not re.search(r" -m |\(\d|_\d|: ?\d", text[at:]):
            return True
        if self._header.names:
            return self._fits(_split(text, self._separator))
        return "-m " not in text and bool(re.search(r"(?i)\bm\W+n\W+k\b", text))

    def read(self, line: int, text: str) -> None:
        text = unicodedata.normalize("NFKC", text).rstrip()
        content = text.lstrip(',;\t|"- :=')
        if not content or content.startswith("```"):
            return
        cells = _split(text, self._separator) if self._header.names else []
        if content.startswith("#") and not (content[1:2].isdigit() and self._fits(cells)):
            if self._at_top and _NAMES_ALONE.fullmatch(content):  # numpy's savetxt writes its header so
                self._take_header(content.lstrip("# "))
            elif self._fits(_split(content.lstrip("# "), self._separator)) or any(map(str.isdigit, cells)):
                self._tally.note(line, "a row that starts with # is taken for a comment")
            elif not self._header.names and re.match(r"#\s*[,;\t|]", content):  # a column of row numbers
                self._take_header(text)
            return
        if self._amid_a_log and not self._fits(cells):
            if line <= _HEADER_WITHIN:
                self._take_header(text)
        elif self._header.names:
            if any(map(str.isdigit, cells)) or not self._take_header(text):
                self._take_row(line, cells)
        elif not self._take_header(text) and self._at_top and _BARE_ROW.fullmatch(text):
            self._assume_header(text)
            self._take_row(line, _split(text, self._separator))
        self._at_top = False

    def finish(self) -> None:
        """At the end of the file, and before another header."""
        is_flag = bool(self._biases & {"y", "t"})
        for items, (line, calls) in self._waiting.items():
            if is_flag and "shape" in self._biases:
                self._tally.skip(line, "a bias of N is ambiguous beside both Y and shapes; write no or 1xN")
            else:
                self._add(line, dict(items) | ({"bias": "no"} if is_flag else {}), calls)
            if self._biases == {"n"}:
                self._tally.note(line, "a bias of N is taken to have N elements; for none, write no")
        self._waiting, self._biases = {}, set()

    def _fits(self, cells: list[str]) -> bool:
        names = self._header.names
        sizes = [cell for name, cell in zip(names, cells, strict=False) if name in ("m", "n", "k", "shape")]
        due = sum(name in ("m", "n", "k", "shape") for name in names)
        return 0 < due == len(sizes) and not any(cells[len(names) :]) and all(map(_SIZE.fullmatch, sizes))

    def _take_header(self, text: str) -> bool:
        for separator in _SEPARATORS:
            try:
                header = Header.of(_split(text, separator), may_be_prose=separator == " ")
            except BadInput:
                self._use(Header(()), text, separator)
                self._at_top = False
                raise
            if header:
                self._use(header, text, separator)
                self._at_top = False
                return True
        return False

    def _use(self, header: Header, key: str, separator: str) -> None:
        self.finish()
        self._header, self._key, self._separator, self._amid_a_log = header, key, separator, False

    def _assume_header(self, text: str) -> None:
        separator = next((separator for separator in _SEPARATORS if separator in text), ",")
        cells = [cell for cell in _split(text, separator) if cell]
        sizes = sum(cell[0].isdigit() for cell in cells)
        if sizes not in (1, 3):
            raise BadInput("the order of these numbers is unclear; add a header such as batch,m,n,k")
        names = (*(["shape"] if sizes == 1 else "mnk"), *["dtype"] * (len(cells) > sizes))
        note = f"there is no header, so the columns are taken as {', '.join(names)}"
        self._use(Header(names, (note,)), "", separator)

    def _take_row(self, line: int, cells: list[str]) -> None:
        names = self._header.names
        if len(cells) > len(names) and any(cells[len(names) :]):
            raise BadInput(f"the row has {len(cells)} cells, and the header {len(names)}")
        if cells[0].lower() in ("total", "totals", "sum"):
            raise BadInput("the row is a total, not a shape")
        row = {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}
        calls = self._size("calls", row.pop("calls")) if "calls" in row else 1
        bias = row.get("bias", "").lower()
        self._biases.add("shape" if "x" in bias else bias if bias in ("y", "t", "n") else "other")
        if bias != "n":
            self._add(line, row, calls)
            return
        self._waiting.setdefault(tuple(row.items()), [line, 0])[1] += calls
        if len(self._waiting) > MAX_PROBLEMS:
            raise LimitExceeded(f"more than the limit of {MAX_PROBLEMS:,} distinct problems")

    def _add(self, line: int, row: _Row, calls: int) -> None:
        record = "\n".join((self._key, *row, *row.values()))
        self._tally.add(line, record, functools.partial(self._gemm, row), calls)

    def _gemm(self, row: _Row) -> Reading:
        sizes, notes = self._sizes(row), list(self._header.notes)
        rest, reason = row_fields.operands(row, sizes, self._size), self._doubt(row)
        biased = bool(rest.keys() & {"bias", "alpha", "beta"})
        op = row.get("op", "gemm").lower().rpartition(".")[2].rpartition(":")[2].lstrip("_")
        if self._header.is_tracelens and "op" in row and op not in OPS:
            op, reason = (
                "gemm",
                reason or f"it is a call of {shown(row['op'])}, which Inductor does not compile",
            )
        rest |= row_fields.scales_and_groups(row, sizes, self._size, notes)
        if op in ("gemm", "matmul", "linear"):
            op = (("mm", "addmm"), ("bmm", "baddbmm"))[len(sizes) == 4 and sizes[0] != 1][biased]
            op = "grouped_mm" if "groups" in rest else op
        if op not in OPS:
            raise BadInput(f"op {shown(row['op'])} is not one of {', '.join(OPS)}, linear")
        if not OPS[op].batched and sizes[:-3] == [1] and (not OPS[op].is_grouped or "groups" in rest):
            del sizes[0]
        if OPS[op].batched and len(sizes) == 3:
            raise BadInput(f"{op} needs a batch")
        dtypes = self._dtypes(row, notes, op)
        if dtypes[0] in FLOATS and rest.keys() & {"scales", "fast_accum"}:
            reason = reason or f"scales go with fp8 operands, not with {dtypes[0]}"
        is_linear = self._is_aiters or row.get("op", "").lower().endswith("linear")
        layout = "nt" if is_linear else self._defaults.layout or "nn"
        for name, strides in row_fields.transposes(row, sizes, layout).items():
            rest.setdefault(name, row_fields.for_each_group(name[0], strides, sizes, rest))
        return Entry.typed(op, dtypes, sizes, reason, **rest), notes

    @property
    def _is_aiters(self) -> bool:
        named = _QUANTISED_NAME.search(self._file_name) or _BF16_NAME.search(self._file_name)
        return self._header.is_aiters or bool(named)

    def _doubt(self, row: _Row) -> str | None:
        for name, cell in row.items():
            if name.startswith("?") and cell.lower() not in row_fields.OFF:
                return f"column {shown(name[1:])} is {shown(cell)}, which may change the GEMM"
        return None

    def _dtypes(self, row: _Row, notes: list[str], op: str) -> tuple[str, str, str | None]:
        """Of A, B and the result. TraceLens writes a pair."""
        both = [dtype_named(each) for each in re.findall(r"[^\s(),'\"][^(),'\"]*", row.get("dtype", ""))]
        a, b = (dtype_named(row[name]) if name in row else None for name in ("a_dtype", "b_dtype"))
        if not (both or a or b):
            both = ["int8" if op == "int_mm" else self._missing_dtype(notes)]
        a, b = a or next(iter(both), b), b or next(reversed(both[:2]), a)
        assert a is not None
        assert b is not None
        return (
            self._named_fp8(a),
            self._named_fp8(b),
            dtype_named(row["out_dtype"]) if "out_dtype" in row else None,
        )

    def _named_fp8(self, dtype: str) -> str:
        given = self._defaults.dtype or ""
        return given if dtype == "fp8" and given in FP8 else dtype

    def _missing_dtype(self, notes: list[str]) -> str:
        if self._defaults.dtype:
            return self._defaults.dtype
        if "dtype" in self._header.names:
            raise BadInput("the row has no dtype")
        if _BF16_NAME.search(self._file_name):
            return "bf16"
        if self._is_aiters:
            notes.append(
                "this table of aiter's gives no dtype, and most such are quantised; set one to check it"
            )
            return "unknown"
        notes.append(NO_DTYPE)
        return ASSUMED_DTYPE

    def _sizes(self, row: dict[str, str]) -> list[int]:
        if "shape" in row and "m" not in row:
            sizes = [self._size("shape", size.strip()) for size in re.split("[xX\u00d7*]", row["shape"])]
            if len(sizes) not in (3, 4):
                raise BadInput(f"shape {shown(row['shape'])} is neither MxNxK nor BxMxNxK")
        elif missing := [name for name in "mnk" if name not in row]:
            raise BadInput(f"the row has no {', '.join(missing)}")
        else:
            sizes = [self._size(name, row[name]) for name in "mnk"]
        if len(sizes) == 3 and row.get("batch", "-").lower() not in ("-", "none", "n/a", "na", "null"):
            sizes.insert(0, self._size("batch", row["batch"]))
        return sizes

    def _size(self, name: str, text: str) -> int:
        if match := re.fullmatch(r"(\d)[.,]?(\d*)[eE]\+?(\d\d?)", text):
            digits, length = match[1] + match[2], int(match[3]) + 1
            if len(digits) < length:
                raise BadInput(f"{name} {shown(text)} may have been rounded; write it with all its digits")
            text = text if digits[length:].strip("0") else digits[:length]
        if not text.isdigit():
            if re.fullmatch(r"\d{1,3}[.,]000", text) and self._separator not in text:
                raise BadInput(f"{name} {shown(text)} is ambiguous; write it with digits alone")
            text = re.sub(r"\D", "", text) if _GROUPED.fullmatch(text) else re.sub(r"[.,]0+$", "", text)
        return whole_number(name, text)


def _split(text: str, separator: str) -> list[str]:
    if '"' not in text:
        cells = text.split(None if separator == " " else separator)
    else:
        try:
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        except csv.Error:
            cells = [text]
    return [cell.strip().strip("'") for cell in cells] if "'" in text else list(map(str.strip, cells))
