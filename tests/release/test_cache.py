"""A cache that the release wrote is reused or rebuilt, with the same verdicts.

Keys depend on the machine, so the release itself is taken out of git and run here.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

RELEASE = "1b15832"
CHECK = "check mm --shape 64x64x64 --dtype f16 --target gfx942 --max-candidates 1 --trials integers".split()


@pytest.fixture(scope="module")
def release(python, pytestconfig, tmp_path_factory):
    """Runs a command of the release, on the cache that is given."""
    folder = tmp_path_factory.mktemp("release")
    archive = ["git", "-C", pytestconfig.rootpath, "archive", "-o", folder / "release.tar", RELEASE]
    if not shutil.which("git") or subprocess.run(archive, capture_output=True, check=False).returncode:
        pytest.skip(f"commit {RELEASE} is not in this checkout")
    subprocess.run(["tar", "-xf", "release.tar"], cwd=folder, check=True)
    source = str(folder / "src")
    imported = python("-c", "import gemmcheck; print(gemmcheck.__file__)", PYTHONPATH=source)
    assert imported.stdout.startswith(source)

    def run(cache, *words):
        done = python("-m", "gemmcheck", *words, "--json", PYTHONPATH=source, GEMMCHECK_CACHE=str(cache))
        assert done.stdout, done.stderr
        return done.returncode, json.loads(done.stdout)

    return run


def verdicts(status, document):
    return status, [(each["name"], each["status"]) for each in document.get("candidates", [])]


def builds(cache):
    return [path for path in (cache / "builds").iterdir() if not path.suffix]


def test_triton_builds_of_the_release_are_reused_or_rebuilt(release, command, tmp_path):
    status, [(name, outcome)] = verdicts(*release(tmp_path, *CHECK))
    assert (status, outcome, len(builds(tmp_path))) == (0, "passed", 1)
    assert verdicts(*command(*CHECK, GEMMCHECK_CACHE=str(tmp_path))) == (0, [(name, "passed")])


@pytest.fixture
def ck_cache(release, pytestconfig, tmp_path):
    """A cache in which the release has set up CK, from the sources that this machine already has.

    A CK build is slow, so pytest keeps this folder between runs. Only the release writes to it.
    """
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gemmcheck")
    own = Path(os.environ.get("GEMMCHECK_CACHE") or default).expanduser()
    sources = (own / "ck/pinned-fe139d74438217c3").resolve()
    if not sources.is_dir():
        pytest.skip("the release's copy of CK is not here; run: gemmcheck setup ck")
    cache = pytestconfig.cache.mkdir(RELEASE) if hasattr(pytestconfig, "cache") else tmp_path / RELEASE
    link = cache / "ck" / sources.name
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(sources)
    status, document = release(cache, "setup", "ck")
    if status == 3:
        pytest.skip(document["error"])
    return cache


@pytest.mark.slow
def test_ck_and_its_builds_of_the_release_are_reused_or_rebuilt(release, ck_cache, command, tmp_path):
    words = [*CHECK, "--backend", "ck", "--instance", "*-MNKPadding-v1-*"]
    status, [(name, outcome)] = verdicts(*release(ck_cache, *words))
    assert (status, outcome) == (0, "passed")
    copy = shutil.copytree(ck_cache, tmp_path / "copy", symlinks=True)
    assert len(builds(copy)) >= 2  # the library and its disassembly
    assert verdicts(*command(*words, GEMMCHECK_CACHE=str(copy))) == (0, [(name, "passed")])
