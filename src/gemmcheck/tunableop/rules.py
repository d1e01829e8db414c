"""What TunableOp's files must satisfy. Each rule returns its violations, one message each."""

import re
from collections import Counter
from collections.abc import Iterable

from gemmcheck.support.errors import BadInput
from gemmcheck.tunableop.calls import Call
from gemmcheck.tunableop.keys import Key
from gemmcheck.tunableop.prediction import PredictedRow, may_bypass, predict
from gemmcheck.tunableop.rows import Log, LogRow

_ROCM = {"PT_VERSION", "GCN_ARCH_NAME", "HIPBLASLT_VERSION", "ROCBLAS_VERSION"}
_VALIDATORS = {
    True: (_ROCM | {"HIP_VERSION"}, _ROCM | {"ROCM_VERSION"}),
    False: ({"PT_VERSION"}, {"PT_VERSION", "CUBLASLT_VERSION", "CUDA_DEVICE"}),
}
_TIME = re.compile(r"\d+(\.\d+)?(e[-+]\d+)?|inf")  # inf: no candidate was timed


def wrong_keys(log: Log, calls: Iterable[Call], *, rocm: bool) -> list[str]:
    """Each call that reaches BLAS has a row under its predicted key, and there are no other rows."""
    logged, violations = log.keys, []
    predicted: set[str] = set()
    for call in calls:
        keys = [str(expected.key) for expected in predict(call)]
        found = [key for key in keys if key in logged]
        predicted.update(found[:1])
        if keys and not found and not may_bypass(call, rocm=rocm):
            violations.append(f"{call}: no row has its key; required {' or '.join(keys)}")
    violations += [f"{key}: no call has this key" for key in sorted(logged - predicted)]
    counts = Counter(row.key for row in log.rows)
    return violations + [
        f"{key}: logged {count} times; required once" for key, count in counts.items() if count > 1
    ]


def wrong_blas_params(log: Log, calls: Iterable[Call]) -> list[str]:
    """Each row's BLAS_PARAMS holds the values of the first call with its key."""
    logged, payloads, violations = log.keys, log.payloads, []
    for call in calls:
        expected = next((row for row in predict(call) if str(row.key) in logged), None)
        if expected and str(expected.key) in payloads:
            differences = _differences(payloads.pop(str(expected.key)), expected)
            violations += [f"{call}: {difference}" for difference in differences]
    return violations


def wrong_validators(log: Log, *, rocm: bool) -> list[str]:
    """A results file names, once each, the software that its solutions depend on."""
    names = sorted(name for name, _ in log.validators)
    allowed = [sorted(each) for each in _VALIDATORS[rocm]]
    violations = [f"validator {name} has no value" for name, value in log.validators if not value]
    if names not in allowed:
        violations.append(f"the validators are {names}; required {allowed[0]} or {allowed[1]}")
    if not (architecture := dict(log.validators).get("GCN_ARCH_NAME", "gfx")).startswith("gfx"):
        violations.append(f"GCN_ARCH_NAME is {architecture!r}; required a name such as gfx942")
    return violations


def wrong_results(log: Log, *, rocm: bool) -> list[str]:
    """Each row of a results file has a well-formed key, a solution that can serve it, and a time."""
    return [f"{row.key}: {fault}" for row in log.rows if (fault := _fault_in_result(row, rocm))]


def _differences(payload: str | None, expected: PredictedRow) -> list[str]:
    if not payload:
        return [f"BLAS_PARAMS is {'missing' if payload is None else 'empty'}; required {expected.payload}"]
    seen = dict(re.findall(r"(\w+): ([^,}]*[^,} ])", payload))
    differences = [
        f"{name} is {seen.get(name, 'missing')}; required {expected.fields.get(name, 'no such field')}"
        for name in expected.fields | seen
        if seen.get(name) != expected.fields.get(name)
    ]
    if not differences and payload != expected.payload:
        return [f"BLAS_PARAMS is {payload!r}; required {expected.payload!r}"]
    return differences


def _fault_in_result(row: LogRow, rocm: bool) -> str | None:
    op, _, parameters = row.key.partition(",")
    try:
        key = Key.parse(op, parameters)
    except BadInput:
        return "the key is of no known form"
    if key.layout != key.transposes.replace("c", "t").upper():
        return "the signature and the parameters disagree on the transposes"
    if len(row.tuning) != 2 or not _TIME.fullmatch(row.tuning[1]):
        return f"the key is followed by {list(row.tuning)}; required a solution and milliseconds"
    solutions = _solutions(key, rocm)
    if not any(re.fullmatch(pattern, row.tuning[0]) for pattern in solutions):
        return f"the solution is {row.tuning[0]}; required {' or '.join(solutions)}"
    return None


def _solutions(key: Key, rocm: bool) -> list[str]:
    if not rocm:
        return ["Default", r"Gemm_Cublaslt_\w+"]
    solutions = ["Default"]
    if key.kind in ("Gemm", "GemmStridedBatched") and key.dtypes != ("tf32",):
        solutions.append(r"Gemm_Rocblas_-?\d+")
    if "complex" not in key.dtypes[0]:
        solutions.append(rf"Gemm_Hipblaslt_({key.layout}_)?\d+")
    return solutions
