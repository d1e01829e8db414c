"""summary.md: short enough for a CI job's summary or a pull request comment.

Whatever a file, a test or a compiler wrote stands in a code span or block if it could be taken for markup.
"""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from gemmcheck.report.baseline import BaselineTable
from gemmcheck.report.findings import ReportEntry
from gemmcheck.report.overview import Overview

_PLAIN = re.compile(r"[A-Za-z0-9][A-Za-z0-9 ,.;:=+%'()-]*")
_ACTIVE = re.compile(r"^\d+[.)]( |$)|www\.|:[\w+-]*[a-z][\w+-]*:|gh-\d", re.IGNORECASE)  # lists, links, emoji
_MOST_ENTRIES = 15
_MOST_CHARACTERS = {"span": 200, "block": 1500}


def render(overview: Overview) -> str:
    return "\n\n".join(filter(None, _paragraphs(overview))) + "\n"


def _paragraphs(overview: Overview) -> Iterator[str]:
    run = overview.run
    yield f"# gemmcheck: {overview.headline}"
    if run["stopped"]:
        yield f"**The run is incomplete:** {_prose(run['stopped'])}"
    yield _list([_prose(line) for line in overview.setting])
    yield "\n".join(
        f"* **{name}:** " + ", ".join(f"{number:,} {label}" for label, number in counts.items())
        for name, counts in overview.totals.items()
    )
    if overview.new:
        yield "## New"
        for entry in overview.new[:_MOST_ENTRIES]:
            yield from _entry(entry)
        yield _more(overview.new)
    if overview.comparison:
        yield from _comparison(overview.comparison)
    known = [
        f"{_span(each.id)}: {_prose(each.title)}. {_prose(each.example.extent)}"
        + (f" [Upstream report]({quote(each.link, safe=':/#?=&%')})" if each.link else "")
        for each in overview.known
    ]
    sections = {
        "Not checked": [f"{gap.what}: {_prose(gap.reason)}" for gap in overview.gaps],
        "Known issues": known,
        "Notes": [_prose(note) for note in run["notes"]],
    }
    for title, items in sections.items():
        if items:
            yield f"## {title}\n\n{_list(items)}"


def _entry(entry: ReportEntry) -> Iterator[str]:
    yield f"### {_prose(entry.title)}"
    yield _prose(entry.extent)
    yield _block("\n".join(filter(None, [entry.place, entry.message, *entry.lines])))
    yield entry.advice
    yield _block(entry.command)


def _comparison(comparison: BaselineTable) -> Iterator[str]:
    yield f"## {comparison.title} against the baseline"
    yield ", ".join(f"{number} {verdict}" for verdict, number in comparison.counts.items())
    yield _list([_prose(line) for line in comparison.setting])
    if rows := [row for row in comparison.rows if row.verdict != "same"]:
        units = [f"{side}, {comparison.unit}" for side in ("Baseline", "Now")]
        table = [["Problem", "Backend", "Verdict", *units, "Change", "Remarks"], ["---"] * 7]
        for row in rows[:_MOST_ENTRIES]:
            figures = [row.verdict, row.old, row.new, row.change]
            table.append([_span(row.problem), _prose(row.backend), *figures, _prose("; ".join(row.remarks))])
        yield "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in table)
        yield _more(rows)
        yield comparison.caveat


def _list(items: Sequence[str]) -> str:
    return "\n".join(f"- {item}" for item in [*items[:_MOST_ENTRIES], _more(items)] if item)


def _more(items: Sequence[object]) -> str:
    return f"{len(items) - _MOST_ENTRIES:,} more are in index.html." if len(items) > _MOST_ENTRIES else ""


def _prose(text: str) -> str:
    """Text that holds nothing that Markdown or GitHub acts on can do without a code span."""
    plain = _PLAIN.fullmatch(text) and not _ACTIVE.search(text) and len(text) <= _MOST_CHARACTERS["span"]
    return text if plain else _span(text)


def _span(text: str) -> str:
    text = _shortened(" ".join(text.split()), _MOST_CHARACTERS["span"])
    fence, space = _fence(text, 1), " " * ("`" in text)
    return text and f"{fence}{space}{text}{space}{fence}"


def _block(text: str) -> str:
    text = _shortened(text, _MOST_CHARACTERS["block"])
    return text and f"{_fence(text, 3)}\n{text}\n{_fence(text, 3)}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _shortened(text: str, most: int) -> str:
    """Keeps both ends: a traceback's cause is at its end."""
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"
