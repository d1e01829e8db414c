"""What a run did not check, by reason."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from gemmcheck.report.findings import count


@dataclass(frozen=True)
class Gap:
    what: str
    reason: str
    names: list[str]


def gaps(run: dict[str, Any]) -> list[Gap]:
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
    return [
        Gap(f"{count(len(names), noun)} {fate}", reason, names)
        for noun, fate, reason, names in found
        if names
    ]
