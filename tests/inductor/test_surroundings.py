"""What is installed beside torch, or inherited from the shell, does not change what is checked."""

import os

import pytest
from edited_kernels import Overruled

from gemmcheck.backends.function import WholeFunction
from gemmcheck.checker import Request
from gemmcheck.commands import cli
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.problem import Problem
from gemmcheck.problem.function.options import Function
from gemmcheck.support.errors import CannotCheck

OVERRULED = Overruled((TritonConfig(16, 16, 16),))


@pytest.mark.parametrize("backend", [OVERRULED, WholeFunction(OVERRULED, Function())], ids=["alone", "whole"])
def test_another_config_than_the_one_asked_for_is_not_checked_in_its_place(checker, backend):
    with pytest.raises(CannotCheck, match=r"BLOCK_M=32.* in place of the config under test"):
        checker.check(Request(Problem.parse("mm-f16-40x40x40"), backend))


@pytest.mark.slow
def test_origami_is_kept_out_and_the_output_says_so(tmp_path, monkeypatch, capsys):
    (tmp_path / "origami.py").touch()  # any use of it raises
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("TORCHINDUCTOR_MAX_AUTOTUNE", "1")
    monkeypatch.setenv("TORCHINDUCTOR_ORIGAMI", "1")
    words = "check mm --shape 40x40x40 --dtype f16 --target gfx942 --config BLOCK_M=16,BLOCK_N=16,BLOCK_K=16"
    assert cli.main(words.split()) == 0
    out = capsys.readouterr().out
    assert "passed    triton_mm-16x16x16-" in out
    assert "Origami is turned off here, so its picks are not checked" in out


def test_workers_let_rocm_use_tf32(checker):
    assert checker.pool.submit(os.getenv, "HIPBLASLT_ALLOW_TF32").result() == "1"
