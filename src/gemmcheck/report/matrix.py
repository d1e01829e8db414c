"""The data behind the page's grid of candidates against problems. Each distinct text is stored once."""

from itertools import takewhile
from typing import Any

from gemmcheck.report.findings import NO_CANDIDATE, quoted_lines, rerun, urgency

# From least to most worrying; matrix.js has the same order.
_STATES = ("rejected", "passed", "known", "unchecked", "new")
_MOST_PICTURES = 2000  # distinct ones, of a kilobyte each


class _Texts:
    def __init__(self) -> None:
        self.numbers = {"": 0}
        self._pictures: set[str] = set()

    def number(self, text: str | None) -> int:
        return self.numbers.setdefault(text or "", len(self.numbers))

    def picture(self, rows: list[str] | None) -> int:
        text = " ".join(rows or ())
        if len(self._pictures) < _MOST_PICTURES:
            self._pictures.add(text)
        return self.number(text if text in self._pictures or not text else "The picture is in results.json.")


def pack(run: dict[str, Any]) -> dict[str, Any]:
    """The most worrying problems come first, and so get their pictures."""
    results = [(test["id"], result) for test in run["tests"] for result in test["results"]]
    results.sort(key=lambda pair: (-_worst(pair[1]), _urgency(pair[1])))
    texts = _Texts()
    rows = [_row(run, test, result, texts) for test, result in results]
    return {"rows": rows, "texts": list(texts.numbers)}


def _urgency(result: dict[str, Any]) -> tuple[int, float]:
    findings = (each for owner in (result, *result["candidates"]) for each in owner["findings"])
    return min(map(urgency, findings), default=(0, 0))


def _row(run: dict[str, Any], test: str, result: dict[str, Any], texts: _Texts) -> dict[str, Any]:
    # Only its test repeats a comparison with the baseline.
    commands = [
        rerun(run, test) if any("ratio" in finding for finding in each["findings"]) else each["command"]
        for each in result["candidates"]
    ]
    # The candidates' commands differ only at their ends, which other problems repeat.
    columns = zip(*(command.split(" ") for command in commands), strict=False)
    start = " ".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns))
    cells = [
        [
            texts.number(each["name"]),
            _state(each),
            texts.number(command.removeprefix(start)),
            texts.number(_facts(each)),
            _findings(each, texts),
            texts.number(" ".join(f"{key}={value}" for key, value in each["config"].items())),
        ]
        for each, command in zip(result["candidates"], commands, strict=True)
    ]
    if result["findings"]:
        cells.append([texts.number(NO_CANDIDATE), _state(result), None, 0, _findings(result, texts), 0])
    return {
        "problem": result["problem"],
        "backend": result["backend"],
        "test": texts.number(test),
        "command": result["command"],
        "start": start,
        "state": _worst(result),
        "cells": cells,
    }


def _state(owner: dict[str, Any]) -> int:
    """Of a candidate, or of the findings that belong to a problem itself."""
    if owner["findings"]:
        return _STATES.index("known" if all(each["known"] for each in owner["findings"]) else "new")
    return _STATES.index(owner.get("status", "passed"))


def _worst(result: dict[str, Any]) -> int:
    return max(map(_state, [result, *result["candidates"]]))


def _findings(owner: dict[str, Any], texts: _Texts) -> list[list[int]]:
    return [
        [
            *(texts.number(each[key]) for key in ("kind", "known", "message")),
            texts.picture(each["picture"]),
            *map(texts.number, ("\n".join(quoted_lines(each)), each.get("source"), each.get("script"))),
        ]
        for each in owner["findings"]
    ]


def _facts(candidate: dict[str, Any]) -> str:
    lines = [
        candidate["reason"],
        ", ".join(candidate["mfma"]),
        ", ".join(f"{name} {value}" for name, value in candidate["resources"].items()),
        f"{100 * candidate['share']:.2g}% of the workgroups were executed" if candidate["share"] < 1 else "",
        candidate.get("sample"),
    ]
    return "\n".join(filter(None, lines))
