import json
import os
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks._linked_copy import linked_copy, rewrite
from gemmcheck.checker import Checker, Request
from gemmcheck.commands.cli import main
from gemmcheck.problem import Problem
from gemmcheck.support import cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMMCHECK_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_value_is_built_once_even_by_racing_callers():
    builds = []

    def build():
        builds.append(time.sleep(0.1))
        return "value"

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(lambda _: cache.cached("key", build), range(4))) == {"value"}
    assert len(builds) == 1


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-5], lambda data: b"", lambda data: data[:9] + b"?" + data[10:]]
)
def test_a_damaged_entry_is_built_again(folder, damage):
    cache.cached("key", lambda: os.urandom(100))
    path = folder / "builds" / "key"
    path.write_bytes(damage(path.read_bytes()))
    assert cache.cached("key", lambda: "rebuilt") == "rebuilt"


@pytest.mark.parametrize("name", [b"gemmcheck.gone\nBuilt", b"gemmcheck.ck.build\nGone"])
def test_an_entry_whose_class_no_longer_exists_is_built_again(folder, name):
    cache.cached("key", bytes)
    (folder / "builds" / "key").write_bytes(zlib.compress(b"c" + name + b"\n."))
    assert cache.cached("key", lambda: "rebuilt") == "rebuilt"


def test_trimming_drops_the_least_recently_used(folder, monkeypatch):
    monkeypatch.setenv("GEMMCHECK_CACHE_MB", "1")
    for age, key in enumerate("abc"):
        cache.cached(key, lambda: os.urandom(400_000))
        os.utime(folder / "builds" / key, (age, age))
    cache.cached("a", bytes)
    cache.trim()
    assert {path.stem for path in (folder / "builds").iterdir()} == {"a", "c"}


def test_clearing_removes_builds_and_nothing_else(folder, capsys):
    cache.cached("key", bytes)
    (folder / "notes.txt").write_text("mine")
    assert main(["cache", "clear"]) == 0
    assert "0 builds" in capsys.readouterr().out
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


@pytest.mark.slow
def test_a_rerun_checks_an_edit_to_a_template(gemmcheck, tmp_path):
    words = "check bmm --shape 2x15x9x7 --dtype f16 --target gfx942 --max-candidates 1 --json".split()
    template = linked_copy("torch", tmp_path) / "_inductor/kernel/templates/triton_bmm.py.jinja"
    search_path = os.pathsep.join([str(tmp_path), *sys.path])
    assert gemmcheck(*words, PYTHONPATH=search_path).returncode == 0
    rewrite(template, template.read_text().replace("acc += tl.dot", "acc -= tl.dot"))
    edited = gemmcheck(*words, PYTHONPATH=search_path)
    assert edited.returncode == 1
    assert {finding["kind"] for finding in json.loads(edited.stdout)["findings"]} == {"wrong-result"}


@pytest.mark.slow
def test_a_compiler_variable_gets_a_build_of_its_own(monkeypatch):
    monkeypatch.setenv("GEMMCHECK_WORKERS", "1")
    codes = set()
    for value in "01":
        with Checker("gfx942", {"AMDGCN_USE_BUFFER_OPS": value}) as checker:
            [candidate] = checker.check(Request(Problem.parse("mm-f16-15x9x7"), max_candidates=1)).candidates
        assert candidate.status == "passed"
        assert candidate.command.startswith(f"AMDGCN_USE_BUFFER_OPS={value} gemmcheck check")
        codes.add(candidate.code)
    assert len(codes) == 2
