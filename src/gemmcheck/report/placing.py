"""Gives each timing or cost finding to the candidate that it is about. In results.json it has only a test."""

import re
from typing import Any

Document = dict[str, Any]
_OLD_THRESHOLD = re.compile(r"at least \d+% more")  # files of the first release give no actual figure


def with_placed_findings(run: Document) -> Document:
    """A copy. Each such finding gains `ratio`, the factor by which its time or cost grew."""
    cases = run["baseline"]["cases"] if run["baseline"] else []
    owners = {finding["message"]: case for case in cases for finding in case["findings"]}
    return {**run, "tests": [_placed(test, owners) if test["findings"] else test for test in run["tests"]]}


def _placed(test: Document, owners: dict[str, Document]) -> Document:
    results = [
        {**_with_own_list(result), "candidates": list(map(_with_own_list, result["candidates"]))}
        for result in test["results"]
    ]
    rest: list[Document] = []
    for finding in test["findings"]:
        home = rest
        if case := owners.get(finding["message"]):
            name, finding = finding["facts"].get("candidate", case["winner"]), _with_ratio(finding, case)
            for result in results:
                if (result["problem"], result["backend"]) == (case["problem"], case["backend"]):
                    home = next((each for each in result["candidates"] if each["name"] == name), result)[
                        "findings"
                    ]
        home.append(finding)
    return {**test, "findings": rest, "results": results}


def _with_own_list(owner: Document) -> Document:
    return {**owner, "findings": list(owner["findings"])}


def _with_ratio(finding: Document, case: Document) -> Document:
    message, ratio = finding["message"], finding["facts"].get("ratio") or case["ratio"] or 1
    if _OLD_THRESHOLD.search(message):
        pairs = re.findall(r"(\d+) -> (\d+)", message.replace(",", ""))
        ratio = max((int(after) / max(int(before), 1) for before, after in pairs), default=ratio)
        message = _OLD_THRESHOLD.sub(f"up to {ratio - 1:.0%} more instructions", message)
    return {**finding, "message": message, "ratio": ratio}
