"""A judgement as the JSON object that `--json` prints. The other outputs are views of it."""

from dataclasses import asdict
from typing import Any

from gemmcheck.gate.benefit import Benefit, Shortlist
from gemmcheck.gate.changes import Change, Outcome
from gemmcheck.gate.findings import Remark
from gemmcheck.gate.verdict import Judgement
from gemmcheck.timing.intervals import Estimate

_FORMAT_VERSION = 1


def to_json(judgement: Judgement) -> dict[str, Any]:
    difference, cost = judgement.difference, judgement.compile_time
    configs = [_config(change, judgement) for change in difference.changes]
    findings = [{**_finding(remark), "config": None} for remark in judgement.remarks]
    findings += [{**finding, "config": each["config"]} for each in configs for finding in each["findings"]]
    benefit, shortlist = judgement.benefit, judgement.shortlist
    return {
        "format_version": _FORMAT_VERSION,
        **judgement.target.to_json(),
        "new": judgement.new,
        "base": judgement.base,
        "verdict": judgement.verdict,
        "findings": findings,
        "unchecked": judgement.unchecked,
        "problems": [str(problem) for problem in difference.problems],
        "configs": configs,
        "removed": [_config(change, judgement) for change in difference.removals],
        "compile_time": cost and {**asdict(cost), "problem": str(cost.problem)},
        "benefit": _benefit(benefit, shortlist, judgement.target.is_amd) if benefit and shortlist else None,
        "notes": [*_limits(judgement), *judgement.notes],
    }


def _limits(judgement: Judgement) -> list[str]:
    target = judgement.target
    if not target.is_amd:
        return [
            "Not an AMD GPU: matrix_instr_nonkdim, waves_per_eu and kpack and the MFMA, register and race "
            "checks are set aside, and the result says nothing of MI GPUs."
        ]
    if not target.emulated:
        return ["Races and stray reads show reliably only in the emulator: gate on an emulated target too."]
    return []


def _config(change: Change, judgement: Judgement) -> dict[str, Any]:
    share = judgement.benefit and judgement.benefit.share(change.config, removed=change.kind == "removed")
    return {
        "config": change.config.to_dict(amd=judgement.target.is_amd),
        "change": change.kind,
        "findings": [_finding(remark) for remark in change.remarks],
        "kernels": [_kernel(outcome) for outcome in change.outcomes],
        "wins": share.wins if share else None,
        "gain": _gain(share.estimate) if share and share.estimate else None,
    }


def _finding(remark: Remark) -> dict[str, Any]:
    return {**vars(remark), "problems": [str(problem) for problem in remark.problems]}


def _kernel(outcome: Outcome) -> dict[str, Any]:
    names = ("status", "config", "mfma", "resources", "build_seconds")
    return {
        "problem": str(outcome.recipe.problem),
        "forwarded": outcome.forwarded,
        **{name: getattr(outcome.result, name) for name in names},
    }


def _gain(estimate: Estimate) -> dict[str, Any]:
    """The part of the time that is saved. A loss is negative."""
    parts = {"value": 1 - estimate.ratio, "low": 1 - estimate.high, "high": 1 - estimate.low}
    return {**{name: round(part, 5) for name, part in parts.items()}, "verdict": estimate.verdict}


def _benefit(benefit: Benefit, shortlist: Shortlist, amd: bool) -> dict[str, Any]:
    return {
        "gain": _gain(benefit.total),
        "gain_with_aten": _gain(benefit.total_with_aten),
        "problems": [
            {
                "problem": str(duel.problem),
                "calls": duel.calls,
                "base_winner": duel.base.to_dict(amd=amd),
                "winner": duel.new.to_dict(amd=amd),
                "base_microseconds": round(duel.base_microseconds, 2),
                "gain": _gain(duel.estimate),
            }
            for duel in benefit.duels()
        ],
        "smallest_list": {
            "configs": [config.to_dict(amd=amd) for config in shortlist.configs],
            "proven_smallest": shortlist.proven,
            "gain_over_best": _gain(shortlist.estimate),
        },
    }
