"""Config list files, and the probes that a list gets."""

import pytest

from gemmcheck.commands import cli
from gemmcheck.core.target import Target
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.gate import config_list, sides
from gemmcheck.gate.probes import clamps, probes
from gemmcheck.support.files import FIXTURES

TILE = "[[config]]\nBLOCK_M = 16\nBLOCK_N = 16\nBLOCK_K = 16\n"
FIVE = FIXTURES / "configs" / "five_more.toml"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TILE + TILE + "kpak = 2", "config 2: unknown config key 'kpak'; did you mean kpack?"),
        (TILE + 'kpack = "2"', "config 1: config key kpack must be a 32-bit integer, not '2'"),
        (TILE + "num_warps = 4.0", "not 4.0"),
        (TILE + "num_warps = true", "not True"),
        ("[[config]]\nBLOCK_M = 16", "config 1: config lacks BLOCK_N and BLOCK_K"),
        (TILE + 'extends = "installed"', "belongs above the first"),
        ('extends = "main"\n' + TILE, "extends is 'main'"),
        ('extend = "installed"\n' + TILE, "'extend'"),
        (TILE.replace("[[config]]", "[config]"), "double brackets"),
        ("format_version = 2\n" + TILE, "format version 2"),
        ('[project]\nname = "x"', "not a config list"),
        ("", "has no [[config]]"),
        ("op,m,n,k\nmm,1,2,3", "not valid TOML"),
        (TILE * 1001, "the limit is 1000"),
    ],
    ids=lambda each: each[:30],
)
def test_a_bad_list_is_refused_in_one_line(tmp_path, capsys, text, cause):
    (tmp_path / "new.toml").write_text(text)
    assert cli.main(["gate", str(tmp_path / "new.toml")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "new.toml: " in line
    assert cause in line


def test_an_output_may_not_replace_an_input(listing):
    proposal = listing("16x16x16")
    before = proposal.read_text()
    assert cli.main(["gate", str(proposal), "--markdown", str(proposal)]) == 2
    assert proposal.read_text() == before


def test_letter_case_line_ends_and_the_file_name_do_not_matter(tmp_path):
    (tmp_path / "list.json").write_bytes(FIVE.read_text().upper().replace("\n", "\r\n").encode("utf-8-sig"))
    assert sides.read(tmp_path / "list.json") == sides.read(FIVE)


@pytest.mark.parametrize("name", ["list.toml", "LIST.TOML"])
def test_a_toml_file_is_never_read_as_a_snapshot_whose_code_would_run(tmp_path, capsys, monkeypatch, name):
    monkeypatch.setattr(sides.snapshot, "read", lambda _: pytest.fail("it was read as a snapshot"))
    (tmp_path / name).write_text('\n{"format": "gemmcheck snapshot", "format_version": 1}')
    for words in ([tmp_path / name], [FIVE, "--base", tmp_path / name]):
        assert cli.main(["gate", *map(str, words)]) == 2
        assert "only ever read as a config list" in capsys.readouterr().err


def test_a_written_list_reads_back_as_the_whole_list(tmp_path):
    configs = config_list.read(FIVE).configs
    config_list.write(tmp_path / "list.toml", list(configs), amd=True, comment="two\nlines")
    assert config_list.read(tmp_path / "list.toml") == config_list.ConfigList(configs)


@pytest.mark.parametrize("config", [TritonConfig(256, 256, 256), TritonConfig(1024, 16, 512)], ids=str)
def test_probes_are_round_and_ragged_in_each_dtype_and_clamp_nothing(config):
    problems = probes([config], Target("gfx942", emulated=True))
    assert not any(clamps(problem, config) for problem in problems)
    for dtype in ("f16", "bf16", "f32", "tf32"):
        own = [problem for problem in problems if problem.dtype == dtype]
        assert {problem.op for problem in own} == {"mm", "addmm", "bmm"}
        assert {problem.k % config.BLOCK_K == 0 for problem in own} == {True, False}
