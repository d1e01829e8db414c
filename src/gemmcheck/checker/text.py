"""Results as text: what was seen, what was required, and the command that repeats it."""

from collections import Counter
from collections.abc import Iterable

from gemmcheck.core.results import STATUSES, CandidateResult, Finding, ProblemResult
from gemmcheck.core.target import Target

_MOST_CANDIDATES = 5


def describe_target(target: Target) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in target.versions.items())
    origami = "; Origami is turned off here, so its picks are not checked" * ("origami" in target.versions)
    return f"target {target}; {versions}{origami}"


def describe_finding(finding: Finding) -> str:
    known = f" (known issue {finding.known})" if finding.known else ""
    lines = {each["source_line"]: each["source"] for each in finding.places if each["source"]}
    quoted = "".join(f"\n    source line {number}: {text}" for number, text in lines.items())
    return f"{finding.kind}{known}: {finding.message}{quoted}"


def describe_counts(candidates: Iterable[CandidateResult]) -> str:
    counts = Counter(candidate.status for candidate in candidates)
    return ", ".join(f"{counts[status]} {status}" for status in STATUSES)


def describe_trouble(result: ProblemResult, *, with_known: bool) -> str:
    """The findings and the unchecked candidates; empty if there are none."""

    def shown(findings: list[Finding]) -> list[str]:
        return [describe_finding(finding) for finding in findings if with_known or not finding.known]

    entries = [(str(result.problem), shown(result.own_findings), result.command)]
    # New findings go first, so that known ones cannot crowd them out.
    for candidate in sorted(
        result.candidates, key=lambda each: all(finding.known for finding in each.findings)
    ):
        lines = shown(candidate.findings) + [f"unchecked: {candidate.reason}"] * (
            bool(candidate.reason) and candidate.status != "rejected"
        )
        lines += [f"files: {candidate.kept}"] * bool(lines and candidate.kept)
        entries.append((f"{candidate.name} on {result.problem}", lines, candidate.command))
    entries = [entry for entry in entries if entry[1]]
    blocks = [
        "\n  ".join([title, *lines, *[f"repeat: {command}"] * bool(command)])
        for title, lines, command in entries
    ]
    if len(blocks) > _MOST_CANDIDATES:
        names = ", ".join(title.partition(" ")[0] for title, _, _ in entries[_MOST_CANDIDATES:][:40])
        blocks[_MOST_CANDIDATES:] = [f"and {len(blocks) - _MOST_CANDIDATES} more: {names}"]
    return "\n".join(blocks)
