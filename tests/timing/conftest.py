import json
import os
import subprocess
import sys

import pytest

from gemmcheck.commands import cli
from gemmcheck.support.files import SUITES


@pytest.fixture(scope="session")
def run_pytest():
    """Real pytest on the mm timing suite, in a folder. Further keywords describe the pretended GPU."""

    def run(folder, *arguments, suite="mm/test_mm_timing.py", gpu=True, **settings):
        plugins = ["-p", "no:cacheprovider", *["-p", "pretended_gpu"] * gpu]
        paths = os.pathsep.join(str(SUITES.parent / each) for each in ("src", "tests/helpers"))
        variables = {**os.environ, "PYTHONPATH": paths, "PRETENDED_GPU": json.dumps(settings)}
        variables = {name: value for name, value in variables.items() if "XDIST" not in name}
        command = [sys.executable, "-m", "pytest", SUITES / suite, *plugins, *map(str, arguments)]
        return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)

    return run


@pytest.fixture(scope="session")
def saved(run_pytest, tmp_path_factory):
    """A timing baseline of the pretended GPU: three problems, each on Triton and ATen."""
    folder = tmp_path_factory.mktemp("baseline")
    result = run_pytest(folder, "--gemm-save-baseline=saved.json")
    assert result.returncode == 0, result.stdout
    return folder / "saved.json"


@pytest.fixture
def edited(tmp_path):
    def edited(path, change):
        document = json.loads(path.read_text())
        change(document)
        (tmp_path / "edited.json").write_text(json.dumps(document))
        return tmp_path / "edited.json"

    return edited


@pytest.fixture
def compare(capsys):
    """The exit status, the JSON and the standard error of `gemmcheck compare`."""

    def compare(old, new, *options):
        status = cli.main(["compare", str(old), str(new), "--json", *options])
        out, err = capsys.readouterr()
        return status, json.loads(out), err

    return compare
