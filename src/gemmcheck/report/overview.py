"""What summary.md and index.html both say about a run."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from gemmcheck.checker.text import describe_target
from gemmcheck.core.target import Target
from gemmcheck.report.baseline import BaselineTable
from gemmcheck.report.findings import ReportEntry, count, group_entry, new_entries, occurrences
from gemmcheck.report.placing import with_placed_findings

_KNOWN = "with a known issue"


@dataclass(frozen=True)
class NotChecked:
    what: str
    reason: str
    names: list[str]


def gaps(run: dict[str, Any]) -> list[NotChecked]:
    not_run = set(run["not_run"])
    skipped, unchecked = defaultdict(list), defaultdict(list)
    sampled, unselected = [], []
    for test in run["tests"]:
        if test["outcome"] == "skipped" and test["id"] not in not_run:
            skipped[test["message"]].append(test["id"])
        for result in test["results"]:
            problem, candidates = result["problem"], result["candidates"]
            for each in candidates:
                if each["status"] == "unchecked":
                    unchecked[each["reason"]].append(f"{each['name']} on {problem}")
            if shares := [each["share"] for each in candidates if each["share"] < 1]:
                sampled.append(f"{problem}: as little as {100 * min(shares):.2g}% of the workgroups")
            if len(candidates) < result["offered"]:
                unselected.append(
                    f"{problem}: {len(candidates)} of {result['offered']} ({result['backend']})"
                )
    found = [
        ("test", "did not run", run["stopped"], run["not_run"]),
        *(("candidate", "unchecked", reason, names) for reason, names in unchecked.items()),
        *(("test", "skipped", reason, names) for reason, names in skipped.items()),
        ("problem", "sampled", "too large to emulate whole", sampled),
        ("problem", "checked on some candidates only", "the test chose among those offered", unselected),
    ]
    listed = [
        NotChecked(f"{count(len(names), noun)} {fate}", reason, names)
        for noun, fate, reason, names in found
        if names
    ]
    deselected = run.get("deselected", {}).items()
    return listed + [
        NotChecked(f"{count(number, 'test')} deselected", reason, []) for reason, number in deselected
    ]


@dataclass(frozen=True)
class KnownIssueEntry:
    id: str
    title: str
    link: str | None
    repro: str
    example: ReportEntry


class Overview:
    def __init__(self, run: dict[str, Any]) -> None:
        self.run = run = with_placed_findings(run)
        self.new = new_entries(run)
        self.known = _known(run)
        self.gaps = gaps(run)
        self.comparison = BaselineTable(run["baseline"]) if run["baseline"] else None
        self.targets = [Target.from_json(each) for each in [run, *run["other_targets"]] if each["target"]]

    @property
    def headline(self) -> str:
        run = self.run
        if run["verdict"] != "fail":
            return "Passed: nothing new" if run["verdict"] == "pass" else "Incomplete: this is not a pass"
        findings = sum(not finding["known"] for finding in run["findings"])
        failed = sum(test["outcome"] == "failed" for test in run["tests"])
        parts = [count(findings, "new finding")] * bool(findings) + [count(failed, "failed test")] * bool(
            failed
        )
        return f"Failed: {', '.join(parts) or 'see the output of pytest'}"

    @property
    def setting(self) -> list[str]:
        run = self.run
        return [
            *map(describe_target, self.targets),
            *run["toolchains"],
            f"{run['tier']} tier{', strict' * run['strict']}, seed {run['seed']}; "
            f"started {run['started'].replace('T', ' ').replace('+00:00', ' UTC')}, "
            f"took {timedelta(seconds=round(run['seconds']))}",
        ]

    @property
    def totals(self) -> dict[str, dict[str, int]]:
        run = self.run
        not_run = set(run["not_run"])
        outcomes = Counter(test["outcome"] for test in run["tests"] if test["id"] not in not_run)
        statuses = Counter(
            _status(each, strict=run["strict"])
            for test in run["tests"]
            for result in test["results"]
            for each in result["candidates"]
        )
        labels = ("passed", "failed", _KNOWN, "rejected", "unchecked")
        return {
            "tests": {
                **{name: outcomes[name] for name in ("passed", "failed")},
                _KNOWN: outcomes["xfailed"],
                "skipped": outcomes["skipped"],
                "not run": len(not_run),
            },
            "candidates": {label: statuses[label] for label in labels},
            "distinct kernels executed": run["kernels_by_backend"],
        }


def _status(candidate: dict[str, Any], *, strict: bool) -> str:
    is_known = candidate["findings"] and all(each["known"] for each in candidate["findings"])
    return _KNOWN if candidate["status"] == "failed" and is_known and not strict else candidate["status"]


def _known(run: dict[str, Any]) -> list[KnownIssueEntry]:
    groups = defaultdict(list)
    for test in run["tests"]:
        for each in occurrences(test):
            if each.finding["known"]:
                groups[each.finding["known"]].append(each)
    known = []
    for name, group in sorted(groups.items()):
        issue = run["known_issues"].get(name, {})
        link = issue.get("link") or ""
        link = link if link.startswith("https://") else None
        known.append(
            KnownIssueEntry(
                name, issue.get("title", ""), link, issue.get("repro", ""), group_entry(run, group)
            )
        )
    return known
