"""Status 1 means a finding, and nothing else."""

import functools
import json
import pwd

import misbehaving
import pytest

from gemmcheck.backends.function import WholeFunction
from gemmcheck.backends.triton import Triton
from gemmcheck.checker import Request
from gemmcheck.commands import cli, shapes
from gemmcheck.problem import Problem
from gemmcheck.problem.function.options import Function
from gemmcheck.support.errors import CannotCheck

SMALL = Problem.parse("mm-f16-16x16x16")


@pytest.mark.parametrize(
    ("error", "words"), [(KeyError("k"), "gemmcheck itself failed"), (MemoryError(), "ran out of memory")]
)
def test_an_unexpected_error_is_one_line_and_status_3(monkeypatch, capsys, error, words):
    def fail(_arguments):
        raise error

    monkeypatch.setattr(shapes, "run", fail)
    assert cli.main(["shapes", "any.csv", "--json"]) == 3
    out, err = capsys.readouterr()
    assert words in json.loads(out)["error"]
    assert err.count("\n") == 1


def test_without_a_home_folder_the_cache_must_be_named(monkeypatch, capsys, tmp_path):
    for name in ("HOME", "XDG_CACHE_HOME", "GEMMCHECK_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    assert cli.main(["cache"]) == 3
    assert "set GEMMCHECK_CACHE" in capsys.readouterr().err
    monkeypatch.setenv("GEMMCHECK_CACHE", str(tmp_path))
    assert cli.main(["cache"]) == 0


@pytest.mark.parametrize(
    "line", ["[[config]]\nBLOCK_M = 0x{}", "format_version = 0x{}", "extends = [0x{}]", "x = 9{}"]
)
def test_a_huge_integer_in_a_config_list_is_bad_input(tmp_path, capsys, line):
    (tmp_path / "list.toml").write_text(line.format("9" * 5000))
    assert cli.main(["gate", str(tmp_path / "list.toml")]) == 2
    assert len(capsys.readouterr().err) < 400


@pytest.mark.parametrize("whole", [False, True], ids=["alone", "whole"])
@pytest.mark.parametrize(
    ("context", "words"),
    [
        (functools.partial(misbehaving.lowering_raises, OSError(28, "No space left")), "No space left"),
        (functools.partial(misbehaving.lowering_raises, MemoryError()), "ran out of memory"),
        (misbehaving.our_own_bug, "gemmcheck itself failed"),
    ],
    ids=["disk", "memory", "bug"],
)
def test_trouble_while_lowering_is_no_crash_of_torchs(checker, context, words, whole):
    backend = Triton(context=context)
    with pytest.raises((CannotCheck, OSError), match=words):
        checker.check(Request(SMALL, WholeFunction(backend) if whole else backend))


def test_torchs_own_error_while_lowering_is_a_crash(checker):
    backend = Triton(context=functools.partial(misbehaving.lowering_raises, IndexError("of torch")))
    assert [each.kind for each in checker.check(Request(SMALL, backend)).findings] == ["crash"]


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("relu", "fused=relu"),
        ("ReLU, widen", "fused=relu+widen"),
        ("relu+widen,padded", "fused=relu+widen,mode=padded"),
    ],
)
def test_a_function_may_be_named_without_its_key(short, long):
    assert Function.parse(short) == Function.parse(long)
