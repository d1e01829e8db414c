"""The package, installed into a new environment outside the checkout. Its dependencies are borrowed."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def wheel(folder):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)  # by way of the sdist
    return next(folder.glob("*.whl"))


def git_url(_folder):
    if not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, pytest.param(git_url, marks=pytest.mark.slow)])
def test_the_suites_run_from_anywhere_and_write_nothing_into_the_package(tmp_path, source):
    environment, elsewhere = tmp_path / "environment", tmp_path / "elsewhere"
    venv.create(environment, symlinks=True)
    [packages] = environment.glob("lib/*/site-packages")
    install = [
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-compile",
        "--ignore-installed",
    ]
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run(environment / "bin/python", *install, source(tmp_path))
    names = {path.name for path in packages.iterdir() if path.suffix not in (".pth", ".dist-info")}
    assert names == {"gemmcheck"}

    def contents():
        return {path for path in (packages / "gemmcheck").rglob("*") if "__pycache__" not in path.parts}

    before = contents()
    elsewhere.mkdir()
    (elsewhere / "pytest.ini").write_text("[pytest]\naddopts = --not-ours")
    selection = ["-k", "bmm-f32 and golden", "--gemm-target", "gfx942", "--gemm-report", "report"]
    run(environment / "bin/gemmcheck", "run", *selection, cwd=elsewhere)
    assert json.loads((elsewhere / "report/results.json").read_text())["kernels_executed"] > 0
    assert contents() == before
    assert not list((packages / "gemmcheck/_bundled").rglob("__pycache__"))
    # pytest-benchmark makes its storage folder wherever pytest is run.
    assert {path.name for path in elsewhere.iterdir()} - {".benchmarks"} == {"pytest.ini", "report"}
