"""The gate's result as the JSON object that `--json` prints. The other outputs are views of it."""

from dataclasses import asdict
from typing import Any

from gemmcheck.checker import known_issues
from gemmcheck.gate import source_diff
from gemmcheck.gate.benefit import Benefit, SmallestList
from gemmcheck.gate.changes import Change, CheckedKernel
from gemmcheck.gate.findings import GateFinding
from gemmcheck.gate.verdict import GateResult
from gemmcheck.timing.intervals import Estimate

_FORMAT_VERSION = 1


def to_json(result: GateResult) -> dict[str, Any]:
    difference, cost = result.difference, result.compile_time
    configs = [_config(change, result) for change in difference.changes]
    findings = [{**_finding(finding), "config": None} for finding in result.findings]
    findings += [{**finding, "config": each["config"]} for each in configs for finding in each["findings"]]
    benefit, smallest = result.benefit, result.smallest
    examples = [source_diff.of_kernels(difference), result.function_example]
    example = next(filter(None, examples[::-1] if result.findings.errors else examples), None)
    return {
        "format_version": _FORMAT_VERSION,
        **result.target.to_json(),
        "new": result.new,
        "base": result.base,
        "side_versions": result.versions,
        "verdict": result.verdict,
        "source_diff": example and asdict(example),
        "known_issues": known_issues.described(each["known"] for each in findings),
        "findings": findings,
        "unchecked": result.unchecked,
        "problems": [str(problem) for problem in difference.problems],
        "coverage": asdict(result.coverage),
        "configs": configs,
        "removed": [_config(change, result) for change in difference.removals],
        "compile_time": cost and {**asdict(cost), "problem": str(cost.problem)},
        "benefit": _benefit(benefit, smallest, result.target.is_amd) | {"l2": result.l2}
        if benefit and smallest
        else None,
        "notes": [*_limits(result), *result.notes],
    }


def _limits(result: GateResult) -> list[str]:
    target = result.target
    if not target.is_amd:
        return [
            "Not an AMD GPU: matrix_instr_nonkdim, waves_per_eu and kpack and the MFMA, register and race "
            "checks are set aside, and the result says nothing of MI GPUs."
        ]
    if not target.emulated:
        return ["Races and stray reads show reliably only in the emulator: gate on an emulated target too."]
    return []


def _config(change: Change, result: GateResult) -> dict[str, Any]:
    share = result.benefit and result.benefit.share(change.config, removed=change.kind == "removed")
    return {
        "config": change.config.to_dict(amd=result.target.is_amd),
        "change": change.kind,
        "findings": [_finding(finding) for finding in change.findings],
        "kernels": [_kernel(checked) for checked in change.checked],
        "wins": share.wins if share else None,
        "gain": _gain(share.estimate) if share and share.estimate else None,
    }


def _finding(finding: GateFinding) -> dict[str, Any]:
    return {**vars(finding), "problems": [str(problem) for problem in finding.problems]}


def _kernel(checked: CheckedKernel) -> dict[str, Any]:
    names = ("status", "config", "mfma", "resources", "build_seconds")
    return {
        "problem": str(checked.kernel.problem),
        "forwarded": checked.forwarded,
        **{name: getattr(checked.result, name) for name in names},
    }


def _gain(estimate: Estimate) -> dict[str, Any]:
    """The part of the time that is saved. A loss is negative."""
    parts = {"value": 1 - estimate.ratio, "low": 1 - estimate.high, "high": 1 - estimate.low}
    return {**{name: round(part, 5) for name, part in parts.items()}, "verdict": estimate.verdict}


def _benefit(benefit: Benefit, smallest: SmallestList, amd: bool) -> dict[str, Any]:
    return {
        "gain": _gain(benefit.total),
        "gain_with_aten": _gain(benefit.total_with_aten),
        "problems": [
            {
                "problem": str(winners.problem),
                "calls": winners.calls,
                "base_winner": winners.base.to_dict(amd=amd),
                "winner": winners.new.to_dict(amd=amd),
                "base_microseconds": round(winners.base_microseconds, 2),
                "gain": _gain(winners.estimate),
            }
            for winners in benefit.winners()
        ],
        "smallest_list": {
            "configs": [config.to_dict(amd=amd) for config in smallest.configs],
            "proven_smallest": smallest.proven,
            "gain_over_best": _gain(smallest.estimate),
        },
    }
