"""Shrinking, and the scripts as far as they can run without a GPU."""

import dataclasses
import re

import pytest
import repro_jobs
import torch
from edited_kernels import Edit, Edited
from edited_torch import shell

from gemmcheck.backends.ck import Ck
from gemmcheck.backends.function import MaxAutotune, WholeFunction
from gemmcheck.backends.triton import Triton
from gemmcheck.checker import Request, known_issues
from gemmcheck.ck import toolchain
from gemmcheck.core.results import Finding
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import Problem
from gemmcheck.problem.function.options import Function
from gemmcheck.repro import script
from gemmcheck.repro.failure import KINDS, Failure, failures
from gemmcheck.repro.shrinking import shrunk
from gemmcheck.support.errors import CannotCheck
from gemmcheck.support.files import SUITES

TILE = (TritonConfig(32, 16, 16, num_warps=2),)
DOUBLED = Edited(TILE, source=Edit(r"    # rematerialize", r"    if M > 16:\n        acc = acc * 2\n\g<0>"))
IMPRECISE = Edited(TILE, source=Edit(r"tl.dot\(a,", "tl.dot(a.to(tl.bfloat16).to(a.dtype),"))


def first_failure(checker, problem, backend, *trials):
    return failures(checker.check(Request(Problem.parse(problem), backend, trials)))[0]


def pretended(checker, problem, backend, index=0, kind="wrong-result"):
    request = Request(Problem.parse(problem), backend)
    return Failure(
        request, checker.offer(request).candidates[index], Finding(kind, 'a """ \\ b\nc'), "command"
    )


def loaded(text):
    scope = {"__name__": "repro"}
    exec(text, scope)
    return scope


@pytest.mark.slow
def test_shrinking_keeps_only_what_the_fault_needs(checker):
    failure = first_failure(checker, "addmm-f16-70x40x50-a53:1+3-b1:50-alpha2-beta3", DOUBLED)
    assert str(shrunk(checker, failure).request.problem) == "addmm-f16-17x2x2-bias2"


def test_a_script_finds_the_same_worst_element_and_passes_a_right_result(checker):
    failure = first_failure(checker, "mm-f16-17x15x31-b1:31+2", DOUBLED)
    text, worst = script.write(checker, failure), failure.finding.evidence
    assert "import gemmcheck" not in text
    scope = loaded(text)
    arguments, operands = scope["inputs"]("cpu")
    right = scope["function"](*arguments)
    assert scope["fault"](right, operands) is None
    message = scope["fault"](2 * right, operands)
    assert message.endswith(f"out{worst['index']} is {worst['actual']}, expected {worst['required']}")


def test_a_script_tells_lost_precision_from_rounding(checker):
    scope = loaded(script.write(checker, first_failure(checker, "mm-f32-17x15x200", IMPRECISE, Trial.REALS)))
    (a, b), operands = scope["inputs"]("cpu")
    assert scope["fault"](a @ b, operands) is None
    assert "elements are wrong" in scope["fault"](a.bfloat16().float() @ b, operands)


@pytest.mark.parametrize(
    ("problem", "words"),
    [
        ("addmm-f16-24x24x24-a27:1+28-bias24-alpha2-beta0", "fused=relu+widen+transpose+negate"),
        ("mm-bf16-24x24x24-b1:24", "shared=a+b,views=passed"),
        ("baddbmm-f32-2x20x9x17-bias20x1", "dynamic=m48"),
    ],
)
def test_a_whole_functions_script_forces_the_config_and_accepts_eager_mode(checker, problem, words):
    text = script.write(
        checker, pretended(checker, problem, WholeFunction(Triton(TILE), Function.parse(words)))
    )
    [choice] = checker.pool.submit(repro_jobs.choices_left, text).result()
    assert re.search(r"BLOCK_K=16, BLOCK_M=32, BLOCK_N=16,.* num_warps=2", choice)
    scope = loaded(text)
    arguments, operands = scope["inputs"]("cpu")
    right = scope["function"](*arguments)
    assert scope["fault"](right, operands) is None
    assert scope["fault"](right + 64, operands)
    assert "the result is torch.float64" in scope["fault"](right.to(torch.float64), operands)


@pytest.mark.parametrize("backend", [Triton(), MaxAutotune()])
def test_a_script_without_a_forced_choice_keeps_the_users_configs(checker, backend):
    request = Request(Problem.parse("mm-f16-8x8x8"), backend, inductor=(("comprehensive_padding", "False"),))
    text = script.write(checker, Failure(request, None, Finding("crash", "it raised"), "command"))
    assert loaded(text)["SETTINGS"]["comprehensive_padding"] is False


def test_a_subgraphs_script_forces_it(checker):
    failure = pretended(checker, "mm-f16-2x2x32-b1:32", Triton(), index=-1)
    [choice] = checker.pool.submit(repro_jobs.choices_left, script.write(checker, failure)).result()
    assert choice.startswith("contiguous_mm")


def test_an_instances_script_forces_it(checker):
    try:
        toolchain.find(emulated=True)
    except CannotCheck as error:
        pytest.skip(str(error))
    failure = pretended(checker, "addmm-f16-128x32x1024", Ck(first=2, split_k=4), index=1)
    [source] = checker.pool.submit(repro_jobs.ck_choices_left, script.write(checker, failure)).result()
    alias = re.search(r"using Operation_\w+", failure.candidate.spec.source)[0]
    assert alias in source


@pytest.mark.slow
def test_without_a_gpu_a_script_cannot_tell(checker, tmp_path):
    failure = pretended(checker, "mm-f16-17x15x31", Triton(TILE), kind="crash")
    failure = dataclasses.replace(failure, finding=Finding("crash", "a trap", facts={"symptom": "trap"}))
    (tmp_path / "repro.py").write_text(script.write(checker, failure))
    done = shell("python repro.py", tmp_path, CUDA_VISIBLE_DEVICES="", HIP_VISIBLE_DEVICES="")
    assert (done.returncode, done.stdout) == (2, "cannot tell: this needs a GPU\n")


@pytest.mark.slow
def test_a_stray_reads_script_builds_the_kernel_and_prints_the_instruction(checker, tmp_path):
    stray = Edited(TILE, source=Edit(r"rm % M", "rm"))
    failure = first_failure(checker, "mm-f16-17x15x31", stray)
    (tmp_path / "repro.py").write_text(script.write(checker, failure))
    done = shell("python repro.py", tmp_path)
    assert done.returncode == 1, done.stderr
    assert re.fullmatch(rf"> +\d+  {re.escape(failure.finding.places[0]['instruction'])}\n", done.stdout)


@pytest.mark.slow
def test_a_hazards_script_no_longer_blames_a_compiler_that_inserts_the_wait(checker, tmp_path):
    """The script builds the kernel anew, so it gets the `s_nop` that was taken out here."""
    failure = first_failure(checker, "mm-f16-32x32x64", Edited(TILE, assembly=Edit(r"s_nop \d+")))
    assert failure.finding.facts["rule"] == "wait-states"
    (tmp_path / "repro.py").write_text(script.write(checker, failure))
    done = shell("python repro.py", tmp_path)
    assert (done.returncode, done.stdout.partition(":")[0]) == (2, "cannot tell"), done.stderr


def test_every_known_issue_that_the_emulator_can_show_has_its_script():
    due = {
        each.id
        for each in known_issues.load()
        if each.repro.startswith("gemmcheck check")
        and "--target gpu" not in each.repro
        and each.kinds[0] in KINDS
    }
    assert {path.stem for path in (SUITES.parent / "docs/repros").glob("*.py")} == due
