"""pytest takes a word that names an existing file for a test, and then chooses its root folder by it."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

from gemmcheck.support.files import FIXTURES, SUITES


@pytest.mark.parametrize("from_variable", [False, True])
def test_existing_paths_outside_the_checkout_may_follow_their_options(tmp_path, from_variable):
    folder = tmp_path / "my files"
    (folder / "report").mkdir(parents=True)
    (folder / "conftest.py").write_text("raise SystemExit('this folder was taken for tests')")
    (folder / "shapes.csv").write_text("m,n,k,dtype\n24,24,24,f16\n")
    for name in ("old.json", "new.json"):
        shutil.copy(FIXTURES / "baselines/gfx942-torch-2.13.0.json", folder / name)
    files = {"report": "report", "shapes": "shapes.csv", "baseline": "old.json", "save-baseline": "new.json"}
    words = [word for option, name in files.items() for word in (f"--gemm-{option}", str(folder / name))]
    variables = {**os.environ, "PYTEST_ADDOPTS": shlex.join(words) * from_variable}
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--gemm-target=gfx942",
        "--collect-only",
        "-q",
        "-k",
        "24x24x24",
    ]
    done = subprocess.run(
        command + words * (not from_variable),
        cwd=SUITES.parent,
        env=variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "suites/workloads/" in done.stdout
