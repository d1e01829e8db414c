"""Makes one edit in a linked copy of its package, and runs the suites and the winner-only test on it."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from benchmarks._linked_copy import linked_copy, rewrite
from benchmarks.detection.faults import HARMLESS, Fault
from gemmcheck.support.errors import Exit
from gemmcheck.support.files import SUITES


@dataclass(frozen=True)
class Detection:
    tier: str | None  # the first that fails
    seen: str  # what its first failing test found
    winner_only: bool  # whether that test fails


def try_out(edit: Fault, target: str, tiers: list[str]) -> Detection:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        linked_copy(edit.file.partition("/")[0], folder)
        text = (folder / edit.file).read_text() if (folder / edit.file).exists() else ""
        if edit.old not in text:
            sys.exit(f"{edit.name}: {edit.file} has no {edit.old!r}; faults.py says which torch it needs")
        rewrite(folder / edit.file, text.replace(edit.old, edit.new))
        variables = os.environ | {"PYTHONPATH": os.pathsep.join([name, *sys.path]), "GEMMCHECK_WORKERS": "1"}
        command = [sys.executable, "-m", "benchmarks.detection.winner_only", edit.suites.split()[0], target]
        usual = subprocess.run(command, env=variables, stdout=subprocess.PIPE, text=True, check=True)
        winner_only = usual.stdout.strip() != "passed"
        for tier in tiers[:1] if edit.kind == HARMLESS else tiers:
            for selection in dict.fromkeys([edit.first, ""]):
                if seen := _run_suites(edit, target, tier, selection, folder / "report", variables):
                    return Detection(tier, seen, winner_only)
    return Detection(None, "", winner_only)


def _run_suites(
    edit: Fault, target: str, tier: str, selection: str, report: Path, variables: dict[str, str]
) -> str:
    """The sorts of new trouble in the first failing test; empty if all pass."""
    suites = [SUITES / name for name in edit.suites.split()]
    options = ["-x", "-m", "not baseline", "-k", selection, f"--gemm-tier={tier}", f"--gemm-report={report}"]
    options += [f"--gemm-target={target}", *["--gemm-require=ck"] * ("ck_backend" in edit.suites)]
    command = [sys.executable, "-m", "pytest", *suites, *options]
    run = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    if run.returncode == pytest.ExitCode.OK:
        return ""
    results = json.loads((report / "results.json").read_text())
    kinds = {finding["kind"] for finding in results["findings"] if not finding["known"]}
    kinds |= {"unchecked"} if results["candidates_by_status"]["unchecked"] else set()
    if run.returncode not in (Exit.FINDING, Exit.CANNOT_CHECK) or not kinds:
        sys.exit(f"{edit.name}: pytest failed without a finding:\n{run.stdout[-3000:]}")
    return ", ".join(sorted(kinds))
