"""Facts about a CK candidate that known-issue entries match on, so that each stays as narrow as its fault."""

import functools
import re
from pathlib import Path

from gemmcheck.ck.instances import Instance
from gemmcheck.ck.toolchain import Toolchain
from gemmcheck.problem import Layout, Problem

_EPILOGUES = "include/ck/tensor_operation/gpu/element/binary_element_wise_operation.hpp"
_PLAIN_ASSIGNMENT = r"operator\(\)<bhalf_t, float, bhalf_t>[^}]*beta_[^}]*\by\s*= y_tmp;"


def facts(problem: Problem, instance: Instance, splits: int, ck: Toolchain) -> dict[str, object]:
    ragged = {"N": problem.n % instance.tile.n, "K": problem.k % (instance.tile.k * splits)}
    a, b = problem.operands["a"], problem.operands["b"]
    assumed_batch_strides = problem.m * problem.k, problem.n * problem.k
    matrices = (Layout(each.shape[-2:], each.strides[-2:]) for each in (a, b, problem.out))
    return {
        "dense_batches": (problem.batch or 1) == 1 or (a.strides[0], b.strides[0]) == assumed_batch_strides,
        "largest_matrix_bytes": problem.dtype_of("a").size * max(matrix.extent for matrix in matrices),
        "splits_with_bias": splits > 1 and problem.bias is not None and problem.beta != 0,
        "lacks_padding": any(rest and axis not in instance.padding for axis, rest in ragged.items()),
        "bf16_epilogue_casts": _bf16_epilogue_casts(ck.package),
    }


@functools.cache
def _bf16_epilogue_casts(package: Path) -> bool:
    """CK's bf16 is an unsigned short, so assigning a float to it is an integer conversion."""
    header = package / _EPILOGUES
    return header.is_file() and re.search(_PLAIN_ASSIGNMENT, header.read_text(errors="replace")) is not None
