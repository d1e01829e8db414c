"""Plants faults in a temporary copy of torch or Triton, and says which tier catches each."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks._linked_copy import linked_copy, rewrite
from benchmarks.detection.faults import FAULTS, HARMLESS, Fault
from gemmcheck.files import SUITES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the faults whose 'kind name' matches")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--smoke-only", action="store_true", help="do not try the premerge tier on a miss")
    options = parser.parse_args()
    faults = [fault for fault in FAULTS if re.search(options.pattern, f"{fault.kind} {fault.name}")]
    tiers = ["smoke"] if options.smoke_only else ["smoke", "premerge"]
    rows = []
    print("| Kind | Edit | Caught by | As | Winner only |\n|---|---|---|---|---|", flush=True)
    with ThreadPoolExecutor(options.jobs) as threads:
        for fault, row in zip(faults, threads.map(lambda fault: _try(fault, tiers), faults), strict=True):
            print(f"| {fault.kind} | {fault.name} | {' | '.join(row)} |", flush=True)
            rows.append((fault.kind == HARMLESS, *row))
    planted = [row[1:] for row in rows if not row[0]]
    smoke, premerge = (sum(row[0] == tier for row in planted) for tier in ("smoke", "premerge"))
    print(f"\n{len(planted)} faults: smoke catches {smoke}, premerge {smoke + premerge}, ", end="")
    print(f"and the winner-only test {sum(row[2] == 'caught' for row in planted)}")
    alarms = sum(row[0] and row[1] != "nothing" for row in rows)
    print(f"{len(rows) - len(planted)} harmless edits: {alarms} alarms")


def _try(fault: Fault, tiers: list[str]) -> tuple[str, str, str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        linked_copy(fault.file.partition("/")[0], folder)
        text = (folder / fault.file).read_text()
        if fault.old not in text:
            sys.exit(f"{fault.name}: {fault.file} has no {fault.old!r}; the faults are for torch 2.13")
        rewrite(folder / fault.file, text.replace(fault.old, fault.new))
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join([name, *sys.path]),
            "GEMMCHECK_WORKERS": "1",
        }
        command = [sys.executable, "-m", "benchmarks.detection.winner_only", fault.suite]
        usual = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
        winner_only = "missed" if usual.strip() == "passed" else "caught"
        for tier in tiers[:1] if fault.kind == HARMLESS else tiers:
            for selection in dict.fromkeys([fault.first, ""]):
                if kinds := _run_suite(fault.suite, tier, selection, folder / "report", environment):
                    return tier, kinds, winner_only
    return "nothing", "", "quiet" if fault.kind == HARMLESS and winner_only == "missed" else winner_only


def _run_suite(suite: str, tier: str, selection: str, report: Path, environment: dict[str, str]) -> str:
    """The sorts of new trouble in the first failing test; empty if the suite passes."""
    options = [
        "-x",
        "-k",
        selection,
        f"--gemm-tier={tier}",
        "--gemm-target=gfx942",
        f"--gemm-report={report}",
    ]
    command = [sys.executable, "-m", "pytest", SUITES / suite, "-m", "not baseline", *options]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if run.returncode == 0:
        return ""
    results = json.loads((report / "results.json").read_text())
    kinds = {finding["kind"] for finding in results["findings"] if not finding["known"]}
    kinds |= {"unchecked"} if results["candidates_by_status"]["unchecked"] else set()
    if run.returncode != 1 or not kinds:
        sys.exit(f"pytest failed without a finding:\n{run.stdout[-3000:]}")
    return ", ".join(sorted(kinds))
