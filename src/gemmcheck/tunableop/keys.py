"""The two fields under which TunableOp files a GEMM: its op signature and its parameters."""

from __future__ import annotations

import re
from typing import NamedTuple

from gemmcheck.support.errors import BadInput

_DTYPE = r"Float[48]_[a-z0-9]+(?:_x2)?|c10::complex<\w+>|[A-Za-z0-9]+"
_SIZE = r"[0-9]{1,20}"
_OP = re.compile(
    rf"(Gemm|GemmAndBias|GemmStridedBatched|ScaledGemm)TunableOp((?:_(?:{_DTYPE})){{1,3}})_([NT]{{2}})"
)
_PARAMETERS = re.compile(
    rf"([ntc]{{2}})_({_SIZE})_({_SIZE})_({_SIZE})(?:_B_({_SIZE}))?"
    rf"(?:_ld_({_SIZE})_({_SIZE})_({_SIZE})(_[a-zA-Z]\w*)?)?"
)


class Key(NamedTuple):
    """Sizes are BLAS's, which is column-major. Before torch 2.7 there are no leading dimensions."""

    kind: str
    dtypes: tuple[str, ...]
    layout: str
    transposes: str
    m: int
    n: int
    k: int
    batch: int | None = None
    lda: int | None = None
    ldb: int | None = None
    ldc: int | None = None
    suffix: str = ""

    @classmethod
    def parse(cls, op: str, parameters: str) -> Key:
        head, tail = _OP.fullmatch(op), _PARAMETERS.fullmatch(parameters)
        if head is None or tail is None or (head[1] == "GemmStridedBatched") != (tail[5] is not None):
            raise BadInput(f"TunableOp key {f'{op},{parameters}'[:120]!r} is cut off or of an unknown form")
        m, n, k = map(int, tail.group(2, 3, 4))
        batch, lda, ldb, ldc = (None if size is None else int(size) for size in tail.group(5, 6, 7, 8))
        dtypes = tuple(re.findall(_DTYPE, head[2]))
        return cls(head[1], dtypes, head[3], tail[1], m, n, k, batch, lda, ldb, ldc, tail[9] or "")

    def __str__(self) -> str:
        batch = "" if self.batch is None else f"_B_{self.batch}"
        leading = "" if self.lda is None else f"_ld_{self.lda}_{self.ldb}_{self.ldc}"
        return (
            f"{self.kind}TunableOp_{'_'.join(self.dtypes)}_{self.layout},"
            f"{self.transposes}_{self.m}_{self.n}_{self.k}{batch}{leading}{self.suffix}"
        )
