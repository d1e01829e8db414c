"""`--gemm-shapes`, through real pytest."""

import subprocess
import sys

from gemmcheck.support.files import SUITES


def run_suite(tmp_path, table, *arguments):
    (tmp_path / "shapes.csv").write_text(table)
    command = [
        sys.executable,
        "-m",
        "pytest",
        SUITES / "workloads",
        "--gemm-shapes",
        "shapes.csv",
        *arguments,
    ]
    return subprocess.run([*command, "-p", "no:cacheprovider"], cwd=tmp_path, capture_output=True, text=True)


TABLE = "m,n,k,dtype\n16,16,16,f16\n16,16,16,half\n16,32,16,bf16\n8,8,8,fp8\n8,x,8,f16\n"


def test_each_distinct_problem_and_each_unreadable_line_is_a_test(tmp_path):
    lines = run_suite(tmp_path, TABLE, "--collect-only", "-q").stdout.splitlines()
    ids = [line.partition("[")[2].rstrip("]") for line in lines if "is_right[" in line]
    assert ids == ["mm-f16-16x16x16", "mm-bf16-16x32x16", "mm-fp8-8x8x8", "line6"]


def test_what_cannot_be_checked_or_read_skips_with_its_reason(tmp_path):
    out = run_suite(tmp_path, TABLE, "-rs", "-k", "fp8 or line6").stdout
    assert "2 skipped" in out
    assert "fp8 cannot be checked" in out
    assert "skipped line 6: n 'x' is not a whole number" in out


def test_a_workload_of_which_nothing_can_be_checked_is_no_pass(tmp_path):
    result = run_suite(tmp_path, "m,n,k,dtype\n8,8,8,f64\n")
    assert result.returncode == 3
    assert "could not check any problem of this workload" in result.stdout


def test_a_file_with_no_gemm_stops_the_run(tmp_path):
    result = run_suite(tmp_path, "nothing here\n")
    assert result.returncode == 2
    assert "shapes.csv: no GEMM found" in result.stdout + result.stderr
