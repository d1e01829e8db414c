"""The logging rules refuse the original bug and every single wrong value, in real recorded files."""

import re
import shutil
import subprocess
import sys

import pytest

from gemmcheck import workloads
from gemmcheck.support.files import SUITES
from gemmcheck.tunableop import recording, rules
from gemmcheck.tunableop.calls import Call
from gemmcheck.tunableop.recording import Recording
from gemmcheck.tunableop.rows import MARKER, Log, LogRow

FOLDER = min(path.parent for path in recording.FOLDER.glob("*/recording.json"))
RECORDED = Recording.load(FOLDER)
ORIGINAL_BUG = {"empty": MARKER, "missing": ""}


def violations(lines, calls):
    log = Log.parse("\n".join(lines))
    return rules.wrong_keys(log, calls, rocm=False) + rules.wrong_blas_params(log, calls)


def each_row_with_its_call():
    lines = RECORDED.texts["online"].splitlines()
    for call in RECORDED.calls:
        for line in lines[1:]:
            if not rules.wrong_keys(Log.parse(line), [call], rocm=False):
                yield line, call


ROWS = list(each_row_with_its_call())


def another(value):
    if re.fullmatch(r"-?[\d.]+", value):
        return f"{float(value) + 1:.4f}" if "." in value else str(int(value) + 1)
    swaps = {"n": "t", "t": "n", "NN": "TN", "nn": "tn", "f32_r": "f16_r", "Half": "BFloat16", "None": "RELU"}
    return swaps.get(value) or ("f32_r" if value.endswith("_r") else value.swapcase())


def test_the_recording_covers_each_kind_and_breaks_no_rule():
    assert len(ROWS) == len(RECORDED.log("online").rows)
    assert {line.partition("TunableOp")[0] for line, _ in ROWS} == {
        "Gemm",
        "GemmAndBias",
        "GemmStridedBatched",
    }
    assert [violations([line], [call]) for line, call in ROWS] == [[]] * len(ROWS)


def test_a_recorded_row_read_as_a_workload_gives_a_call_that_logs_the_same_row():
    lines = RECORDED.texts["online"].splitlines()
    entries = [entry for entry in workloads.read(FOLDER / "online.csv").entries if entry.problem]
    # bmm with a batch of 1 is logged as a plain GEMM, and has its own rules for sizes of 1.
    entries = [entry for entry in entries if entry.batch or 1 not in (entry.m, entry.n, entry.k)]
    assert len(entries) > 50
    for entry in entries:
        assert violations([lines[entry.line - 1]], [Call(entry.problem)]) == []


def test_any_single_wrong_or_missing_field_of_blas_params_is_named():
    for line, call in ROWS:
        for field in re.finditer(r"(\w+): ([\w.-]+)(, )?", LogRow.parse(line).payload):
            name, value, _ = field.groups()
            for text, seen in (
                (f"{name}: {another(value)}{field[3] or ''}", another(value)),
                ("", "missing"),
            ):
                changed = line.replace(f" {field[0]}", f" {text}", 1)
                assert violations([changed], [call]) == [f"{call}: {name} is {seen}; required {value}"]


def test_any_single_wrong_part_of_a_key_is_found():
    for line, call in ROWS:
        for part in re.finditer(r"[^_,]+", LogRow.parse(line).key):
            changed = line[: part.start()] + another(part[0]) + line[part.end() :]
            assert "no call has this key" in violations([changed], [call])[-1]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda line: [], "no row has its key"),
        (lambda line: [line, line], "logged 2 times"),
        (lambda line: [line.replace(" }", ", extra: 1 }")], "extra is 1; required no such field"),
        (lambda line: [line.replace("- {", "{")], "BLAS_PARAMS is '{"),
    ],
)
def test_a_lost_repeated_or_malformed_row_is_found(change, complaint):
    line, call = ROWS[0]
    (violation,) = violations(change(line), [call])
    assert complaint in violation


@pytest.mark.parametrize("form", ORIGINAL_BUG)
def test_the_suite_fails_on_the_original_bug(tmp_path, form):
    online = shutil.copytree(FOLDER, tmp_path / "broken") / "online.csv"
    online.write_text(re.sub(f"{MARKER}.*", ORIGINAL_BUG[form], online.read_text()))
    script = (
        "import pathlib, sys, pytest; from gemmcheck.tunableop import recording\n"
        "recording.FOLDER = pathlib.Path(sys.argv[1]); sys.exit(pytest.main(sys.argv[2:]))"
    )
    suite = SUITES / "tunableop_logging" / "test_blas_log.py"
    command = [sys.executable, "-c", script, tmp_path, suite, "-k", "recorded", "-p", "no:cacheprovider"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert f"BLAS_PARAMS is {form}; required - {{ function: matmul" in result.stdout
    assert re.findall(r"FAILED \S+::(\w+)", result.stdout) == [
        "test_every_field_of_blas_params_has_its_predicted_value",
        "test_online_tuning_and_offline_recording_log_the_same",
    ]
