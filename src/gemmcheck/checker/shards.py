"""Executes every workgroup of a large problem, as many jobs that the workers share."""

import math
from collections import Counter
from collections.abc import Sequence

from gemmcheck.checker.jobs import add_findings
from gemmcheck.core.candidate import Candidate, Shard
from gemmcheck.core.results import CandidateResult
from gemmcheck.devices.budget import EmulationBudget

_SLOWEST = 100  # times the estimate for one trial, after which a job has run out of time


def shards_of(candidate: Candidate) -> tuple[list[Shard], float]:
    """With the time limit of each."""
    budget = EmulationBudget(candidate)
    seconds = budget.tiles * budget.tile_seconds / budget.shards
    shards = [Shard(number, budget.shards) for number in range(budget.shards)]
    return shards, candidate.time_limit + _SLOWEST * seconds


def joined(results: Sequence[CandidateResult]) -> CandidateResult:
    """It has passed only if every shard has."""
    whole = next((each for each in results if each.executed), results[0])
    for other in (each for each in results if each is not whole):
        add_findings(whole, other.findings)
        whole.reason = whole.reason or other.reason
        whole.instructions = dict(Counter(whole.instructions) + Counter(other.instructions))
        whole.share = min(whole.share + other.share * other.executed, 1)
        for code, blocks in other.blocks.items():
            mine = whole.blocks.setdefault(code, blocks)
            mine["missed"] = sorted(set(mine["missed"]) & set(blocks["missed"]))
    statuses = {each.status for each in results}
    whole.status = next(each for each in ("failed", "unchecked", "rejected", "passed") if each in statuses)
    if math.isclose(whole.share, 1, rel_tol=1e-10):
        whole.share = 1.0
    return whole
