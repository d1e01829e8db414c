"""The workers' job: lower one problem with a config list, and record the kernels."""

from __future__ import annotations

import ast
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.gate.config_list import INSTALLED, ConfigList
from gemmcheck.gate.recorded_kernels import OfferedKernels, RecordedKernel
from gemmcheck.problem import Problem
from gemmcheck.support.errors import CannotCheck, raise_unless_upstream

if TYPE_CHECKING:
    from gemmcheck.inductor.triton.templates import TemplateChoice


def installed_configs() -> list[TritonConfig]:
    from gemmcheck.inductor.triton import config_lists

    return config_lists.written()


@dataclass(frozen=True)
class Lowering:
    problem: Problem
    # Whether to learn what reaches Triton's compiler, which takes several times as long as lowering.
    with_options: bool = True
    only: tuple[TritonConfig, ...] = ()  # if given, only the tiles of these entries are rendered


def lower(job: Lowering, listing: ConfigList, against: ConfigList | None) -> OfferedKernels:
    """Given another list, it has kernels only for the tiles on which the two differ."""
    if (
        job.problem.adds_bias_apart
    ):  # its template alone is not the problem, so only the whole function counts
        return OfferedKernels()
    offering = _attempt(job, listing, against)
    if offering.crash is None:
        return offering
    if not job.with_options:
        # Without ATen's choices the templates may still be within reach.
        without = _attempt(job, listing, against, backends="TRITON")
        if without.crash is None:
            without.crash = offering.crash
            return without
    if listing.configs and _attempt(job, INSTALLED, INSTALLED).crash:
        return offering  # no entry is to blame
    alone = {each: _attempt(job, ConfigList((each,)), None).crash for each in listing.configs}
    crashes = {config: crash for config, crash in alone.items() if crash}
    if crashes:
        rest = tuple(config for config in listing.configs if config not in crashes)
        # Their tiles still count as differing, as they do when the other list is lowered.
        wider = against and ConfigList((*against.configs, *crashes), against.extends)
        offering = _attempt(job, ConfigList(rest, listing.extends), wider)
        offering.crashes = crashes
    return offering


def _attempt(
    job: Lowering, listing: ConfigList, against: ConfigList | None, backends: str = "ATEN,TRITON"
) -> OfferedKernels:
    from gemmcheck.inductor.lowering import BACKENDS
    from gemmcheck.inductor.triton import config_lists, templates

    other = against.applied_to if against else None
    try:
        with config_lists.surveyed(listing.applied_to, other, job.only) as found:
            choices = templates.choices(
                job.problem, config_lists.search_settings(exhaustive=False) | {BACKENDS: backends}
            )
    except Exception as error:
        if job.with_options or not isinstance(error, CannotCheck):
            raise_unless_upstream(error)
        return OfferedKernels(
            crash=f"lowering raised {type(error).__name__}: {' '.join(str(error).split())[:200]}"
        )
    offering = OfferedKernels(found.entries, found.count)
    dropped = {written for written, offered in found.entries if offered is None}
    dropped -= {offered for _, offered in found.entries}
    for choice in choices.templates if choices else []:
        kernel = _record(job, choice)
        (offering.dropped if kernel.key in dropped else offering.kernels).append(kernel)
    if against is None and not job.only:
        offering.count = len(offering.kernels)
    return offering


def _record(job: Lowering, choice: TemplateChoice) -> RecordedKernel:
    from gemmcheck.core.candidate import CompileError
    from gemmcheck.inductor.triton import compile_requests

    source = choice.source
    source_hash: str | None = None
    options: dict[str, Any] = {}
    if job.with_options:
        with suppress(CompileError, SyntaxError):  # building it will say so
            source = ast.unparse(ast.parse(source))  # so that comments and layout are no change
            source_hash, options = compile_requests.note(source, choice.template)
    launch = list(choice.operands), list(choice.extra_arguments)
    return RecordedKernel(job.problem, choice.template, choice.config, source, source_hash, options, *launch)
