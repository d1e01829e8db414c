"""Has the gate, or the suites, judge one mutant. Each stops at its first finding."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from benchmarks.mutants.population import Mutant
from gemmcheck.core.target import Target
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.gate import snapshot
from gemmcheck.inductor.source_tree import installed_tree
from gemmcheck.support.files import SUITES


@dataclass(frozen=True)
class Judgement:
    verdict: str  # the gate's; or for the suites the tier that fails first, or "pass"
    kinds: list[str]  # of the findings
    where: str  # the first problem or test that failed, or what the gate covered


def by_gate(mutant: Mutant, target: Target, configs: list[TritonConfig]) -> Judgement:
    """The snapshot holds only source, so the gate lowers the probes itself if it gets that far."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "mutant.json")
        snapshot.write(path, snapshot.Snapshot(target, configs, {}, mutant.applied_to(installed_tree())))
        run = _python("gemmcheck", "gate", path, "--safety-only", "--json")
    report = json.loads(run.stdout)
    if "error" in report:
        return Judgement("error", [], report["error"])
    errors = [each for each in report["findings"] if each["severity"] == "error"]
    counts = {key: report["coverage"][key] for key in ("kernels", "functions")}
    covered = "; ".join(f"{each['executed']} of {each['differing']} {key}" for key, each in counts.items())
    return Judgement(
        "unchecked" if report["verdict"] == "needs-timing" and report["unchecked"] else report["verdict"],
        sorted({each["kind"] for each in errors}),
        next((problem for each in errors for problem in each["problems"]), covered),
    )


def by_suites(mutant: Mutant, target: Target) -> Judgement:
    """The suite that is nearest to the mutated file goes first, and the smoke tier before the rest."""
    nearest = "bmm" if "bmm" in mutant.file else "mm"
    folders = [SUITES / name for name in dict.fromkeys([nearest, "mm", "bmm", "mfma_config"])]
    first = [[SUITES / "mm/test_mm_plus_mm.py"]] * ("plus" in mutant.file)
    with tempfile.TemporaryDirectory() as folder:
        variables = mutant.applied_to(installed_tree()).install(Path(folder, "source"))
        options = [
            "-x",
            "-m",
            "not baseline",
            f"--gemm-target={target.name}",
            f"--gemm-report={folder}/report",
        ]
        in_vain: list[str] = []  # tests that failed without a finding, and so have not caught the mutant
        for paths, tier in itertools.product((*first, folders), ("smoke", "premerge")):
            while True:
                rest = ["-k", " and ".join(f"not {name}" for name in in_vain), f"--gemm-tier={tier}"]
                if _python("pytest", *paths, *options, *rest, **variables).returncode == pytest.ExitCode.OK:
                    break
                kinds, test = _first_failure(json.loads(Path(folder, "report/results.json").read_text()))
                if kinds:
                    return Judgement(tier, kinds, test)
                in_vain.append(test.partition("[")[0])
    return Judgement("unchecked" if in_vain else "pass", [], ", ".join(in_vain))


def _first_failure(results: dict) -> tuple[list[str], str]:
    kinds = sorted({each["kind"] for each in results["findings"] if not each["known"]})
    test = next(each["id"] for each in results["tests"] if each["outcome"] == "failed")
    return kinds, test.rpartition("::")[2]


def _python(module: str, *words: object, **variables: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", module, *map(str, words)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
