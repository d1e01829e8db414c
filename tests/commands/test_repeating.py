"""A finding's command gives the same finding in another shell."""

import json
import re
import shlex

import edited_torch
import pytest
from edited_torch import shell

from gemmcheck.checker import Request, known_issues
from gemmcheck.commands import check, check_options
from gemmcheck.core.results import CandidateResult, Finding, ProblemResult
from gemmcheck.inductor.source_tree import INDUCTOR
from gemmcheck.support import variables
from gemmcheck.support.files import SUITES

SMALL = "mm-f16-17x15x31 --max-candidates 1"
RACE = (
    "mm-f32-8x8x129 --config BLOCK_M=128,BLOCK_N=128,BLOCK_K=64,num_warps=8,matrix_instr_nonkdim=0 --strict"
)
ASYNC = "mm-f32-33x35x97-a+1-b+1 --target gfx950 --max-candidates 4"
NO_TEMPLATE = (f"{INDUCTOR}/kernel/mm.py", "use_triton_template(", "False and use_triton_template(")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "words", "setting"),
    [
        ("wrong-result", SMALL, edited_torch.WRONG),
        ("out-of-bounds", SMALL, edited_torch.STRAY),
        ("crash", SMALL, edited_torch.UNLOWERABLE),
        ("no-candidates", SMALL, NO_TEMPLATE),
        ("race", RACE, {}),
        ("compile-error", ASYNC, {"TRITON_HIP_USE_ASYNC_COPY": "1"}),
    ],
)
def test_the_command_repeats_the_finding(tmp_path, kind, words, setting):
    environment = setting if isinstance(setting, dict) else edited_torch.install(tmp_path / "a copy", setting)
    first = shell(f"gemmcheck check --target gfx942 {words} --json", **environment)
    document = json.loads(first.stdout)
    owner = next(each for each in [*document["candidates"], document] if each["findings"])
    again = shell(f"{owner['command']} --json", tmp_path)
    assert (first.returncode, again.returncode) == (1, 1)
    assert kind in {each["kind"] for each in json.loads(again.stdout)["findings"]}
    assert json.loads(again.stdout)["versions"] == document["versions"]


def test_a_command_holds_no_secret_and_asks_for_no_dump(monkeypatch):
    names = ["TRITON_HIP_USE_ASYNC_COPY", "TRITON_REDIS_HOST", "TORCHINDUCTOR_API_TOKEN", "MLIR_ENABLE_DUMP"]
    for name in names:
        monkeypatch.setenv(name, "1")
    assert variables.to_repeat().keys() & set(names) == {"TRITON_HIP_USE_ASYNC_COPY"}


def test_every_known_issues_id_selects_a_test_even_of_a_higher_tier():
    ids = [each.id for each in known_issues.load()]
    plugin = "def pytest_collection_finish(session):\n    for item in session.items:\n"
    plugin += "        print(*(each.args[0] for each in item.iter_markers('known_issue')))"
    code = f"import pytest, types; p = types.ModuleType('p'); exec({plugin!r}, vars(p)); "
    code += f"pytest.main(['--collect-only', '-qq', '-k', {' or '.join(ids)!r}], [p])"
    assert set(shell(f"python -c {shlex.quote(code)}", SUITES.parent).stdout.split()) >= set(ids)


def test_check_says_when_a_known_issue_no_longer_reproduces(checker):
    name = "ck-split-k-repeats-bias"
    request = check_options.request_of(check_options.arguments_of(checker.known.issues[name]))
    candidate = CandidateResult("any", "ck", "passed", executed=True)
    result = ProblemResult(request.problem, "ck", "", [candidate])
    assert check._stale(checker.known, request, result) == [name]
    assert check._stale(checker.known, Request(request.problem), result) == []
    candidate.findings.append(Finding("wrong-result", "", known=name))
    assert check._stale(checker.known, request, result) == []


@pytest.mark.slow
def test_the_manuals_bisect_recipe_finds_the_commit(tmp_path):
    manual = (SUITES.parent / "docs/bug-reports.md").read_text()
    [recipe] = re.findall(r"```sh\n(git bisect start.*?)```", manual, re.DOTALL)
    environment = edited_torch.install(tmp_path, (edited_torch.MM, "def_kernel", "def_kernel"))
    environment |= {
        f"GIT_{who}_{key}": "test" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")
    }
    name, old, new = edited_torch.WRONG
    template, right = tmp_path / name, (tmp_path / name).read_text()
    texts = {"good": right, "remark": f"{right}\n", "culprit": right.replace(old, new)}
    texts["bad"] = f"{texts['culprit']}\n"
    assert shell("git init -q", tmp_path).returncode == 0
    for title, text in texts.items():
        template.write_text(text)
        assert (
            shell(
                f"git add {name} && git commit -qm {title} && git tag {title.upper()}",
                tmp_path,
                **environment,
            ).returncode
            == 0
        )
    out = shell(recipe, tmp_path, **environment).stdout
    assert shell("git rev-parse CULPRIT", tmp_path).stdout.strip() + " is the first bad commit" in out
