"""Rows of TunableOp's results and untuned files."""

import re

from gemmcheck.support.errors import BadInput
from gemmcheck.tunableop.keys import Key
from gemmcheck.workloads.blas import torch_call
from gemmcheck.workloads.entries import Reading, Tally
from gemmcheck.workloads.rocm_logs import pairs

# A spreadsheet may have changed the separator and added quotes. The verbose log has op(parameters).
_ROW = re.compile(r"""([\w:<>]*)["' ]*[,;\t|(]?["' ]*(\w*)["' ]*([,;\t|)]?)""")
_PADDING = ',;\t|" \n'
_NOT_IN_KEY = ("alpha", "beta", "stride_a", "stride_b", "activation")


class TunableOpRows:
    """Torch 2.6 wrote bare keys that end in K. A newer or longer row that is cut off can look the same."""

    def __init__(self) -> None:
        self._rows_are_longer = False

    def read(self, tally: Tally, line: int, text: str) -> None:
        row = _ROW.match(text)
        assert row is not None  # every part of the pattern is optional
        op, parameters, separator = row.groups()
        rest = text[row.end() :]
        if "_ld_" in parameters or (separator and rest.strip(_PADDING)):
            self._rows_are_longer = True
        elif self._rows_are_longer or (not separator and rest != "\n"):
            Key.parse(op, parameters)
            raise BadInput(
                "the row ends at its sizes, unlike earlier rows or with no line end: it may be cut off"
            )
        payload = rest.partition("BLAS_PARAMS:")[2].strip(_PADDING)
        tally.add(line, f"{op},{parameters},{payload}", lambda: _row(Key.parse(op, parameters), payload))


def _row(key: Key, payload: str) -> Reading:
    if payload and "}" not in payload:
        raise BadInput("BLAS_PARAMS has no closing brace: the line is cut off")
    sizes = {"m": key.m, "n": key.n, "k": key.k, "lda": key.lda, "ldb": key.ldb, "ldc": key.ldc}
    fields = {
        name: str(size) for name, size in {**sizes, "batch_count": key.batch}.items() if size is not None
    }
    fields["transa"], fields["transb"] = key.transposes[0], key.transposes[1]
    # A scaled GEMM's dtypes stand in torch's order, although its sizes are swapped.
    types = ("b_type", "a_type", "d_type") if len(key.dtypes) > 1 else ("a_type",)
    fields.update(zip(types, key.dtypes, strict=False))
    if key.kind == "GemmAndBias":
        fields["bias_vector"] = "true"
    if bias := re.search(r"_bias_(?!None)(\w+)", key.suffix):
        fields |= {"bias_vector": "true", "bias_type": bias[1]}
    if "_rw_1" in key.suffix:
        fields["scalea"] = fields["scaleb"] = "v"
    fields.update((name, value) for name, value in pairs(payload).items() if name in _NOT_IN_KEY)
    return torch_call(fields, batched=key.batch is not None)
