"""Real kernels, deliberately broken by an edit to their Triton source or their assembly."""

import dataclasses
import re
from dataclasses import dataclass

from gemmcheck.backends.triton import Triton, TritonCandidate
from gemmcheck.checker import Request
from gemmcheck.core.candidate import Offer
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.problem import Problem


@dataclass(frozen=True)
class Edit:
    pattern: str
    replacement: str = ""
    occurrence: int | None = None  # all of them by default

    def apply(self, text):
        matches = list(re.finditer(self.pattern, text))
        assert matches, f"{self.pattern!r} matches nothing"
        if self.occurrence is None:
            return re.sub(self.pattern, self.replacement, text)
        match = matches[self.occurrence]
        return text[: match.start()] + match.expand(self.replacement) + text[match.end() :]


@dataclass(frozen=True, kw_only=True)
class _EditedCandidate(TritonCandidate):
    edit: Edit | None

    def build(self, target):
        kernel = super().build(target)
        if self.edit:
            [code] = kernel.launches
            kernel.compiled.asm["amdgcn"] = edited = self.edit.apply(code.assembly)
            kernel.launches = [dataclasses.replace(code, assembly=edited)]
        return kernel


@dataclass(frozen=True)
class Edited(Triton):
    source: Edit | None = None
    assembly: Edit | None = None

    def offer(self, problem, target):
        candidates = []
        for each in super().offer(problem, target).candidates:
            fields = {field.name: getattr(each, field.name) for field in dataclasses.fields(each)}
            fields["source"] = self.source.apply(each.source) if self.source else each.source
            candidates.append(_EditedCandidate(**fields, edit=self.assembly))
        return Offer(candidates)


class Overruled(Triton):
    """As if something later in Inductor put another config in the place of the one asked for."""

    def applied(self, target):
        return Triton((TritonConfig(32, 32, 16),)).applied(target)


def check_edited(checker, problem, config="BLOCK_M=32,BLOCK_N=32,BLOCK_K=16", options=None, **edits):
    """The result of the one candidate."""
    backend = Edited((TritonConfig.parse(config),), **edits)
    [candidate] = checker.check(Request(Problem.parse(problem), backend, **options or {})).candidates
    return candidate


def kinds(candidate):
    return {finding.kind for finding in candidate.findings}
