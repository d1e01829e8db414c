"""The examples of docs/python.md, run as a user would from a folder of their own."""

import re

import pytest
from edited_torch import shell

import gemmcheck
from gemmcheck.support.files import SUITES

MANUAL = (SUITES.parent / "docs/python.md").read_text()
CHECK, MODEL, FIXTURE, KERNEL = re.findall(r"(?s)```python\n(.*?)```\n\n(?:    (.*?)\n)?", MANUAL)


@pytest.mark.slow
@pytest.mark.parametrize("example", [CHECK, MODEL, KERNEL], ids=["check", "model", "kernel"])
def test_an_example_prints_what_the_manual_says(tmp_path, example):
    (tmp_path / "example.py").write_text(example[0])
    done = shell("python example.py", tmp_path)
    assert done.stdout == f"{example[1]}\n", done.stderr


@pytest.mark.parametrize(
    "command",
    [
        "pytest --strict-markers",
        pytest.param("pytest -n2", marks=pytest.mark.slow),
        pytest.param("pytest --gemm-target gfx90a --gemm-report out", marks=pytest.mark.slow),
        pytest.param("gemmcheck run my_test.py", marks=pytest.mark.slow),
    ],
)
def test_the_fixture_works_in_a_users_own_file(tmp_path, command):
    (tmp_path / "my_test.py").write_text(FIXTURE[0].replace("def test", '@pytest.mark.needs("mi")\ndef test'))
    done = shell(command, tmp_path)
    assert (done.returncode, "= 2 passed in " in done.stdout) == (0, True), done.stdout


def test_another_projects_own_gemm_is_left_alone(tmp_path):
    test = "import sys, pytest\n@pytest.mark.parametrize('gemm', [1])\ndef test(gemm):\n"
    (tmp_path / "test_it.py").write_text(f"{test}    assert 'gemm' + 'check.harness' not in sys.modules")
    assert shell("pytest", tmp_path).returncode == 0


def test_every_public_name_is_there_and_in_the_manual():
    for name in set(gemmcheck.__all__) - {"__version__"}:
        assert getattr(gemmcheck, name).__name__ == name
        assert f"`{name}`" in MANUAL


@pytest.mark.parametrize("keywords", [{"backend": "cuda"}, {"target": "gfx1"}, {"max_candidates": 0}])
def test_a_bad_argument_is_named(keywords):
    with pytest.raises(ValueError, match=str(*keywords.values())):
        gemmcheck.check("mm-f16-8x8x8", **keywords)


@pytest.mark.slow
def test_a_result_is_not_ok_if_nothing_was_checked():
    result = gemmcheck.check("mm-f16-8x8x8", target="gfx942", backend="aten")
    assert (result.ok, bool(result), result.findings) == (False, False, [])
