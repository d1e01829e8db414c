"""hipBLASLt's and rocBLAS's logs: bench commands, and one-line YAML items with a call count."""

import functools
import re

from gemmcheck.support.errors import BadInput
from gemmcheck.workloads.blas import require, torch_call
from gemmcheck.workloads.entries import Reading, Tally
from gemmcheck.workloads.values import whole_number

_PAIR = re.compile(r"""\b(\w+)["']?: *["']*([^\s,;"'}]+)""")
_FLAG = re.compile(r"""\s--?([a-zA-Z]\w*)(?:[ \t=]+(?!--|-[a-zA-Z])([^\s"';,]+))?""")
_FLAG_NAMES = {"sizem": "m", "sizen": "n", "sizek": "k", "transposea": "transa", "transposeb": "transb"}
_FLAG_NAMES |= {"r": "precision", "f": "function"}
_ROCBLAS_GEMM = re.compile(r"(?:rocblas_)?([hsdcz]?)gemm(?:_strided)?(_batched)?(_ex3?)?(?:_64)?")
_ROCBLAS_FUNCTION = re.compile(r"""(?:rocblas_function["']?:|\s-f|\s--function) *["']*(\w+)["',\s]+\S""")
_NAME_WITHIN = 70  # characters from the start of a rocBLAS record
_COMMAND = re.compile(r"\S+-bench\s*(-|$)")
_CALL_COUNT = re.compile(r"""call_count["']?: *([^\s,;"'}]*)""")


def read_command(tally: Tally, line: int, text: str) -> None:
    if _COMMAND.match(text) and not _is_other_routine(text[:_NAME_WITHIN]):
        tally.add(line, text, lambda: _command(text))


def read_item(tally: Tally, line: int, text: str) -> None:
    if _is_other_routine(text[:_NAME_WITHIN]):
        return
    body, brace, _ = text.partition("}")
    if not brace:
        raise BadInput("the YAML item has no closing brace: the line is cut off or wrapped")
    calls = 1
    if count := _CALL_COUNT.match(body, max(body.rfind("call_count"), 0)):
        calls = whole_number("call_count", count[1])
        body = body[: count.start()] + body[count.end() :]
    tally.add(line, body, lambda: _item(body), calls)


def pairs(text: str) -> dict[str, str]:
    """The fields of a flat YAML item, also after a spreadsheet has swapped its commas."""
    return {name.lower(): value for name, value in _PAIR.findall(text)}


@functools.lru_cache
def _is_other_routine(text: str) -> bool:
    function = _ROCBLAS_FUNCTION.search(text) if text.startswith("rocblas") else None
    return function is not None and not _ROCBLAS_GEMM.fullmatch(function[1])


def _command(text: str) -> Reading:
    if text.rstrip().endswith("\\"):
        raise BadInput("the command goes on in the next line; join its lines")
    fields = {
        _FLAG_NAMES.get(name.lower(), name.lower()): value or "1" for name, value in _FLAG.findall(text)
    }
    if "api_method" in fields:  # the library wrote it, and puts this last of all that matters here
        require(fields, "compute_type")
    if "precision" in fields:
        fields.setdefault("a_type", fields["precision"])
    if text.startswith("rocblas"):
        return _rocblas(fields, fields.get("function", "gemm"))
    return torch_call(fields)


def _item(body: str) -> Reading:
    fields = pairs(body)
    return (
        _rocblas(fields, fields["rocblas_function"]) if "rocblas_function" in fields else torch_call(fields)
    )


def _rocblas(fields: dict[str, str], function: str) -> Reading:
    match = _ROCBLAS_GEMM.fullmatch(function)
    if match is None:
        raise BadInput("the name of the rocBLAS function is cut off")
    letter, batched, extended = match.groups()
    if letter:
        fields.setdefault("a_type", letter)
    require(fields, *["batch_count"] * bool(batched), *["compute_type"] * bool(extended))
    return torch_call(fields, batched=bool(batched))
