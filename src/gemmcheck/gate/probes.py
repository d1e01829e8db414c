"""The problems on which configs are tried: round and ragged, and too large for Inductor to clamp a tile."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from gemmcheck import workloads
from gemmcheck.core.target import Target
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.problem import OPS, Problem
from gemmcheck.problem.layouts import arranged
from gemmcheck.support.errors import BadInput, CannotCheck
from gemmcheck.workloads.values import Defaults

MAX_WORKLOAD = 200
_SIDES = (256, 512, 1024, 2048)
_TF32_FLOOR = 512  # Inductor asks for TF32 only where N and K reach this
_IN_TF32 = (0, 3, 4)  # one for each op, round and ragged: but for the MFMA, its kernels are those of f32


def probes(configs: Sequence[TritonConfig], target: Target) -> list[Problem]:
    """The same sizes come in every dtype before the next ones do."""
    m = _side(config.BLOCK_M for config in configs)
    n = _side(config.BLOCK_N for config in configs)
    k = 2 * _side(config.BLOCK_K for config in configs)  # a loop of one round is not pipelined
    dtypes = [dtype for dtype in OPS["mm"].dtypes if dtype != "tf32" or target.has_tf32]
    by_dtype = [_in(dtype, m, max(n, _TF32_FLOOR) if dtype == "tf32" else n, k) for dtype in dtypes]
    return [
        problem
        for number, same_sizes in enumerate(zip(*by_dtype, strict=True))
        for problem in same_sizes
        if not problem.tf32 or number in _IN_TF32
    ]


def _in(dtype: str, m: int, n: int, k: int) -> list[Problem]:
    """Odd sizes rule out vector loads; ragged multiples of 16 keep them, under masks."""
    return [
        Problem("mm", dtype, m, n, k),
        Problem("mm", dtype, m + 37, n + 11, k + 19),
        arranged(Problem("addmm", dtype, m, n, k), b="transposed"),
        arranged(Problem("addmm", dtype, m + 8, n + 48, k + 16, alpha=2, beta=0.5), b="transposed"),
        Problem("bmm", dtype, m, n, k, batch=2),
        arranged(Problem("bmm", dtype, m + 16, n + 16, k + 16, batch=2), a="transposed"),
    ]


def _side(blocks: Iterable[int]) -> int:
    largest = max(blocks, default=0)
    return next((side for side in _SIDES if side >= largest), _SIDES[-1])


def clamps(problem: Problem, config: TritonConfig) -> bool:
    """Whether the problem is smaller than the tile, among tiles that some probe would not clamp."""
    pairs = ((problem.m, config.BLOCK_M), (problem.n, config.BLOCK_N), (problem.k, config.BLOCK_K))
    return any(size < min(block, _SIDES[-1]) for size, block in pairs)


def read_workload(
    paths: Sequence[Path], defaults: Defaults = Defaults()
) -> tuple[dict[Problem, int], list[str]]:
    """The call counts of the problems that have a config to choose, and notes on the rest."""
    if not paths:
        return {}, []
    workload, path = workloads.read(*paths, defaults=defaults), ", ".join(map(str, paths))
    calls = {problem: count for problem, count in workload.calls.items() if problem.flops}
    if not calls:
        raise BadInput(f"{path}: none of its GEMMs can be checked; `gemmcheck shapes` says why")
    if len(calls) > MAX_WORKLOAD:
        raise BadInput(f"{path}: has {len(calls)} distinct problems; the gate's limit is {MAX_WORKLOAD}")
    notes = [f"{path}: {note}" for note in workload.notes]
    if left_out := len(workload.entries) - len(calls) + len(workload.skipped):
        notes.append(f"{path}: {left_out} of its GEMMs are left out; `gemmcheck shapes` says why")
    return calls, notes


def comparable(calls: dict[Problem, int], target: Target) -> tuple[dict[Problem, int], list[str]]:
    """Those whose templates can run by themselves on the target, and a note on each of the others."""
    fused = "its conversion is fused into the template, which the gate checks on its own problems only"
    reasons = {
        problem: target.refusal(problem) or (fused if problem.spec.is_plain and problem.is_special else None)
        for problem in calls
    }
    notes = [f"{problem} is left out: {reason}" for problem, reason in reasons.items() if reason]
    if calls and len(notes) == len(calls):
        raise CannotCheck(f"no problem of the workload can be compared; {notes[0]}")
    return {problem: count for problem, count in calls.items() if not reasons[problem]}, notes
