"""What release 1b15832 offered. A later release may add to it, and may take nothing away."""

import gzip
import json
import os
import subprocess
import sys
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import pytest

from gemmcheck.commands import cli

KEPT = Path(__file__).resolve().parents[2] / "fixtures/released"
JSON_TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    type(None): "null",
}


class Files:
    """A folder of released files. Packed ones are unpacked into `scratch`."""

    def __init__(self, folder, scratch):
        self.folder, self.scratch, self.is_full = folder, scratch, folder != KEPT

    def path(self, name):
        if (self.folder / name).exists():
            return self.folder / name
        (self.scratch / name).write_bytes(gzip.decompress((self.folder / f"{name}.gz").read_bytes()))
        return self.scratch / name

    def json(self, name):
        return json.loads(self.path(name).read_bytes())


@pytest.fixture(scope="session")
def kept(tmp_path_factory):
    return Files(KEPT, tmp_path_factory.mktemp("kept"))


@pytest.fixture(scope="session", params=["kept", "full"])
def released(request, kept, tmp_path_factory):
    """The copies in fixtures/, and then the full files."""
    if request.param == "kept":
        return kept
    samples = os.environ.get("GEMMCHECK_SAMPLES")
    if not samples or not Path(samples, "../released").is_dir():
        pytest.skip("the full released files are not in $GEMMCHECK_SAMPLES/../released")
    return Files(Path(samples, "../released").resolve(), tmp_path_factory.mktemp("full"))


@pytest.fixture(scope="session")
def python(tmp_path_factory):
    """Runs Python in a process of its own, outside the checkout and with no GPU in sight."""
    empty = tmp_path_factory.mktemp("elsewhere")

    def run(*words, cwd=empty, **variables):
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            "GEMMCHECK_WORKERS": "1",
            "CUDA_VISIBLE_DEVICES": "",
            "HIP_VISIBLE_DEVICES": "",
            **variables,
        }
        command = [sys.executable, *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, env=environment, cwd=cwd, check=False)

    return run


@pytest.fixture(scope="session")
def command(python):
    """The exit status and the JSON of a command that starts workers."""

    def run(*words, **variables):
        done = python("-m", "gemmcheck", *words, "--json", **variables)
        assert done.stdout, done.stderr
        return done.returncode, json.loads(done.stdout)

    return run


@pytest.fixture
def quick_command(capsys):
    """The same in this process, for a command that starts none."""

    def run(*words):
        status = cli.main([*map(str, words), "--json"])
        return status, json.loads(capsys.readouterr().out)

    return run


def types_by_path(document):
    """Such as {"findings[].known": "null or string"}."""
    found = defaultdict(set)

    def visit(value, path):
        found[path].add(JSON_TYPES[type(value)])
        if isinstance(value, dict):
            for key, each in value.items():
                visit(each, f"{path}.{key}")
        elif isinstance(value, list):
            for each in value:
                visit(each, f"{path}[]")

    visit(document, "")
    return {path.removeprefix("."): " or ".join(sorted(types)) for path, types in found.items() if path}


@pytest.fixture(scope="session")
def lost_keys(kept):
    """The keys that the release printed in this case, and that are gone or have another type."""
    cases = kept.json("json_keys.json")

    def compare(case, document):
        today = types_by_path(document)
        return [
            f"{path} was {types} and is {today.get(path, 'gone')}"
            for path, types in cases[case].items()
            if today.get(path) != types
        ]

    return compare


@pytest.fixture(scope="session")
def needs_the_ignored_bias_fault():
    """The known issue that gives these tests a real wrong result."""
    if tuple(map(int, version("torch").split(".")[:2])) >= (2, 14):
        pytest.skip("from torch 2.14 on, addmm's template ignores the bias when beta is 0")
