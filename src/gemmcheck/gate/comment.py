"""The gate's document as a comment on a pull request: one screen, for a reader new to gemmcheck."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from gemmcheck.core.target import Target
from gemmcheck.core.triton_config import format_config
from gemmcheck.gate.render import FORWARDED, describe_coverage, describe_gain, table_of_configs
from gemmcheck.problem import Problem

Document = dict[str, Any]

_MOST_CAUSES = 3
_MOST_DIFF_LINES = 10
_MOST_NAMED = 4
_MOST_ROWS = 10
_LEGEND = "A config is named by its tile, GROUP\\_M (g), stages (s), warps (w) and AMD options."
_WIDTH = 110  # of a line of code
# What a kernel or a change with each kind of finding does.
_KINDS = {
    "wrong-result": "gives wrong results",
    "out-of-bounds": "accesses memory out of bounds",
    "race": "has a data race",
    "crash": "crashes",
    "compile-error": "does not compile",
    "no-mfma": "does not use the matrix cores",
    "over-lds": "needs more shared memory than the GPU has",
    "no-candidates": "leaves autotuning no Triton kernel",
    "slower": "is slower",
    "spills": "spills registers",
    "rewritten": "is altered by Inductor before it is compiled",
    "duplicate": "duplicates another config",
    "option-dropped": "has AMD options that torch does not pass on to Triton",
    "option-ignored": "has AMD options that do nothing on this architecture",
    "no-benefit": "gains nothing on the workload",
}


def as_markdown(document: Document) -> str:
    errors = _grouped(document, "error")
    paragraphs = [
        f"### gemmcheck gate: {document['verdict']}. {_headline(document, errors)}",
        "\n".join(f"- {line}" for line in _causes(document, errors)),
        *(_diff(document["source_diff"]) if errors or document["source_diff"] else _table(document)),
        *_repeat(errors),
        "\n".join(f"- {line}" for line in _background(document)),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _grouped(document: Document, severity: str) -> list[list[Document]]:
    """By kind and known issue, the gravest first."""
    groups: dict[tuple[str, str | None], list[Document]] = {}
    for each in document["findings"]:
        if each["severity"] == severity:
            groups.setdefault((each["kind"], each["known"]), []).append(each)
    return sorted(groups.values(), key=lambda group: [*_KINDS, group[0]["kind"]].index(group[0]["kind"]))


def _does(group: list[Document]) -> str:
    kind: str = group[0]["kind"]
    return _KINDS.get(kind, kind)


def _headline(document: Document, errors: list[list[Document]]) -> str:
    if errors:
        return f"With this change, a matrix multiplication {_does(errors[0])}"
    if document["verdict"] == "incomplete":
        return "No fault was found, but part of the change was not tested"
    if document["unchecked"]:
        return "Some kernels could not be tested, so the change is not known to be safe"
    if document["verdict"] == "needs-timing":
        return "The changed kernels that were run are correct; their speed was not measured"
    return "The changed kernels are correct and were timed" if document["benefit"] else "No kernel changes"


def _causes(document: Document, errors: list[list[Document]]) -> Iterator[str]:
    for group in errors[:_MOST_CAUSES]:
        first, others = group[0], len(group) - 1
        subject = f"Config `{format_config(first['config'])}`" if first["config"] else "It"
        where = f" for {_problem(first['problems'][0])}" if first["problems"] else ""
        condition = f", {FORWARDED}" * first["forwarded"]
        message = re.sub(r" \([\w-]+ trial\)|; they lie in .*", "", first["message"])
        more = f" The same goes for {others} more config{'s' * (others > 1)}." * bool(others)
        yield (
            f"{subject} **{_does(group)}**{where}{condition}: {_escaped(message, 240)}.{more}"
            + _known(document, first["known"])
        )
    if rest := errors[_MOST_CAUSES:]:
        yield f"Some other kernel {_listed(list(dict.fromkeys(map(_does, rest))))}."
    coverage = document["coverage"]
    if places := [f"{each['file']}:{each['line']}" for each in coverage["unreached"]]:
        yield f"No test ran these changed lines: {_escaped(_listed(places), 400)}."
    yield from (
        f"Not tested: {_escaped(each, 240)}." for each in [*coverage["gaps"], *document["unchecked"]][:2]
    )


def _problem(name: str) -> str:
    problem = Problem.parse(name)
    sizes = {"batch": problem.batch, "M": problem.m, "N": problem.n, "K": problem.k}
    sizes |= {name: getattr(problem, name) for name in ("alpha", "beta") if getattr(problem, name) != 1}
    placed = (each.name for each in problem.spec.operands if each.is_placed)
    is_dense = not any(any(problem.placement(name)) for name in placed)
    listed = ", ".join(f"{name}={size}" for name, size in sizes.items() if size is not None)
    return f"`{problem.op}` in {problem.dtype} with {listed}" + " and strided operands" * (not is_dense)


def _known(document: Document, name: str | None) -> str:
    if name is None:
        return ""
    issue = document["known_issues"].get(name, {})
    link = issue.get("link") or ""
    label = f"[known issue]({quote(link, safe=':/#?=&%')})" if link.startswith("https://") else "known issue"
    return f" This is a {label}: {_escaped(issue.get('title', name), 200)}."


def _diff(diff: Document | None) -> Iterator[str]:
    if diff:
        lines = [_shortened(line, _WIDTH) for line in diff["lines"][:_MOST_DIFF_LINES]]
        cut = len(diff["lines"]) - len(lines)
        more = f" ({cut} more lines are left out)" * bool(cut)
        yield f"How the generated code changes for {_problem(diff['problem'])}{more}:\n" + _block(
            lines, "diff"
        )


def _table(document: Document) -> Iterator[str]:
    """There is room for it where a list has changed and nothing fails."""
    if configs := document["configs"] + document["removed"]:
        table = table_of_configs(configs[:_MOST_ROWS], timed=document["benefit"] is not None)
        heading, *rows = ([_escaped(cell, _WIDTH) for cell in row] for row in table.rows)
        lines = [f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows]]
        cut = len(configs) - len(rows)
        yield "\n".join(lines)
        yield _LEGEND + f" {cut} more configs are left out." * bool(cut)


def _repeat(errors: list[list[Document]]) -> Iterator[str]:
    if command := next((each["command"] for group in errors for each in group if each["command"]), None):
        yield "To repeat it with the change applied, and get a script that needs only torch:\n" + _block(
            [f"{command} --repro repro.py"], "sh"
        )


def _background(document: Document) -> Iterator[str]:
    target = Target.from_json(document)
    where = f"an emulated {target.name}, not on hardware" if target.emulated else str(target)
    yield f"Compared {_side(document, 'new')} with {_side(document, 'base')}, on {_escaped(where, 100)}."
    counts = Counter(each["change"] for each in document["configs"] + document["removed"])
    changes = ", ".join(f"{count} {change}" for change, count in counts.items())
    yield f"Autotuning configs: {changes}. " * bool(changes) + describe_coverage(document["coverage"])
    if benefit := document["benefit"]:
        yield f"Time saved on the workload, with its 99% interval: {describe_gain(benefit['gain'])}."
    if warnings := _grouped(document, "warning"):
        yield f"Not a cause to fail: some config {_listed([_warning(document, each) for each in warnings])}."
    if notes := [each for each in document["notes"] if not each.startswith("Faults on the survey")]:
        yield f"{_escaped(' '.join(notes), 400)}."


def _warning(document: Document, group: list[Document]) -> str:
    link = document["known_issues"].get(group[0]["known"], {}).get("link") or ""
    is_old = group[0]["message"].endswith("has this too)")
    known = f" ([known issue]({quote(link, safe=':/#?=&%')}))" * link.startswith("https://")
    return _does(group) + " with or without the change" * is_old + known


def _side(document: Document, side: str) -> str:
    versions = document["side_versions"].get(side, {})
    names = {"torch": "torch", "inductor": "Inductor's files hash to", "triton": "Triton"}
    details = ", ".join(f"{name} {versions[key]}" for key, name in names.items() if key in versions)
    return _escaped(document[side], 120) + f" ({_escaped(details, 160)})" * bool(details)


def _listed(items: list[str]) -> str:
    cut = len(items) - _MOST_NAMED
    return "; ".join(items[:_MOST_NAMED]) + f"; and {cut} more" * (cut > 0)


def _block(lines: list[str], language: str) -> str:
    text = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _escaped(text: str, most: int) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&@#$]", r"\\\g<0>", _shortened(" ".join(text.split()).rstrip("."), most))


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
