"""A table of shapes in torch's order, as people type it or save it from a spreadsheet."""

import csv
import re
import unicodedata
from typing import Any

from gemmcheck.problem import OPS, parse_bias, parse_integers
from gemmcheck.support.errors import BadInput
from gemmcheck.workloads.entries import Entry, Reading, Tally
from gemmcheck.workloads.values import ASSUMED_DTYPE, NO_DTYPE, dtype_named, real_number, shown, whole_number

_HEADER_WITHIN = 100  # lines from the top
_SEPARATORS = ",;\t| "
_SPELLINGS = {
    **dict.fromkeys(("m", "n", "k", "bias", "alpha", "beta", "a_strides", "b_strides"), ""),
    "shape": "mxnxk bxmxnxk",
    "op": "operation operator",
    "batch": "b batchsize batchcount batches",
    "dtype": "type datatype precision",
    "calls": "count callcount",
    "trans_a": "transposea",
    "trans_b": "transposeb",
}
_COLUMNS = {
    word: name for name, more in _SPELLINGS.items() for word in (name.replace("_", ""), *more.split())
}
_LABELS = ("", "name", "label", "layer", "model", "comment", "note", "notes")  # not worth a note
_BARE_ROW = re.compile(r"""["' ]*\d+([,;\t|xX\u00d7"' ]+\d+){2,3}([,;\t|"' ]+[a-zA-Z][\w.]*)?[,;\t|"' ]*""")
_NAMES_ALONE = re.compile(r"#\s*\w+(\s*[,;\t|]\s*\w+){2,}|#(\s+\w{1,5}){3,5}")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'\u2019_\s])\d{3}(\1\d{3})*")
_YES, _NO = ("t", "true", "yes", "y", "1"), ("n", "false", "no", "none", "0", "-")


class Table:
    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._separator = ","
        self._columns: list[str | None] = []
        self._header = ""
        self._notes: list[str] = []
        self._at_top = True

    def end(self) -> None:
        """What follows is a log, whose other output is not a row."""
        self._columns, self._at_top = [], False

    def may_hold(self, line: int) -> bool:
        return bool(self._columns) or line <= _HEADER_WITHIN

    def read(self, line: int, text: str) -> None:
        text = unicodedata.normalize("NFKC", text).rstrip()
        content = text.lstrip(',;\t|"- :=')
        if not content or content.startswith("```"):
            return
        if content.startswith("#"):
            if self._at_top and _NAMES_ALONE.fullmatch(content):  # numpy's savetxt writes its header so
                self._take_header(content.lstrip("# "))
            return
        if self._columns:
            cells = _split(text, self._separator)
            if any(map(str.isdigit, cells)) or not self._take_header(text):
                self._take_row(line, cells)
        elif not self._take_header(text) and self._at_top and _BARE_ROW.fullmatch(text):
            self._assume_header(text)
            self._take_row(line, _split(text, self._separator))
        self._at_top = False

    def _take_header(self, text: str) -> bool:
        for separator in _SEPARATORS:
            titles = [re.sub(r"\(.*|[^\w\0]|_", "", cell.lower()) for cell in _split(text, separator)]
            columns = [_COLUMNS.get(title) for title in titles]
            named = [name for name in columns if name]
            is_prose = separator == " " and len(named) <= len(columns) / 2
            if not is_prose and ({"m", "n", "k"} <= set(named) or "shape" in named):
                self.end()
                if "lda" in titles:
                    raise BadInput("a table with lda is in BLAS's column-major order; give the library's log")
                if twice := sorted({name for name in named if named.count(name) > 1}):
                    raise BadInput(f"the header has more than one column for {', '.join(twice)}")
                ignored = [title for title in titles if title not in (*_COLUMNS, *_LABELS)]
                self._header, self._separator, self._columns = text, separator, columns
                self._notes = [f"column {shown(title)} is ignored" for title in ignored]
                return True
        return False

    def _assume_header(self, text: str) -> None:
        self._separator = next((separator for separator in _SEPARATORS if separator in text), ",")
        cells = [cell for cell in _split(text, self._separator) if cell]
        sizes = sum(cell[0].isdigit() for cell in cells)
        if sizes not in (1, 3):
            raise BadInput("the order of these numbers is unclear; add a header such as batch,m,n,k")
        self._columns = ["shape"] if sizes == 1 else ["m", "n", "k"]
        self._columns += ["dtype"] * (len(cells) > sizes)
        self._notes = [
            f"there is no header, so the columns are taken as {', '.join(map(str, self._columns))}"
        ]

    def _take_row(self, line: int, cells: list[str]) -> None:
        if len(cells) > len(self._columns) and any(cells[len(self._columns) :]):
            raise BadInput(f"the row has {len(cells)} cells, and the header {len(self._columns)}")
        if cells[0].lower() in ("total", "totals", "sum"):
            raise BadInput("the row is a total, not a shape")
        row = {name: cell for name, cell in zip(self._columns, cells, strict=False) if name and cell}
        calls = self._size("calls", row.pop("calls")) if "calls" in row else 1
        self._tally.add(line, "\n".join((self._header, *row, *row.values())), lambda: self._gemm(row), calls)

    def _gemm(self, row: dict[str, str]) -> Reading:
        sizes = self._sizes(row)
        if "dtype" in self._columns and "dtype" not in row:
            raise BadInput("the row has no dtype")
        rest = _operands(row, sizes)
        biased = bool(rest.keys() & {"bias", "alpha", "beta"})
        op = row.get("op", "gemm").lower().rpartition(".")[2].rpartition(":")[2]
        if op in ("gemm", "matmul", "linear"):
            op = (("mm", "addmm"), ("bmm", "baddbmm"))[len(sizes) == 4 and sizes[0] != 1][biased]
        if op not in OPS:
            raise BadInput(f"op {shown(row['op'])} is not one of {', '.join(OPS)}, linear")
        if not OPS[op].batched and sizes[:-3] == [1]:
            del sizes[0]
        if OPS[op].batched and len(sizes) == 3:
            raise BadInput(f"{op} needs a batch")
        for name, strides in _transposes(row, sizes).items():
            rest.setdefault(name, strides)
        entry = Entry.of(op, dtype_named(row.get("dtype", ASSUMED_DTYPE)), sizes, None, **rest)
        return entry, self._notes + ([] if "dtype" in row else [NO_DTYPE])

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


def _operands(row: dict[str, str], sizes: list[int]) -> dict[str, Any]:
    """The row's strides, bias and scalars, as fields of a Problem."""
    rest: dict[str, Any] = {}
    for name in ("a_strides", "b_strides"):
        if name in row:
            rest[name] = parse_integers(name, re.sub(r"[,;:\s]+", ":", row[name].strip("[]()")), ":")
    bias = row.get("bias", "no").lower()
    if bias not in _NO or bias == "n":
        letters = dict(zip("nmb", map(str, sizes[-2::-1]), strict=False))
        parts = ["n"] if bias in _YES else bias.split("x")
        rest["bias"] = parse_bias("x".join(letters.get(part.strip(), part) for part in parts))
    for name in ("alpha", "beta"):
        value = real_number(name, row.get(name, "1").replace(",", ".").replace("\u2212", "-"))
        if value != 1:
            rest[name] = value
    if (
        rest.get("beta") == 0
        and not rest.keys() & {"bias", "alpha"}
        and "add" not in row.get("op", "").lower()
    ):
        del rest["beta"]  # BLAS's way to write a plain product
    return rest


def _transposes(row: dict[str, str], sizes: list[int]) -> dict[str, tuple[int, ...]]:
    """The strides of the operands that are column-major, as the weight of a linear layer is."""
    *batch, m, n, k = sizes
    defaults = {"trans_a": "n", "trans_b": "t" if row.get("op", "").lower().endswith("linear") else "n"}
    strides = {}
    for operand, rows, columns in (("a", m, k), ("b", k, n)):
        flag = row.get(f"trans_{operand}", defaults[f"trans_{operand}"]).lower()
        if flag in _YES:
            strides[f"{operand}_strides"] = (*[rows * columns] * len(batch), 1, rows)
        elif flag not in _NO:
            raise BadInput(f"trans_{operand} {shown(flag)} is neither N nor T")
    return strides
