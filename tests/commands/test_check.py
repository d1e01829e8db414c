import json
import shlex
import subprocess
import sys

import pytest

from gemmcheck.commands.cli import main

TILE = "BLOCK_M=16,BLOCK_N=16,BLOCK_K=16"


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("mm --shape 4x4", "'4x4'"),
        ("mm --shape 2x4x4x4", "mm takes MxNxK"),
        ("bmm --shape 4x4x4", "bmm takes BxMxNxK"),
        ("mm --shape 4x-4x4", "'4x-4x4'"),
        ("mm --shape 4x4x99999999999", "limit"),
        ("mm --shape 2000000x2000000x4", "limit is 288 GiB"),
        ("mm --shape 4x4x4 --a-strides 1,2,3", "a-strides 1,2,3"),
        ("mm --shape 4x4x4 --b-strides 4;1", "b-strides '4;1'"),
        ("mm --shape 4x4x4 --a-offset -1", "a-offset -1"),
        ("mm --shape 4x4x4 --alpha 2", "mm takes no bias, alpha or beta"),
        ("addmm --shape 4x4x4 --bias 5", "bias 5 does not broadcast"),
        ("addmm --shape 4x4x4 --beta nan", "beta nan"),
        ("mm --shape 4x4x4 --dtype f64", "'f64'"),
        ("mm --shape 4x4x4 --target gfx1100", "'gfx1100'"),
        ("mm --shape 4x4x4 --max-candidates 0", "--max-candidates 0"),
        ("mm --shape 4x4x4 --trials luck", "'luck'"),
        ("mm --shape 4x4x4 --config BLOCK_M=16", "lacks BLOCK_N and BLOCK_K"),
        (f"mm --shape 4x4x4 --config {TILE},kpak=2", "did you mean kpack"),
        (f"mm --shape 4x4x4 --config {TILE},kpack=two", "'two'"),
        (f"mm --shape 4x4x4 --config {TILE} --backend ck", "--config is for --backend triton"),
        ("mm --shape 4x4x4 --backend aten --whole", "triton, ck, ck-tile, and not for aten"),
        ("mm --shape 4x4x4 --backend ck --function mode=unforced", "nothing can narrow it"),
        ("mm --shape 4x4x4 --frobnicate", "--frobnicate"),
    ],
)
def test_bad_input_gets_one_line_that_names_it(words, named, capsys):
    assert main(["check", "--dtype", "f16", *words.split()]) == 2
    output = capsys.readouterr()
    assert output.out == ""
    assert named in output.err
    assert output.err.count("\n") == 1


def test_the_command_and_the_plugin_load_without_torch():
    code = "import sys, gemmcheck.commands.check, gemmcheck.harness.fixture; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.slow
def test_a_known_issue_is_listed_and_its_command_repeats_it_under_strict(gemmcheck):
    words = f"check addmm --shape 16x16x16 --dtype f16 --beta 0 --target gfx942 --config {TILE} --json"
    done = gemmcheck(*words.split())
    document = json.loads(done.stdout)
    [candidate] = document["candidates"]
    assert (done.returncode, document["target"], document["emulated"]) == (0, "gfx942", True)
    assert (candidate["status"], candidate["mfma"]) == ("failed", ["v_mfma_f32_16x16x16_f16"])
    assert [finding["known"] for finding in document["findings"]] == ["template-reads-ignored-bias"]
    again = gemmcheck(*shlex.split(candidate["command"])[1:], "--strict")
    assert again.returncode == 1
    assert candidate["findings"][0]["message"] in again.stdout


@pytest.mark.slow
def test_a_check_that_executes_nothing_is_no_pass(gemmcheck):
    words = (
        "check mm --shape 256x256x256 --dtype f32 --target gfx942 --config BLOCK_M=16,BLOCK_N=128,BLOCK_K=256"
    )
    done = gemmcheck(*words.split())
    assert done.returncode == 3
    assert "rejected" in done.stdout
    assert "bytes of LDS" in done.stdout


@pytest.mark.slow
def test_doctor_builds_a_kernel(gemmcheck):
    done = gemmcheck("doctor", "--json")
    assert done.returncode == 0
    assert json.loads(done.stdout)["emulator"]["available"]
