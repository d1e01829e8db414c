"""Runs GEMMs under TunableOp in a fresh process and an empty folder.

TunableOp reads its variables and fixes its file names once, so no process can serve twice.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from gemmcheck.core.results import Finding
from gemmcheck.support import cache
from gemmcheck.tunableop.calls import Call
from gemmcheck.tunableop.offline import Replay
from gemmcheck.tunableop.rows import Log

PREFIX = "PYTORCH_TUNABLEOP_"
TUNING = {"ENABLED": "1"}
RECORDING = {"ENABLED": "1", "TUNING": "0", "RECORD_UNTUNED": "1"}
LOADING = {"ENABLED": "1", "TUNING": "0"}
BLAS_LOG = {"BLAS_LOG": "1"}
RESULTS, UNTUNED = "tunableop_results0.csv", "tunableop_untuned0.csv"

# What is logged does not depend on how carefully candidates are timed.
_QUICKLY = {"MAX_TUNING_ITERATIONS": "1", "ROTATING_BUFFER_SIZE": "0", "ICACHE_FLUSH_ENABLED": "0"}
_SECONDS_TO_START, _SECONDS_A_GEMM = 300, 60


class ProcessFailed(Exception):
    """The process crashed or hung. That is a failure of the test that started it."""


@dataclass(frozen=True)
class ProcessResult:
    files: dict[str, str]  # all that the folder holds afterwards
    replays: list[Replay]
    wrong: list[Finding] = field(default_factory=list)  # the results that the oracle refused
    ordinal: int = 0
    validators: dict[str, str] = field(default_factory=dict)
    solutions: dict[str, str] = field(default_factory=dict)  # by key: what TunableOp knew at the end
    appends: bool = True  # older releases write their files anew instead
    seconds: float = 0  # for the GEMMs, without the start

    def log(self, name: str) -> Log:
        """A file of the folder. One that was never written is empty."""
        return Log.parse(self.files.get(name, ""))


def run(
    settings: Mapping[str, str],
    calls: Sequence[Call] = (),
    *,
    files: Mapping[str, str] | None = None,
    tune_offline: Sequence[str] = (),
    visible: Mapping[str, str],
) -> ProcessResult:
    """Start with `files` and these TunableOp variables, tune the untuned rows, then make the calls.

    It uses the last GPU that the `visible` variables leave. With none, rows are replayed on meta tensors.
    """
    environment = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
    environment |= {PREFIX + name: value for name, value in {**_QUICKLY, **settings}.items()}
    environment |= {**visible, "GEMMCHECK_CACHE": str(cache.folder())}
    environment["HIPBLASLT_ALLOW_TF32"] = "1"  # older ROCm builds ignore allow_tf32 without it
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    request = {"calls": list(map(str, calls)), "untuned": list(tune_offline)}
    seconds = _SECONDS_TO_START + _SECONDS_A_GEMM * (len(calls) + len(tune_offline))
    with tempfile.TemporaryDirectory(prefix="gemmcheck-tunableop-") as root:
        folder, report_path = Path(root) / "work", Path(root) / "report.json"
        folder.mkdir()
        for name, text in (files or {}).items():
            (folder / name).write_text(text)
        command = [sys.executable, "-m", "gemmcheck.tunableop.child", str(report_path)]
        try:
            subprocess.run(
                command,
                input=json.dumps(request).encode(),
                cwd=folder,
                env=environment,
                capture_output=True,
                timeout=seconds,
                check=True,
            )
        except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
            ending = (error.stderr or b"").decode(errors="replace")[-3000:]
            raise ProcessFailed(f"with {dict(settings)}: {error}\n{ending}") from None
        report = json.loads(report_path.read_text())
        report["replays"] = [Replay(**replay) for replay in report["replays"]]
        report["wrong"] = [Finding(**finding) for finding in report.get("wrong", ())]
        return ProcessResult({path.name: path.read_text() for path in folder.iterdir()}, **report)


def run_each(
    settings: Sequence[Mapping[str, str]], calls: Sequence[Call], *, visible: Mapping[str, str]
) -> list[ProcessResult]:
    """The same calls under each of the settings. Most of a process's time is its start, so they overlap."""
    with ThreadPoolExecutor(len(settings)) as threads:
        return list(threads.map(lambda each: run(each, calls, visible=visible), settings))
