"""`gemmcheck.check_model`: what `gemmcheck model` does, from Python."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gemmcheck.api.checking import Result
from gemmcheck.checker import Checker, architecture_for
from gemmcheck.model import report
from gemmcheck.model.checking import CK_INSTANCES, Options, check_gemms, compile_model
from gemmcheck.model.sources import Saved
from gemmcheck.problem import Problem
from gemmcheck.support.errors import BadInput, Exit
from gemmcheck.support.files import prepare_outputs, write_atomically


@dataclass(frozen=True)
class ModelResult(Result):
    """Also the model's distinct GEMMs, and a line for each part of it that was not checked."""

    problems: list[Problem]
    not_checked: list[str]


def check_model(
    model: Callable[..., Any],
    *example_inputs: Any,
    target: str = "auto",
    backward: bool = False,
    max_candidates: int | None = None,
    ck_instances: int = CK_INSTANCES,
    strict: bool = False,
    workload: str | Path | None = None,
) -> ModelResult:
    """Checks each GEMM of a module or function in the emulator. A worker gets a copy of the model.

    Raises `ValueError` for a bad argument or a model that fails, and `CannotCheck` if the machine lacks
    something. `workload` is a file to write the problems to.
    """
    if not callable(model):
        raise BadInput(f"the model must be a module or a function, not a {type(model).__name__}")
    options, architecture = Options(backward, max_candidates, ck_instances), architecture_for(target)
    prepare_outputs({"workload": Path(workload) if workload else None}, ())
    with Checker(architecture, strict=strict) as checker:
        with tempfile.TemporaryDirectory(prefix="gemmcheck-") as folder:
            source = Saved.of(model, example_inputs, Path(folder, "model.pt"))
            found = compile_model(checker, source, options)
        if workload:
            write_atomically(Path(workload), report.as_workload(found.gemms).encode())
        checked = check_gemms(checker, source, found, options)
    if checked.stop:
        raise checked.stop
    return ModelResult(
        checked.exit_status(strict=strict) is Exit.OK,
        checked.target.name,
        checked.target.emulated,
        checked.findings,
        [each for result in checked.results for each in result.candidates],
        report.as_text(checked),
        list(dict.fromkeys(each.problem for each in found.gemms)),
        list(map(report.describe_omission, checked.omissions)),
    )
