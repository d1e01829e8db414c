"""What a table's header says: which column is which, and whose table it is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gemmcheck.problem.ops import OPERANDS
from gemmcheck.support.errors import BadInput
from gemmcheck.workloads.values import shown

_SPELLINGS = {
    **dict.fromkeys(("m", "n", "k", "bias", "alpha", "beta"), ""),
    **{f"{name}_{part}": "" for name in OPERANDS for part in ("strides", "offset")},
    "a_strides": "stridea stridesa astride",
    "b_strides": "strideb stridesb bstride",
    "shape": "mxnxk bxmxnxk",
    "op": "operation operator",
    "batch": "b batchsize batchcount batches",
    "dtype": "type datatype precision dtypeab indtype inputdtype",
    "a_dtype": "qdtypea atype dtypea",
    "b_dtype": "qdtypew btype dtypeb wdtype weightdtype",
    "out_dtype": "otype outtype outputdtype resultdtype cdtype ctype ddtype dtypec dtypeout",
    "bias_dtype": "biastype",
    "scales": "scaling",
    "fast_accum": "usefastaccum",
    "groups": "groupsizes",
    "group_count": "numgroups ngroups experts numexperts",
    "group_axis": "",
    "calls": "count callcount namecount operationcount",
    "trans_a": "transposea",
    "trans_b": "transposeb",
}
_COLUMNS = {
    word: name for name, more in _SPELLINGS.items() for word in (name.replace("_", ""), *more.split())
}
_LABELS = ("", "name", "label", "layer", "model", "comment", "note", "notes")  # not worth a note
_MAY_CHANGE_THE_GEMM = re.compile(
    r"dtype|precision|quant|scale|^trans(pos|[ab]|$)|layout|stride|^ld[b-d]$|group|expert|shuffl|spars"
    r"|activation|epilog|offset|major|fp[468]|int[48]|bias"
)
_OF_AITER = {"scaleab", "bpreshuffle", "cunum", "qdtypew", "qdtypea", "kernelid", "solidx", "libtype"}


@dataclass(frozen=True)
class Header:
    names: tuple[str | None, ...]  # a doubtful column is named "?TITLE", and one that is ignored None
    notes: tuple[str, ...] = ()
    is_aiters: bool = False
    is_tracelens: bool = False

    @classmethod
    def of(cls, cells: Sequence[str], *, may_be_prose: bool) -> "Header | None":
        is_tracelens = any(re.match(r"param\s*:", cell, re.IGNORECASE) for cell in cells)
        titles = [re.sub(r"^param\s*:|\(.*|[^\w\0]|_", "", cell.lower()) for cell in cells]
        known = _COLUMNS | ({"name": "op"} if is_tracelens else {})
        named = [known[title] for title in titles if title in known]
        if (may_be_prose and len(named) <= len(titles) / 2) or not ({*"mnk"} <= {*named} or "shape" in named):
            return None
        if "lda" in titles:
            raise BadInput("a table with lda is in BLAS's column-major order; give the library's log")
        if twice := sorted({name for name in named if named.count(name) > 1}):
            raise BadInput(f"the header has more than one column for {', '.join(twice)}")
        # Beside the strides, TraceLens's other columns about them say nothing new.
        settled = (
            ("transpose", "inputstrides", "inputstridesfirst")
            if is_tracelens and "b_strides" in named
            else ()
        )
        doubtful = {title for title in titles if _MAY_CHANGE_THE_GEMM.search(title)} - {*known, *settled}
        ignored = [title for title in titles if title not in (*known, *_LABELS, *doubtful)]
        is_aiters = bool(_OF_AITER.intersection(titles))
        return cls(
            tuple(f"?{title}" if title in doubtful else known.get(title) for title in titles),
            tuple(
                f"column {shown(title)} is ignored" for title in ignored if not (is_aiters or is_tracelens)
            ),
            is_aiters,
            is_tracelens,
        )
