"""What each emulated candidate costs, and whether that grew. Costs are exact, and they are not times."""

from collections.abc import Iterator

from gemmcheck.core.results import CandidateResult, Finding, ProblemResult
from gemmcheck.timing.baseline import Cost, CostCase, Trend
from gemmcheck.timing.comparison import CaseResult

_MORE_INSTRUCTIONS_PERCENT = 5


def case_of(result: ProblemResult) -> CostCase | None:
    """The costs of the candidates that compute the right result; None if there is none."""
    candidates = {
        each.name: Cost(
            each.code,
            **each.resources,
            mfma_instructions=each.instructions.get("mfma", 0),
            memory_instructions=each.instructions.get("memory", 0),
            total_instructions=each.instructions["total"],
        )
        for each in result.executed
        if each.code and each.resources and each.instructions and _is_right(each)
    }
    return (
        CostCase(problem=result.problem, backend=result.backend, candidates=candidates)
        if candidates
        else None
    )


def _is_right(candidate: CandidateResult) -> bool:
    """A known race leaves the emulated result right, and default tiles that have one must stay tracked."""
    return candidate.status != "unchecked" and all(
        each.known and each.kind == "race" for each in candidate.findings
    )


def judge(old: CostCase | None, new: CostCase) -> CaseResult:
    case_result = CaseResult(problem=str(new.problem), backend=new.backend, verdict="new", new=new.figure)
    if old is None:
        return case_result
    improved = recompiled = 0
    for name, before in old.candidates.items():
        after = new.candidates.get(name)
        rises = [
            ("vanished", "is in the baseline, but no longer runs or no longer gives the right result", 1.0)
        ]
        if after:
            rises = list(_rises(before, after))
            improved += any(_rises(after, before))
            recompiled += after.code != before.code
        case_result.findings += [
            Finding(kind, f"{name} on {new.problem} {text}", facts={"candidate": name, "ratio": ratio})
            for kind, text, ratio in rises
        ]
    added = len(new.candidates.keys() - old.candidates.keys())
    case_result.verdict = "worse" if case_result.findings else "better" if improved else "same"
    case_result.trend = Trend(case_result.verdict)
    case_result.old, case_result.ratio = old.figure, new.figure / max(old.figure, 1)
    case_result.changed = "code" if recompiled else "neither"
    case_result.note = (
        f"{len(new.candidates)} candidates, {recompiled} with changed machine code, {added} new"
    )
    return case_result


def _rises(old: Cost, new: Cost) -> Iterator[tuple[str, str, float]]:
    """Each kind of finding with its text, and the factor by which that cost grew."""
    for sort, before, after in (
        ("VGPRs", old.spills, new.spills),
        ("SGPRs", old.sgpr_spills, new.sgpr_spills),
    ):
        if after > before:
            yield "spills", f"spills {after} {sort}, up from {before}", after / max(before, 1)
    if new.occupancy < old.occupancy:
        causes = f"VGPRs {old.vgprs} -> {new.vgprs}, LDS bytes {old.lds_bytes} -> {new.lds_bytes}"
        yield (
            "occupancy",
            f"fits {new.occupancy} waves in a compute unit, down from {old.occupancy} ({causes})",
            old.occupancy / max(new.occupancy, 1),
        )
    grown = [
        (
            after / max(before, 1),
            f"{sort} {before:,} -> {after:,}" + (f" ({after / before - 1:+.0%})" if before else ""),
        )
        for sort, before, after in (
            ("total", old.total_instructions, new.total_instructions),
            ("MFMA", old.mfma_instructions, new.mfma_instructions),
            ("memory", old.memory_instructions, new.memory_instructions),
        )
        if after > before and 100 * (after - before) >= _MORE_INSTRUCTIONS_PERCENT * before
    ]
    if grown:
        yield (
            "instructions",
            f"executes more instructions: {', '.join(text for _, text in grown)}",
            max(grown)[0],
        )
