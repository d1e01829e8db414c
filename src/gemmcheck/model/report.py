"""A checked model as text and as JSON, and its problems as a workload file."""

import csv
import io
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from gemmcheck.checker.text import describe_counts, describe_target, describe_trouble
from gemmcheck.inductor.model.found import ModelGemm, Omission
from gemmcheck.model.checking import CheckedModel, Part, describe_sites
from gemmcheck.problem import Problem

_WORKLOAD_TITLE = "# gemmcheck workload; format_version 1"


def as_text(checked: CheckedModel) -> str:
    lines = [describe_target(checked.target)]
    for part in checked.parts:
        if result := part.result:
            share = min((each.share for each in result.candidates), default=1)
            sampled = f"; {100 * share:.2g}% or more of the workgroups executed" * (share < 1)
            lines += [f"{result.problem} {_form(part)}", f"  in {describe_sites(part.sites)}"]
            lines.append(f"  {result.offered} offered: {describe_counts(result.candidates)}{sampled}")
    lines += [describe_trouble(result, with_known=True) for result in checked.results]
    lines += ["Not checked:"] * bool(checked.omissions)
    lines += [f"  {describe_omission(each)}" for each in checked.omissions]
    candidates = [each for result in checked.results for each in result.candidates]
    problems = len({result.problem for result in checked.results})
    lines.append(f"distinct problems: {problems}; candidates: {describe_counts(candidates)}")
    if not any(each.executed for each in candidates):
        lines.append("Nothing was executed, so nothing was checked.")
    return "\n".join(filter(None, lines))


def describe_omission(omission: Omission) -> str:
    where = f", in {describe_sites(omission.sites)}" if omission.sites else ""
    return f"{omission.what}{where}: {omission.reason}"


def _form(part: Part) -> str:
    if not ((gemm := part.formed) and gemm.fusion):
        return f"through {part.request.backend.name}"
    sides = {"before": gemm.before, "after": gemm.after}
    fused = " and ".join(f"{', '.join(names)} {side} it" for side, names in sides.items() if names)
    return f"through triton, with {fused or 'its views'} (kernel {gemm.fusion.label})"


def as_json(checked: CheckedModel) -> dict[str, Any]:
    problems, findings = [], []
    for part in checked.parts:
        if result := part.result:
            sites = [asdict(each) for each in dict.fromkeys(part.sites)]
            own = [
                {**asdict(each), "problem": str(result.problem), "sites": sites} for each in result.findings
            ]
            gemm = part.formed
            fused = (
                gemm
                and gemm.fusion
                and {"kernel": gemm.fusion.label, "before": gemm.before, "after": gemm.after}
            )
            more = {"findings": own, "stale_known_issues": [], "sites": sites, "fused": fused}
            problems.append({**checked.target.to_json(), **result.to_json(), **more})
            findings += own
    return {
        **checked.target.to_json(),
        "findings": findings,
        "problems": problems,
        "not_checked": list(map(asdict, checked.omissions)),
        **({"error": str(checked.stop)} if checked.stop else {}),
    }


def as_workload(gemms: Iterable[ModelGemm]) -> str:
    calls = Counter(gemm.problem for gemm in gemms for _ in gemm.sites)
    rows = [{**_cells(problem), "calls": count} for problem, count in calls.items()]
    names = dict.fromkeys(["op", "dtype", "shape", "calls", *(name for row in rows for name in row)])
    text = io.StringIO()
    print(_WORKLOAD_TITLE, file=text)
    writer = csv.DictWriter(text, names, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _cells(problem: Problem) -> dict[str, Any]:
    """The columns are named after the options of `gemmcheck check`."""
    op, *options = (part for word in problem.arguments() for part in word.split("="))
    cells = {
        name[2:].replace("-", "_"): value for name, value in zip(options[::2], options[1::2], strict=True)
    }
    if cells.get("bias") == "1" and problem.n > 1:  # which a table would take for yes, and so for N elements
        cells["bias"] = "1x1"
    return {"op": op, **{name: value.replace(",", ":") for name, value in cells.items()}}
