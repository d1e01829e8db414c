import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from gemmcheck import workloads
from gemmcheck.commands.cli import main
from gemmcheck.support.errors import BadInput
from gemmcheck.support.files import FIXTURES
from gemmcheck.workloads import entries, reader

TABLE = "m,n,k,dtype,calls\n3,7,5,f16,2\n3,7,5,fp8,1\n3,x,5,f16,1\n"


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "shapes.csv"
    path.write_text(TABLE)
    return path


def test_json_lists_every_problem_and_every_skipped_line(path, capsys):
    assert main(["shapes", str(path), "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    checked, unchecked = document["problems"]
    wanted = {"op": "mm", "batch": 1, "m": 3, "n": 7, "k": 5, "dtype": "f16", "calls": 2, "unchecked": None}
    assert wanted.items() <= checked.items()
    assert (unchecked["dtype"], bool(unchecked["unchecked"])) == ("fp8", True)
    assert document["skipped"] == [{"line": 4, "reason": "n 'x' is not a whole number, 0 or more"}]


def test_text_shows_the_same_and_keeps_control_characters_out(path, capsys):
    path.write_text(TABLE.replace("x", "\x07"))
    assert main(["shapes", str(path)]) == 0
    out = capsys.readouterr().out
    assert "2  mm-f16-3x7x5\n" in out
    assert "mm-fp8-3x7x5  (fp8 cannot be checked" in out
    assert r"skipped line 4: n '\x07'" in out


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), ("", "no GEMM found"), ("GemmTunableOp_Half_NN,nn_7", "line 1: TunableOp key")],
)
def test_a_file_with_no_readable_gemm_is_bad_input(tmp_path, capsys, content, cause):
    path = tmp_path / "log"
    if content is not None:
        path.write_text(content)
    assert main(["shapes", str(path)]) == 2
    assert cause in capsys.readouterr().err


def test_reading_does_not_import_torch(path):
    script = (
        "import sys; from gemmcheck.commands.cli import main; "
        "sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, "shapes", path], capture_output=True).returncode == 0


def test_a_file_past_the_size_limit_is_refused_unread(path):
    os.truncate(path, reader.MAX_FILE_BYTES + 1)
    with pytest.raises(BadInput, match="limit of 8 GiB"):
        workloads.read(path)


def test_a_line_past_the_length_limit_is_refused(read):
    with pytest.raises(BadInput, match="line 5 is longer than the limit"):
        read(TABLE + "x" * (reader.MAX_LINE_CHARACTERS + 1))


@pytest.mark.parametrize(
    ("limit", "what"), [("MAX_PROBLEMS", "distinct problems"), ("MAX_SKIPPED", "unreadable")]
)
def test_too_many_problems_or_bad_lines_are_refused(read, monkeypatch, limit, what):
    monkeypatch.setattr(entries, limit, 2)
    with pytest.raises(BadInput, match=f"limit of 2 {what}"):
        read("m,n,k\n" + "".join(f"{m},2,3\n{m},x,3\n" for m in range(3)))


def test_counts_survive_when_remembered_records_are_dropped(listed, monkeypatch):
    monkeypatch.setattr(entries, "_REMEMBERED_BYTES", 1)
    assert listed("m,n,k\n" + "1,2,3\n4,5,6\n" * 3) == {"mm-f16-1x2x3": 3, "mm-f16-4x5x6": 3}


@pytest.mark.parametrize("path", sorted((FIXTURES / "workloads").iterdir()), ids=lambda path: path.name)
def test_shipped_workloads_can_be_checked_in_full_and_name_their_source(path):
    workload = workloads.read(path)
    assert (workload.skipped, workload.notes, len(workload.calls)) == ((), (), len(workload.entries))
    assert "# https://" in path.read_text()


@pytest.fixture
def samples():
    if not os.environ.get("GEMMCHECK_SAMPLES"):
        pytest.skip("GEMMCHECK_SAMPLES does not name a folder of public logs")
    return Path(os.environ["GEMMCHECK_SAMPLES"])


def test_every_row_of_public_tunableop_files_is_read(samples):
    paths = list(samples.glob("tunableop/public/*.csv"))
    assert paths
    for path in paths:
        workload = workloads.read(path)
        assert workload.skipped == ()
        assert sum(entry.calls for entry in workload.entries) == path.read_text().count("TunableOp_")


@pytest.mark.parametrize(
    ("name", "problems"),
    [
        ("hipblaslt_mask34_qwen25.log", {"addmm-bf16-16384x10240x8192-b1:8192-bias10240": 1}),
        ("hipblaslt_mask64_qwen25.cut.yaml", {"mm-bf16-1024x8192x29568-b1:29568": 80}),
        (
            "rocblas_layer4_doc_example.embedded.yaml",
            {"mm-f16-108x108x108": 1, "mm-f32-256x256x256-a1:256": 1},
        ),
        ("inductor_autotune_amd_2024.embedded.log", {"mm-f16-2048x2048x2048": 1}),
    ],
)
def test_public_logs_give_their_problems(samples, listed, name, problems):
    assert listed((samples / "logs" / name).read_bytes()) == problems
