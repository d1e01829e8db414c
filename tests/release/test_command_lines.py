"""Every command line of the release is still accepted. Lines may be added here, and never removed."""

import importlib
import shlex

import pytest

import gemmcheck
from gemmcheck.commands import cli

MM = "check mm --shape 16x16x16 --dtype f16"
ADDMM = "check addmm --shape 16x24x32 --dtype f16"
TILE = "BLOCK_M=16,BLOCK_N=16,BLOCK_K=16"
TARGETS = ("auto", "gpu", "gfx90a", "gfx942", "gfx950", "GFX942")

CHECKS = [
    MM,
    "check addmm --shape 16x24x32 --dtype bf16",
    "check bmm --shape 2x16x24x32 --dtype f32",
    "check baddbmm --shape 2x16x512x512 --dtype tf32",
    "check MM --shape 16X16X16 --dtype BF16 --backend TRITON",
    f"{MM} --a-strides 1,16 --b-strides 32,1 --a-offset 1 --b-offset 2",
    f"{ADDMM} --bias 24 --bias-strides 2 --alpha 2 --beta 0.5",
    f"{ADDMM} --bias 16x1 --alpha=-1e-05 --beta 0",
    f"{ADDMM} --bias 16x24 --bias-strides 1,16",
    f"{ADDMM} --bias scalar",
    f"{MM} --backend triton --exhaustive --forward-options",
    f"{MM} --backend ck --instance '*-MNPadding-*' --split-k 2",
    f"{MM} --backend aten",
    f"{MM} --config {TILE}",
    f"{MM} --config {TILE},GROUP_M=4,num_stages=1,num_warps=2,matrix_instr_nonkdim=0,waves_per_eu=2,kpack=2",
    f"{MM} --candidate triton_mm-16x16x16-g4-s2-w1-mfma16-eu8-kpack1",
    f"{MM} --max-candidates 1 --strict --json",
    f"{MM} --trials integers,reals,wide-reals,ignored-bias,non-finite,overflow,subnormal,golden",
    f"{MM} --whole",
    f"{MM} --whole --backend ck",
    *(
        f"{MM} --function views={views}"
        for views in ("sliced", "split", "selected", "diagonal", "unfolded", "strided", "passed")
    ),
    f"{ADDMM} --function shared=a+b+bias",
    f"{ADDMM} --function views=split,fused=negate+add+relu+clamp+widen+transpose",
    "check bmm --shape 2x16x24x32 --dtype f16 --function dynamic=batch3+m48+n40+k64",
    *(f"{MM} --function mode={mode}" for mode in ("forced", "padded", "unfused", "sole", "aot", "unforced")),
    *(f"{MM} --target {target}" for target in TARGETS),
]
OTHERS = [
    "snapshot -o main.json",
    "snapshot --output list.toml --as-list",
    "snapshot -o main.json --shapes workload.csv",
    *(f"snapshot -o main.json --target {target}" for target in TARGETS),
    "gate new.toml",
    "gate new.json --base old.json --safety-only --markdown comment.md --json",
    "gate new.toml --shapes workload.csv --smallest-list smallest.toml",
    *(f"gate new.toml --target {target}" for target in TARGETS),
    "shapes workload.csv",
    "shapes workload.csv --json",
    "compare old.json new.json",
    "compare old.json new.json --no-replay --json",
    "setup ck",
    "setup CK --json",
    "setup ck --folder composable_kernel",
    f"setup ck --commit {'0' * 40}",
    f"setup ck --commit {'0' * 40} --repository composable_kernel",
    "crosscheck",
    "crosscheck mm-f16-64x64x64 bmm-f16-2x64x64x64 --json",
    "golden",
    "golden mm-f16-17x15x31 mm-f32-17x15x31 -o golden",
    "golden --output golden",
    "cache",
    "cache show",
    "cache clear",
    "doctor",
    "doctor --json",
    "run",
    "run suites/bmm -k golden --gemm-tier premerge",
]
COMMANDS = "check snapshot gate shapes compare setup crosscheck golden cache doctor".split()


@pytest.mark.parametrize("line", CHECKS + OTHERS)
def test_a_released_command_line_reaches_its_command(line, monkeypatch, capsys):
    words = shlex.split(line)
    monkeypatch.setattr(importlib.import_module(f"gemmcheck.commands.{words[0]}"), "run", lambda *_: 42)
    assert cli.main(words) == 42, capsys.readouterr().err


@pytest.fixture
def complaint(monkeypatch, capsys):
    """A bad setting stops a check after its values are understood, and before a worker starts."""
    monkeypatch.setenv("GEMMCHECK_CACHE_MB", "plenty")

    def run(line):
        assert cli.main(shlex.split(line)) == 2
        return capsys.readouterr().err

    return run


@pytest.mark.parametrize("line", CHECKS)
def test_check_understands_the_released_values(line, complaint):
    assert "GEMMCHECK_CACHE_MB" in complaint(line)


@pytest.mark.parametrize("option", ["--trials", "--function", "--config", "--a-strides", "--bias"])
def test_a_value_that_check_did_not_understand_would_show(option, complaint):
    assert "nonsense" in complaint(f"{ADDMM} {option} nonsense")


@pytest.mark.parametrize("flag", ["-h", "--help"])
@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_help_exits_with_0(name, flag, capsys):
    with pytest.raises(SystemExit, match=r"^0$"):
        cli.main([*name.split(), flag])
    assert f"usage: gemmcheck {name}" in capsys.readouterr().out


def test_the_version_is_printed(python):
    done = python("-m", "gemmcheck", "--version")
    assert (done.returncode, done.stdout) == (0, f"gemmcheck {gemmcheck.__version__}\n")
