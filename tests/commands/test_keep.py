"""`--keep` and the variables that ask torch and Triton for logs and dumps."""

import json

import pytest
from edited_kernels import Edit, Edited
from edited_torch import shell
from misbehaving import Misbehaving

from gemmcheck.backends.function import WholeFunction
from gemmcheck.backends.triton import Triton
from gemmcheck.checker import Request
from gemmcheck.checker.keeping import Keeping
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.problem import Problem

PROBLEM, TILE = Problem.parse("mm-f16-17x15x31-b1:31"), (TritonConfig(32, 16, 16),)
STAGES = {f"triton_mm.{suffix}" for suffix in ("py", "ttir", "ttgir", "llir", "amdgcn")}
CHECK = "gemmcheck check mm-f16-17x15x31 --target gfx942 --max-candidates 1"


@pytest.fixture
def kept(checker, tmp_path, monkeypatch):
    """The result of the last candidate that has files, and their texts."""

    def check(backend, every=False, folder="kept"):
        monkeypatch.setattr(checker, "keeping", Keeping(tmp_path / folder, every))
        found = [each for each in checker.check(Request(PROBLEM, backend)).candidates if each.kept]
        files = (tmp_path / folder).glob("*/*/[!.]*")
        return found and found[-1], {path.name: path.read_text() for path in files}

    return check


def test_a_passing_candidate_is_kept_only_on_request(kept):
    assert kept(Triton(TILE)) == ([], {})
    result, files = kept(Triton(TILE), every=True)
    assert result.kept.endswith("mm-f16-17x15x31-b1_31/triton_mm-32x16x16-g8-s2-w4-mfma16-eu0-kpack1")
    assert files.keys() == STAGES | {"compiler.log", "launch.json", "result.txt"}
    launch = json.loads(files["launch.json"])
    assert (launch["tensors"]["b"]["strides"], launch["launches"][0]["threads"]) == ([1, 31], 256)


def test_a_stray_access_names_lines_of_the_kept_files(kept):
    result, files = kept(Edited(TILE, source=Edit(r"idx_m < M", "idx_m <= M")))
    [place] = next(each for each in result.findings if each.kind == "out-of-bounds").places
    assert files["triton_mm.amdgcn"].split("\n")[place["assembly_line"] - 1].strip() == place["instruction"]
    assert files["triton_mm.py"].split("\n")[place["source_line"] - 1].strip() == place["source"]
    assert place["source"].startswith("tl.store(")


def test_a_later_failure_removes_stale_files_but_not_the_users(kept, tmp_path):
    result, _ = kept(Triton(TILE), every=True)
    (tmp_path / result.kept / "notes.txt").write_text("mine")
    result, files = kept(Edited(TILE, source=Edit(r"\+= tl.dot\(a,", "+= tl.dot(undefined,")))
    assert "undefined is not defined" in result.findings[0].message
    assert files.keys() == {"triton_mm.py", "compiler.log", "result.txt", "notes.txt"}
    assert "undefined" in files["compiler.log"]


@pytest.mark.slow
def test_a_compiler_that_aborts_leaves_its_last_words(kept):
    assert "LLVM ERROR: out of registers" in kept(Misbehaving())[1]["compiler.log"]


def test_a_whole_function_leaves_its_wrapper_and_the_same_text_each_time(kept):
    (_, first), (_, second) = (kept(WholeFunction(Triton(TILE)), True, name) for name in "ab")
    assert "def call(" in first["wrapper.py"]
    assert first == second


@pytest.mark.slow
def test_two_runs_leave_equal_folders(tmp_path):
    for command in (f"{CHECK} --keep-all --keep a", f"{CHECK} --keep-all --keep b", "diff -r a b"):
        assert shell(command, tmp_path).returncode == 0
    assert {path.name for path in tmp_path.glob("a/*/*/*")} >= STAGES


@pytest.mark.slow
def test_pytest_keeps_them_too(tmp_path):
    done = shell(
        "gemmcheck run -k ping-pong-reads-cross-barrier --gemm-target gfx942 --gemm-keep out", tmp_path
    )
    assert (done.returncode, " xfailed" in done.stdout) == (0, True)
    assert "race" in next(tmp_path.glob("out/*/*/result.txt")).read_text()


@pytest.mark.slow
def test_a_failing_pass_is_named_with_its_assertion():
    config = "BLOCK_M=32,BLOCK_N=32,BLOCK_K=16,kpack=2"
    out = shell(
        f"gemmcheck check mm-tf32-32x512x512 --target gfx942 --forward-options --config {config}"
    ).stdout
    assert "Assertion `idx < size()' failed" in out
    assert "ConvertTritonAMDGPUToLLVM" in out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variables", "more", "printed", "written"),
    [
        ("TORCH_LOGS=output_code", "", "def triton_mm(", None),
        ("TORCH_LOGS=output_code,graph_code", "--whole", "def call(", None),
        ("TORCH_COMPILE_DEBUG=1", "--whole", "", "torch_compile_debug/**/output_code.py"),
        ("TORCH_COMPILE_DEBUG=1", "", "", "torch_compile_debug/**/output_code.py"),
        ("AMDGCN_ENABLE_DUMP=1", "", "v_mfma", None),
        ("MLIR_ENABLE_DUMP=1", "", "IR Dump", None),
        ("TRITON_KERNEL_DUMP=1 TRITON_DUMP_DIR=dump", "", "", "dump/*/triton_mm.ttgir"),
    ],
)
def test_logs_and_dumps_come_out_even_if_the_build_is_cached(tmp_path, variables, more, printed, written):
    for attempt in "ab"[: 1 if variables.startswith("TORCH") else 2]:
        (tmp_path / attempt).mkdir()
        done = shell(f"{variables} {CHECK} {more}", tmp_path / attempt)
        assert done.returncode == 0, done.stderr
        assert printed in done.stderr
        assert not written or list((tmp_path / attempt).glob(written))
