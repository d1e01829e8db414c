import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import reported_suite


class Project:
    """A folder in which real pytest runs with the harness, a pretended GPU and `--gemm-report out`."""

    def __init__(self, path):
        self.path, self.report = path, path / "out"
        self.environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        self.environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"

    def write(self, source):
        (self.path / "test_it.py").write_text(f"import os, signal, time, pytest\n{source}", encoding="utf-8")
        return self

    def run(self, *words, **variables):
        plugins = [
            "xdist.plugin",
            "pytest_benchmark.plugin",
            "gemmcheck.plugin",
            "gemmcheck.harness",
            "pretended_gpu",
        ]
        command = [sys.executable, "-m", "pytest", *(f"-p{name}" for name in plugins), "--gemm-report", "out"]
        environment = self.environment | variables
        return subprocess.run(
            [*command, *words], cwd=self.path, env=environment, capture_output=True, text=True
        )

    @property
    def results(self):
        return json.loads((self.report / "results.json").read_text())

    @property
    def junit(self):
        return ElementTree.parse(self.report / "junit.xml").getroot()[0]

    def text(self, name):
        return (self.report / name).read_text(encoding="utf-8")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def mixed(tmp_path_factory):
    """After a run with one result of every sort."""
    project = Project(tmp_path_factory.mktemp("mixed"))
    project.write(Path(reported_suite.__file__).read_text(encoding="utf-8")).run()
    return project


@pytest.fixture(scope="session")
def slower(tmp_path_factory, pytestconfig):
    """After two baselines, and then a run in which the winner's code changed and is 3% slower."""
    project = Project(tmp_path_factory.mktemp("slower"))
    project.write((pytestconfig.rootpath / "suites/mm/test_mm_timing.py").read_text())
    for _ in range(2):
        project.run("--gemm-save-baseline=old.json")
    project.run(
        "--gemm-baseline=old.json", PRETENDED_GPU='{"kernels": {"large": ["ccc", 103]}, "triton": "3.8"}'
    )
    return project
