"""The gate's document as text for a terminal."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gemmcheck.checker.text import describe_target
from gemmcheck.core.target import Target
from gemmcheck.core.triton_config import config_label

FORWARDED = "once torch passes the config's AMD options on to Triton, which this release does not"
_MOST_FINDINGS = 60


@dataclass(frozen=True)
class TextTable:
    rows: list[list[str]]  # the first is the heading


@dataclass(frozen=True)
class _Item:
    text: str
    command: str | None = None


_Block = str | TextTable | list[_Item]


def as_text(document: dict[str, Any]) -> str:
    def render(block: _Block) -> str:
        if isinstance(block, TextTable):
            widths = [max(map(len, column)) for column in zip(*block.rows, strict=True)]
            return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in block.rows)
        if isinstance(block, list):
            return "\n".join(
                each.text + (f"\n  repeat: {each.command}" if each.command else "") for each in block
            )
        return block

    return "\n\n".join([*map(render, _blocks(document)), _verdict(document)])


def _verdict(document: dict[str, Any]) -> str:
    if document["verdict"] == "fail":
        kinds = dict.fromkeys(each["kind"] for each in document["findings"] if each["severity"] == "error")
        reason = ", ".join(kinds)
    elif document["verdict"] == "incomplete":
        reason = "no fault was found, but the change was not covered whole"
    elif document["unchecked"]:
        reason = "not everything could be checked, so it is not known to be safe"
    elif document["verdict"] == "needs-timing":
        reason = "safe, but untimed; run it on a GPU with --shapes"
    else:
        reason = "safe and timed" if document["benefit"] else "no kernel changes"
    return f"{document['verdict']} ({reason})"


def _blocks(document: dict[str, Any]) -> Iterator[_Block]:
    yield f"{document['new']} against {document['base']}; {describe_target(Target.from_json(document))}"
    yield from document["notes"]
    if configs := document["configs"] + document["removed"]:
        yield table_of_configs(configs, timed=document["benefit"] is not None)
    findings = sorted(document["findings"], key=lambda each: each["severity"])
    items = [_Item(f"unchecked: {reason}") for reason in document["unchecked"][:3]] + list(
        map(_finding, findings)
    )
    if items:
        yield _shortened(items)
    yield from _coverage(document["coverage"])
    if cost := document["compile_time"]:
        yield (
            f"Compile time: {cost['seconds']:+.1f} s on one core to autotune {cost['problem']}, "
            f"with {cost['kernels_after']} kernels where the base has {cost['kernels_before']}."
        )
    if document["benefit"]:
        yield from _benefit(document["benefit"])


def describe_coverage(coverage: dict[str, Any]) -> str:
    sentences = [f"Covered: {coverage['problems']} problem{'s' * (coverage['problems'] != 1)}."]
    for name, key in (("template kernels", "kernels"), ("whole functions", "functions")):
        compared, differing, executed = (
            coverage[key][each] for each in ("compared", "differing", "executed")
        )
        if differing:
            share = f"{executed} of those ({executed / differing:.0%}) were executed"
            sentences.append(f"{differing} of the {compared} {name} compared differ, and {share}.")
        elif compared:
            sentences.append(f"None of the {compared} {name} compared differs.")
    if coverage["changed_lines"] is not None:
        sentences.append(f"Lines of Inductor's code that changed: {coverage['changed_lines']}.")
    return " ".join(sentences)


def _coverage(coverage: dict[str, Any]) -> Iterator[_Block]:
    yield describe_coverage(coverage)
    places = (
        f"{each['file']}:{each['line']}" + " of the base" * each["removed"] for each in coverage["unreached"]
    )
    items = [_Item(f"incomplete: {gap}") for gap in coverage["gaps"]]
    if items := items + [_Item(f"not reached: {place}") for place in places]:
        yield _shortened(items)


def _shortened(items: list[_Item]) -> list[_Item]:
    if len(items) <= _MOST_FINDINGS:
        return items
    return [*items[:_MOST_FINDINGS], _Item(f"and {len(items) - _MOST_FINDINGS} more, which --json lists")]


def table_of_configs(configs: list[dict[str, Any]], *, timed: bool) -> TextTable:
    """Resources range over the problems, with and without forwarded options."""
    resources = {"VGPRs": "vgprs", "spills": "spills", "LDS bytes": "lds_bytes", "waves/CU": "occupancy"}
    if not any(kernel["resources"] for each in configs for kernel in each["kernels"]):
        resources = {}
    rows = [["config", "change", *resources, "build s", *["wins", "gain"] * timed, "findings"]]
    for each in configs:
        kernels = each["kernels"]
        rows.append(
            [
                config_label(each["config"]),
                each["change"],
                *(
                    _span([one["resources"][key] for one in kernels if one["resources"]])
                    for key in resources.values()
                ),
                _span([round(one["build_seconds"], 1) for one in kernels if one["build_seconds"]]),
                *[str(each["wins"]), describe_gain(each["gain"])] * timed,
                ", ".join(dict.fromkeys(finding["kind"] for finding in each["findings"])),
            ]
        )
    return TextTable(rows)


def _span(values: list[float]) -> str:
    return "-".join(map(str, dict.fromkeys([min(values), max(values)]))) if values else ""


def _finding(finding: dict[str, Any]) -> _Item:
    problems = finding["problems"]
    where = [config_label(finding["config"])] if finding["config"] else []
    if problems:
        where.append(f"on {problems[0]}" + (f" and {len(problems) - 1} more" if problems[1:] else ""))
    where += [FORWARDED] * finding["forwarded"]
    kind = finding["kind"] + (f" (known issue {finding['known']})" if finding["known"] else "")
    parts = [f"{finding['severity']} {kind}", " ".join(where), finding["message"]]
    return _Item(": ".join(filter(None, parts)), finding["command"])


def describe_gain(gain: dict[str, Any] | None) -> str:
    return f"{gain['value']:+.1%} ({gain['low']:+.1%} to {gain['high']:+.1%})" if gain else ""


def _benefit(benefit: dict[str, Any]) -> Iterator[_Block]:
    rows = [
        [
            each["problem"],
            str(each["calls"]),
            config_label(each["base_winner"]),
            f"{each['base_microseconds']:.1f}",
            "the same" if each["winner"] == each["base_winner"] else config_label(each["winner"]),
            describe_gain(each["gain"]),
        ]
        for each in benefit["problems"]
    ]
    yield TextTable([["problem", "calls", "base winner", "microseconds", "new winner", "gain"], *rows])
    yield (
        f"Time saved on the workload with a {benefit['l2']} L2 cache, and its 99% interval: "
        f"{describe_gain(benefit['gain'])}; "
        f"with ATen among the choices, {describe_gain(benefit['gain_with_aten'])}."
    )
    smallest = benefit["smallest_list"]
    which = "The smallest list" if smallest["proven_smallest"] else "The smallest list found"
    yield (
        f"{which} within 1% of the best here: {', '.join(map(config_label, smallest['configs']))}. "
        f"Measured again, its gain over the best is {describe_gain(smallest['gain_over_best'])}."
    )
