"""What is new in a run, grouped so that one fault is one entry, with what to do about each."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlencode

NO_CANDIDATE = "(no candidate)"
_BASELINE_ADVICE = "See what changed in the comparison below. If it is intended, accept a new baseline."
_ADVICE = {
    "wrong-result": "Repeat it. Errors along the tile's edge point to a mask, errors everywhere to a stride "
    "or the epilogue.",
    "out-of-bounds": "Repeat it, then check the named operand's masks and strides. On a GPU this can corrupt "
    "other tensors while the result is right.",
    "race": "Repeat it, then look for the missing wait, barrier or s_nop between the two named instructions.",
    "compile-error": "Repeat it with --keep DIR for the compiler's log. Autotuning loses this candidate.",
    "crash": "Repeat it alone, to tell a fault of this kernel from one of the machine.",
    "no-candidates": "Run `gemmcheck doctor`, then look for the filter in Inductor that drops every choice.",
    "slower": _BASELINE_ADVICE,
    "spills": _BASELINE_ADVICE,
    "occupancy": _BASELINE_ADVICE,
    "instructions": _BASELINE_ADVICE,
    "vanished": "Bring the case back, or accept a new baseline if it was removed on purpose.",
}
_USUAL_ADVICE = "Repeat it, and compare torch and Triton with those of the last run that passed."
_STALE_ADVICE = "Upstream may have fixed it. Narrow or remove its entry in fixtures/known_issues.toml."
_SYMPTOMS = ("symptom", "rule", "access", "operand")
_MOST_SHARED_KEYS = 4
_MOST_EXAMPLES = 50
_OF_NUMBERS = ("wrong-result", "out-of-bounds", "race", "crash", "compile-error")
_OF_SPEED = ("slower", "instructions", "spills", "occupancy", "vanished")


@dataclass(frozen=True)
class Example:
    place: str
    message: str
    address: str  # of its cell in the grid, if it has one


@dataclass(frozen=True)
class ReportEntry:
    title: str
    message: str = ""
    advice: str = ""
    command: str = ""
    extent: str = ""  # how far it reaches, and what the failing candidates share
    place: str = ""  # of the example that the message, picture and command belong to
    picture: list[str] | None = None
    others: list[Example] = field(default_factory=list)
    others_left_out: int = 0
    address: str = ""  # of the example's cell
    lines: list[str] = field(default_factory=list)  # of source and assembly, which the finding names
    source: str | None = None
    script: str | None = None
    anchor: str = ""
    fails: bool = True


@dataclass(frozen=True)
class Occurrence:
    finding: dict[str, Any]
    test: str
    result: dict[str, Any] = field(default_factory=dict)
    candidate: dict[str, Any] = field(default_factory=dict)

    @property
    def place(self) -> str:
        return " on ".join(filter(None, [self.candidate.get("name"), self.result.get("problem", self.test)]))

    @property
    def address(self) -> str:
        """As matrix.js reads it."""
        if not self.result:
            return ""
        cell = {"backend": self.result["backend"], "problem": self.result["problem"], "test": self.test}
        return f"#candidates?{urlencode({**cell, 'candidate': self.candidate.get('name', NO_CANDIDATE)})}"


def urgency(finding: dict[str, Any]) -> tuple[int, float]:
    """Lowest for wrong results, and among slowdowns and costs for the worst."""
    kind = finding["kind"]
    return [*_OF_NUMBERS, None, *_OF_SPEED].index(
        kind if kind in _OF_NUMBERS + _OF_SPEED else None
    ), -finding.get("ratio", 1)


def quoted_lines(finding: dict[str, Any]) -> list[str]:
    lines = []
    for each in finding.get("places", ()):
        lines += [f"source line {each['source_line']}: {each['source']}"] * bool(each["source"])
        lines += [f"assembly line {each['assembly_line']}: {each['instruction']}"] * bool(
            each["assembly_line"]
        )
    return lines


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def occurrences(test: dict[str, Any]) -> Iterator[Occurrence]:
    yield from (Occurrence(finding, test["id"]) for finding in test["findings"])
    for result in test["results"]:
        yield from (Occurrence(finding, test["id"], result) for finding in result["findings"])
        for candidate in result["candidates"]:
            yield from (
                Occurrence(finding, test["id"], result, candidate) for finding in candidate["findings"]
            )


def new_entries(run: dict[str, Any]) -> list[ReportEntry]:
    """Wrong results come first, then the worst slowdown.

    A failed test has its own entry unless a new finding explains it.
    """
    groups: dict[tuple[str, ...], list[Occurrence]] = defaultdict(list)
    failed_tests = []
    for test in run["tests"]:
        new = [each for each in occurrences(test) if not each.finding["known"]]
        for each in new:
            groups[_likeness(each)].append(each)
        if test["outcome"] == "failed" and not new and test["message"] != run["stopped"]:
            failed_tests.append(
                ReportEntry("test failed", test["message"], place=test["id"], command=rerun(run, test["id"]))
            )
    entries = [
        *(group_entry(run, group) for group in sorted(groups.values(), key=_urgency)),
        *(ReportEntry("pytest error", error) for error in run["errors"]),
        *failed_tests,
        *(
            ReportEntry("known issue no longer reproduces", advice=_STALE_ADVICE, place=name, fails=False)
            for name in run["stale_known_issues"]
        ),
    ]
    seen: Counter[str] = Counter()
    for index, entry in enumerate(entries):
        name = re.sub(r"\W+", "-", entry.title)
        seen[name] += 1
        entries[index] = replace(entry, anchor=f"new-{name}" + f"-{seen[name]}" * (seen[name] > 1))
    return entries


def _urgency(group: list[Occurrence]) -> tuple[int, float, int]:
    return *min(urgency(each.finding) for each in group), -len(group)


def group_entry(run: dict[str, Any], group: list[Occurrence]) -> ReportEntry:
    """Its example is the worst slowdown, or else one that has a script."""
    first, *others = sorted(
        group, key=lambda each: (-each.finding.get("ratio", 1), not each.finding.get("script"))
    )
    command = (first.candidate or first.result).get("command") if "ratio" not in first.finding else None
    kind, backend, op, *_ = _likeness(first)
    return ReportEntry(
        title=f"{kind} in {backend} {op}" if backend else kind,
        message=first.finding["message"],
        advice=_ADVICE.get(kind, _USUAL_ADVICE),
        command=command or rerun(run, first.test),
        extent=_extent(group),
        place=first.place,
        picture=first.finding["picture"],
        others=[
            Example(each.place, each.finding["message"], each.address) for each in others[:_MOST_EXAMPLES]
        ],
        others_left_out=len(others[_MOST_EXAMPLES:]),
        address=first.address,
        lines=quoted_lines(first.finding),
        source=first.finding.get("source"),
        script=first.finding.get("script"),
    )


def _likeness(occurrence: Occurrence) -> tuple[str, ...]:
    finding, result = occurrence.finding, occurrence.result
    symptoms = (str(finding["facts"].get(name)) for name in _SYMPTOMS)
    return finding["kind"], result.get("backend", ""), result.get("problem", "").partition("-")[0], *symptoms


def _extent(group: list[Occurrence]) -> str:
    counts = {
        "candidate": len({each.candidate["name"] for each in group if each.candidate}),
        "problem": len({each.result["problem"] for each in group if each.result}),
        "test": len({each.test for each in group}),
    }
    reach = ", ".join(count(number, noun) for noun, number in counts.items() if number)
    shared = _shared_config(group) if counts["candidate"] > 1 and "ratio" not in group[0].finding else []
    clue = f" All of these candidates have {', '.join(shared)}." if shared else ""
    return f"{count(len(group), 'finding')}: {reach}.{clue}"


def _shared_config(group: list[Occurrence]) -> list[str]:
    """The settings that all failing candidates share and that most passing ones, on these problems, lack."""
    failing = [each.candidate["config"] for each in group if each.candidate]
    results = {id(each.result): each.result for each in group if each.result}.values()
    passing = [
        each["config"] for result in results for each in result["candidates"] if each["status"] == "passed"
    ]
    common = {
        key: value for key, value in failing[0].items() if all(each.get(key) == value for each in failing)
    }
    also_passing = {key: sum(each.get(key) == value for each in passing) for key, value in common.items()}
    telling = sorted(
        (key for key in common if 2 * also_passing[key] < len(passing)), key=also_passing.__getitem__
    )
    return [f"{key}={common[key]}" for key in telling[:_MOST_SHARED_KEYS]]


def rerun(run: dict[str, Any], test: str) -> str:
    """An entry about the whole run, such as a vanished case, has no test to repeat."""
    settings = "".join(f"{name}={shlex.quote(value)} " for name, value in run.get("variables", {}).items())
    return f"{settings}gemmcheck run {shlex.join([test, *run['arguments']])}" if "::" in test else ""
