import json
from contextlib import nullcontext

import pytest

from gemmcheck.cases.survey import Surveyed
from gemmcheck.commands import cli
from gemmcheck.commands import gate as gate_command
from gemmcheck.gate import functions, verdict
from gemmcheck.problem import Problem


@pytest.fixture
def listing(tmp_path):
    """Writes a config list. Each entry is MxNxK,KEY=VALUE,..."""

    def write(*entries, extends=True, name="new.toml"):
        lines = ['extends = "installed"'] * extends
        for entry in entries:
            tile, *rest = entry.split(",")
            lines += ["[[config]]", *map("BLOCK_{}={}".format, "MNK", tile.split("x")), *rest]
        (tmp_path / name).write_text("\n".join(lines))
        return tmp_path / name

    return write


@pytest.fixture
def gate(checker, monkeypatch, capsys):
    """Runs `gemmcheck gate --json` on the shared workers, with a few problems as probes and survey."""
    monkeypatch.setattr(gate_command, "_checker", lambda *_: nullcontext(checker))

    def run(*words, on=("mm-f16-64x64x64",), survey=()):
        surveyed = [Surveyed(Problem.parse(name), ()) for name in survey]
        monkeypatch.setattr(verdict, "for_lists", lambda *_: surveyed)
        monkeypatch.setattr(verdict, "for_source", lambda *_: surveyed)
        monkeypatch.setattr(functions, "surveyed_functions", list)
        monkeypatch.setattr(functions, "survey", lambda **_: surveyed)
        monkeypatch.setattr(verdict, "probes", lambda *_: [Problem.parse(name) for name in on])
        status = cli.main(["gate", *map(str, words), "--json"])
        report = json.loads(capsys.readouterr().out)
        found = {(each["severity"], each["kind"]) for each in report.get("findings", [])}
        report["errors"] = {kind for severity, kind in found if severity == "error"}
        report["warnings"] = {kind for severity, kind in found if severity == "warning"} - {"option-dropped"}
        return status, report

    return run
