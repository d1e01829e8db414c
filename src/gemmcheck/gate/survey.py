"""The workers' job: lower one problem with a config list, and record the kernels."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, Any

from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.gate.config_list import ConfigList
from gemmcheck.gate.recorded_kernels import OfferedKernels, RecordedKernel
from gemmcheck.problem import Problem
from gemmcheck.support.errors import CannotCheck

if TYPE_CHECKING:
    from gemmcheck.inductor.triton.templates import TemplateChoice


def installed_configs() -> list[TritonConfig]:
    from gemmcheck.inductor.triton import config_lists

    return config_lists.written()


def survey(problem: Problem, listing: ConfigList, against: ConfigList | None) -> OfferedKernels:
    """Given another list, it has kernels only for the tiles on which the two differ."""
    offering = _attempt(problem, listing, against)
    if offering.crash is None:
        return offering
    alone = {each: _attempt(problem, ConfigList((each,)), None).crash for each in listing.configs}
    crashes = {config: crash for config, crash in alone.items() if crash}
    if crashes:
        rest = tuple(config for config in listing.configs if config not in crashes)
        # Their tiles still count as differing, as they do in the other list's survey.
        wider = against and ConfigList((*against.configs, *crashes), against.extends)
        offering = _attempt(problem, ConfigList(rest, listing.extends), wider)
        offering.crashes = crashes
    return offering


def _attempt(problem: Problem, listing: ConfigList, against: ConfigList | None) -> OfferedKernels:
    from gemmcheck.inductor.triton import config_lists, templates

    try:
        with config_lists.surveyed(listing.applied_to, against.applied_to if against else None) as found:
            choices = templates.choices(problem, config_lists.search_settings(exhaustive=False))
    except (CannotCheck, OSError):
        raise
    except Exception as error:
        return OfferedKernels(
            crash=f"lowering raised {type(error).__name__}: {' '.join(str(error).split())[:200]}"
        )
    offering = OfferedKernels(found.entries, found.count)
    dropped = {written for written, offered in found.entries if offered is None}
    dropped -= {offered for _, offered in found.entries}
    for choice in choices.templates if choices else []:
        kernel = _record(problem, choice)
        (offering.dropped if kernel.key in dropped else offering.kernels).append(kernel)
    if against is None:
        offering.count = len(offering.kernels)
    return offering


def _record(problem: Problem, choice: TemplateChoice) -> RecordedKernel:
    from gemmcheck.core.candidate import CompileError
    from gemmcheck.inductor.triton import compile_requests

    source = ast.unparse(ast.parse(choice.source))  # so that comments and layout are no change
    source_hash: str | None
    options: dict[str, Any]
    try:
        source_hash, options = compile_requests.note(source, choice.template)
    except CompileError:  # building it will say so
        source_hash, options = None, {}
    launch = list(choice.operands), list(choice.extra_arguments)
    return RecordedKernel(problem, choice.template, choice.config, source, source_hash, options, *launch)
