"""The backend on the real CK. The one full build here is shared with the smoke tier."""

import dataclasses
import subprocess

import pytest

from gemmcheck.backends.ck import Ck
from gemmcheck.cases.ck import in_form
from gemmcheck.checker import Checker, Request
from gemmcheck.ck import build, disassembly
from gemmcheck.problem import Problem
from gemmcheck.support.errors import BadInput, Exit

BMM = in_form("bmm", "bf16-rc", 24, 16, 136)


@pytest.fixture(scope="module")
def checker(ck):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GEMMCHECK_WORKERS", "1")
        with Checker("gfx942") as checker:
            yield checker


def offered(checker, problem, **selection):
    return checker.offer(Request(problem, Ck(**selection))).candidates


@pytest.mark.slow
def test_a_result_names_its_ck_and_the_kernel_that_ran(checker, ck):
    [result] = checker.check(Request(BMM, Ck(first=1))).candidates
    assert (result.status, result.toolchain) == ("passed", str(ck))
    assert result.mfma
    assert f"--backend ck --instance {result.name}" in result.command


@pytest.mark.slow
def test_an_instance_that_reads_a_copy_is_checked_inside_the_whole_function(checker):
    stepped = dataclasses.replace(BMM, a_strides=(24 * 816, 816, 2))
    [result] = checker.check(Request(stepped, Ck(first=1))).candidates
    assert result.status == "passed"
    assert "--function" in result.command


@pytest.mark.slow
def test_the_emulated_text_assembles_to_the_bytes_in_the_library(checker, ck, tmp_path):
    [candidate] = offered(checker, BMM, first=1)
    tools = ck.rocm.clang.parent

    def code_bytes(elf):
        subprocess.run([tools / "llvm-objcopy", f"--dump-section=.text={tmp_path}/text", elf], check=True)
        return (tmp_path / "text").read_bytes()

    (tmp_path / "built.so").write_bytes(build.built(candidate.spec).library)
    shipped = code_bytes(disassembly.code_object(tmp_path / "built.so", "gfx942", tools))
    gemms = [
        each.assembly for each in build.device_kernels(candidate.spec).values() if "mfma" in each.assembly
    ]
    assert gemms
    for text in gemms:
        assemble = [tools / "llvm-mc", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj"]
        code = text.partition("\t.section .rodata")[0]
        subprocess.run([*assemble, "-o", tmp_path / "again.o"], input=code.encode(), check=True)
        again = code_bytes(tmp_path / "again.o")
        assert len(again) > 1000
        assert again in shipped


def test_one_build_serves_other_sizes_strides_and_splits_but_not_other_scalars(checker):
    def key(problem, **selection):
        return offered(checker, problem, first=1, **selection)[0].spec.key

    problem = in_form("addmm", "f16-rr", 24, 16, 136)
    assert key(in_form("addmm", "f16-rr", 7, 64, 1024), split_k=4) == key(problem)
    assert key(dataclasses.replace(problem, a_strides=(200, 1))) == key(problem)
    assert key(dataclasses.replace(problem, alpha=3)) != key(problem)


@pytest.mark.slow
def test_a_refusal_costs_no_full_build_and_does_not_count(checker):
    """Pipeline v5 needs more than three tiles of K."""
    problem = in_form("bmm", "bf16-rc", 24, 16, 64)
    refusing, accepting = (
        offered(checker, problem, instance="*-256x256x32-*-v5-*")[0],
        offered(checker, problem)[0],
    )
    was_built = build.is_built(refusing.spec)
    result = checker.check(Request(problem, Ck(first=1), (), 1, lambda _: [refusing, accepting]))
    assert [each.status for each in result.candidates] == ["rejected", "passed"]
    assert build.is_built(refusing.spec) == was_built


def test_the_first_candidates_take_any_k_and_differ_in_their_tiles(checker):
    first = offered(checker, in_form("mm", "f16-rc", 256, 256, 256), first=4)
    assert {(each.instance.pipeline, each.instance.padding) for each in first} == {("v1", "MNK")}
    assert len({each.tile for each in first}) == 4


def test_where_inductor_splits_k_by_itself_that_comes_first_and_widens_the_bound(checker):
    [first] = offered(checker, in_form("addmm", "f16-rr", 128, 128, 65536), first=1)
    assert first.arithmetic.splits == first.sizes[-1] > 1


def test_bmm_ignores_the_split_and_so_gets_no_wider_bound(checker):
    assert offered(checker, BMM, first=1, split_k=2)[0].arithmetic.splits == 1


def test_a_problem_that_ck_does_not_take_was_not_checked(checker):
    result = checker.check(Request(Problem.parse("mm-f32-64x64x64"), Ck(first=1)))
    assert result.exit_status(strict=True) == Exit.CANNOT_CHECK


def test_a_split_of_zero_is_refused():
    with pytest.raises(BadInput, match="split-k 0"):
        Ck(split_k=0)


def test_a_mistyped_instance_is_refused(checker):
    with pytest.raises(BadInput, match="matches no name; one is ck-bf16-rc"):
        offered(checker, BMM, instance="*-v33-*")
