"""Exported scripts, run for real with a planted fault and without it."""

import importlib.util

import edited_torch
import pytest
from edited_torch import shell

pytestmark = pytest.mark.needs("gpu")
TILE = "BLOCK_M=16,BLOCK_N=16,BLOCK_K=32"


@pytest.mark.parametrize(
    ("edit", "words", "said"),
    [
        (edited_torch.WRONG, "addmm-f16-17x8x8-bias8-alpha2 --target gpu", "expected"),
        (edited_torch.WRONG, "mm-bf16-17x8x8-a11:1+12 --target gpu --function relu", "expected"),
        (edited_torch.WRONG, "mm-f32-17x8x8 --target gpu --function dynamic=m48", "expected"),
        (edited_torch.WRONG, f"mm-f16-17x8x8 --target gfx942 --config {TILE} --forward-options", "expected"),
        (edited_torch.UNCOMPILABLE, "mm-f16-2x2x8 --target gpu", "undefined"),
        (edited_torch.UNLOWERABLE, "mm-f16-2x2x8 --target gpu", "undefined"),
    ],
    ids=["wrong", "whole", "dynamic", "from-the-emulator", "compile-error", "crash"],
)
@pytest.mark.parametrize("option", ["--repro", "--repro-test"])
def test_it_exits_with_1_while_the_fault_is_there(tmp_path, edit, words, said, option):
    if option == "--repro-test" and not importlib.util.find_spec("expecttest"):
        pytest.skip("torch's own test cases need expecttest")
    planted = edited_torch.install(tmp_path / "planted", edit)
    found = shell(f"gemmcheck check {words} --max-candidates 1 {option} it.py", tmp_path, **planted)
    assert found.returncode == 1, found.stderr
    broken, sound = shell("python it.py", tmp_path, **planted), shell("python it.py", tmp_path)
    print(found.stderr, broken.stdout, broken.stderr[-300:], sound.stdout, sound.stderr[-2000:])
    assert (broken.returncode, sound.returncode) == (1, 0)
    assert said in broken.stdout + broken.stderr
    assert "skipped" not in sound.stderr
