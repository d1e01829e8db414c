"""Known upstream issues, and which findings each of them explains. docs/known-issues.md has the format."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from gemmcheck.core.candidate import InductorSettings
from gemmcheck.core.results import Finding, ProblemResult
from gemmcheck.core.target import Target
from gemmcheck.problem import Problem
from gemmcheck.support.errors import BadInput
from gemmcheck.support.files import FIXTURES, read_toml

_FORMAT_VERSION = 1
_RANGE_KEYS = {"min", "max"}


@dataclass(frozen=True)
class KnownIssue:
    id: str
    title: str
    kinds: list[str]
    repro: str
    link: str | None = None
    versions: dict[str, str] = field(default_factory=dict)  # package -> specifier on its release number
    targets: list[str] | None = None
    message: str = ""  # a regular expression to search for
    when: dict[str, Any] = field(default_factory=dict)  # fact -> a value, a list of values or {min, max}

    def applies_to(self, target: Target) -> bool:
        """A build such as 2.13.0a0+git... or 2.16.0.dev counts as the release that it leads to."""
        releases = {package: Version(target.versions[package]).base_version for package in self.versions}
        in_range = all(releases[package] in SpecifierSet(text) for package, text in self.versions.items())
        return in_range and (self.targets is None or target.name in self.targets)

    @property
    def needs_emulator(self) -> bool:
        """A GPU shows neither a race nor a stray read."""
        is_read = self.when.get("access") == "read"
        return all(kind == "race" or (kind == "out-of-bounds" and is_read) for kind in self.kinds)

    def explains(self, finding: Finding, facts: Mapping[str, Any]) -> bool:
        facts = {**facts, **finding.facts}
        return (
            finding.kind in self.kinds
            and re.search(self.message, finding.message) is not None
            and all(name in facts and _satisfies(facts[name], wanted) for name, wanted in self.when.items())
        )


def _satisfies(value: Any, wanted: Any) -> bool:
    """A fact that is a list may match as a whole, or by any of its items."""
    if isinstance(value, list) and any(_satisfies(each, wanted) for each in value):
        return True
    if isinstance(wanted, dict):
        if value is None or isinstance(value, list):
            return False
        return bool(wanted.get("min", value) <= value <= wanted.get("max", value))
    return value in wanted if isinstance(wanted, list) else value == wanted


def load(path: Path = FIXTURES / "known_issues.toml") -> list[KnownIssue]:
    document = read_toml(path)
    if document.get("format_version") != _FORMAT_VERSION:
        raise BadInput(f"{path}: format_version must be {_FORMAT_VERSION}")
    issues: dict[str, KnownIssue] = {}
    for number, entry in enumerate(document.get("issue", []), 1):
        try:
            issue = KnownIssue(**entry)
            _validate(issue, issues)
        except (TypeError, ValueError, InvalidSpecifier, re.error) as error:
            raise BadInput(
                f"{path}: issue {number}: {str(error).removeprefix('KnownIssue.__init__() ')}"
            ) from None
        issues[issue.id] = issue
    return list(issues.values())


def described(names: Iterable[str | None]) -> dict[str, dict[str, str | None]]:
    """For the JSON of a run in which these appeared."""
    wanted = set(names)
    issues = [issue for issue in load() if issue.id in wanted] if any(wanted) else []
    return {issue.id: {"title": issue.title, "link": issue.link, "repro": issue.repro} for issue in issues}


def _validate(issue: KnownIssue, earlier: Mapping[str, KnownIssue]) -> None:
    if issue.id in earlier:
        raise ValueError(f"the id {issue.id!r} is used twice")
    if not isinstance(issue.kinds, list) or not isinstance(issue.targets or [], list):
        raise ValueError("`kinds` and `targets` must be lists")
    if not (issue.when or issue.message):
        raise ValueError("without `when` or `message` it would hide every finding of its kinds")
    if any(isinstance(wanted, dict) and not wanted.keys() <= _RANGE_KEYS for wanted in issue.when.values()):
        raise ValueError("a range in `when` takes only `min` and `max`")
    if not isinstance(issue.versions, dict) or not issue.versions.keys() <= {"torch", "triton"}:
        raise ValueError("`versions` takes only `torch` and `triton`")
    for text in issue.versions.values():
        SpecifierSet(text)
    re.compile(issue.message)


class KnownIssues:
    """The entries that apply to one target and its versions."""

    def __init__(self, target: Target, issues: Iterable[KnownIssue] | None = None) -> None:
        self.emulated = target.emulated
        self.issues = {
            each.id: each for each in (load() if issues is None else issues) if each.applies_to(target)
        }

    def label(self, findings: Iterable[Finding], facts: Mapping[str, Any]) -> None:
        """Set `known` on each finding that an entry explains."""
        facts = {"emulated": self.emulated, **facts}
        for finding in findings:
            finding.known = next(
                (name for name, each in self.issues.items() if each.explains(finding, facts)), None
            )

    def label_result(self, result: ProblemResult, inductor: InductorSettings = ()) -> None:
        settings = [key for key, _ in inductor]
        facts = {"backend": result.backend, "inductor": settings, **problem_facts(result.problem)}
        self.label(result.own_findings, facts)
        for candidate in result.candidates:
            self.label(candidate.findings, {**facts, **candidate.config, **candidate.facts})
            # A reason means that its trials were cut short, which no known issue accounts for.
            if (
                candidate.status == "failed"
                and candidate.reason
                and all(each.known for each in candidate.findings)
            ):
                candidate.status = "unchecked"


def problem_facts(problem: Problem) -> dict[str, Any]:
    facts = {
        name: getattr(problem, name)
        for name in (
            "op",
            "dtype",
            "out_dtype",
            "batch",
            "m",
            "n",
            "k",
            "alpha",
            "beta",
            "b_dtype",
            "bias_dtype",
            "scales",
            "fast_accum",
            "group_axis",
        )
    }
    facts["bias_rank"] = None if problem.bias is None else len(problem.bias)
    facts["has_bias"] = problem.bias is not None
    facts["broadcasts_bias"] = problem.bias not in (None, problem.out.shape)
    facts["single_scales"] = bool(problem.spec.scales) and problem.operands["scale_b"].extent == 1
    facts["largest_extent"] = max(layout.extent for layout in problem.tensors.values())
    facts["m_times_n_mod_2_32"] = problem.m * problem.n % 2**32
    for name in problem.spec.factors:
        layout = problem.operands[name]
        *batch, row, column = layout.strides
        facts |= {f"{name}_row_stride": row, f"{name}_column_stride": column, f"{name}_offset": layout.offset}
        facts[f"{name}_batch_stride"] = batch[0] if batch else None
    return facts
