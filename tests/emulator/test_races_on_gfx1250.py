"""Each of gfx1250's counters and each half of its barrier, proved by removing it from a real kernel."""

import re

import pytest
from edited_kernels import Edit, check_edited

from gemmcheck.amdgpu.assembly import kernel_names, read_kernel
from gemmcheck.backends.triton import Triton
from gemmcheck.checker import Checker, Request, mfma_jobs
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.emulator.banks import with_whole_numbers
from gemmcheck.inductor import settings
from gemmcheck.problem import Problem
from gemmcheck.support.errors import CannotCheck

CONFIG = "BLOCK_M=64,BLOCK_N=64,BLOCK_K=64"
ALIGNED, RAGGED = "mm-f16-64x64x512", "mm-f16-67x61x333"
LARGE_TILE = "BLOCK_M=128,BLOCK_N=256,BLOCK_K=32"


@pytest.fixture(scope="module")
def checker():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GEMMCHECK_WORKERS", "1")
        started = Checker("gfx1250")
    with started:
        try:
            _ = started.target
        except CannotCheck as error:
            pytest.skip(str(error))
        yield started


def assembly(checker, problem, config):
    request = Request(Problem.parse(problem), Triton((TritonConfig.parse(config),)))
    return checker.pool.submit(mfma_jobs.assembly, *checker.offer(request).candidates).result()


def new_faults(candidate):
    """Each as its rule and its symptom."""
    new = [each for each in candidate.findings if not each.known]
    return {(each.facts.get("rule", each.kind), each.facts.get("symptom")) for each in new}


@pytest.mark.parametrize("problem", [ALIGNED, RAGGED])
def test_the_kernels_have_no_new_fault_as_they_are(checker, problem):
    candidate = check_edited(checker, problem, CONFIG)
    assert (candidate.executed, candidate.reason, new_faults(candidate)) == (True, None, set())


@pytest.mark.parametrize(
    ("problem", "removed", "fault"),
    [
        (RAGGED, r"s_wait_loadcnt \w+", ("register", None)),
        (ALIGNED, r"s_wait_kmcnt \w+", ("register", None)),
        (ALIGNED, r"s_wait_dscnt 0x[1-9a-f]\w*", ("register", None)),
        (RAGGED, r"s_wait_dscnt 0x0(?=\s+s_barrier_signal)", ("lds", "write-crosses-barrier")),
        (ALIGNED, r"s_wait_asynccnt \w+", ("lds", "write-crosses-barrier")),
        (ALIGNED, r"s_wait_asynccnt \w+", ("load-to-lds", "write-crosses-barrier")),
        (ALIGNED, r"s_barrier_\w+ -1", ("lds", "no-barrier")),
        (ALIGNED, r"s_barrier_wait -1", ("barrier", None)),
        (ALIGNED, r"s_barrier_signal -1", ("crash", "endless")),
    ],
)
def test_a_missing_wait_is_found_although_the_result_is_right(checker, problem, removed, fault):
    if "async" in removed and "async_to_lds" not in assembly(checker, problem, CONFIG):
        pytest.skip("this Triton loads nothing straight to LDS")
    faults = new_faults(check_edited(checker, problem, CONFIG, assembly=Edit(removed)))
    assert fault in faults
    assert "wrong-result" not in dict(faults)


def test_a_missing_v_nop_is_a_hazard(checker):
    candidate = check_edited(
        checker, "mm-bf16-133x256x192", "BLOCK_M=32,BLOCK_N=32,BLOCK_K=128", assembly=Edit("v_nop")
    )
    assert ("wait-states", "wmma-result") in new_faults(candidate)


@pytest.mark.parametrize("counter", ["va_vdst", "vm_vsrc", "xcnt"])
def test_a_missing_wait_for_registers_is_found_where_the_code_must_have_it(checker, counter):
    mode = "MODE, 25, 1" if counter == "xcnt" else "SCHED_MODE, 0, 2"
    if mode not in assembly(checker, RAGGED, CONFIG):
        pytest.skip("this Triton leaves that to the hardware")
    edit = (
        Edit(r"s_wait_xcnt \w+")
        if counter == "xcnt"
        else Edit(rf"depctr_{counter}\(\d+\)", "depctr_va_vcc(0)")
    )
    assert new_faults(check_edited(checker, RAGGED, CONFIG, assembly=edit)) == {("dependency", counter)}


def test_the_tensor_data_mover_needs_its_own_wait(checker):
    problem, config = "mm-f16-256x256x256", "BLOCK_M=128,BLOCK_N=128,BLOCK_K=64"
    options = {
        "inductor": settings.parse(["triton.enable_persistent_tma_matmul=True"]),
        "select": lambda candidates: [each for each in candidates if "tdm" in each.name],
    }
    request = Request(Problem.parse(problem), Triton((TritonConfig.parse(config),)), **options)
    if not options["select"](checker.offer(request).candidates):
        pytest.skip("this torch has no template for the tensor data mover")
    assert new_faults(check_edited(checker, problem, config, options)) == set()
    edit = Edit(r"s_wait_tensorcnt", "s_wait_asynccnt")
    rules = dict(new_faults(check_edited(checker, problem, config, options, assembly=edit)))
    assert rules.keys() == {"lds", "load-to-lds"}


def test_the_banks_give_the_registers_that_the_compiler_meant(checker):
    text = assembly(checker, "mm-f16-128x256x128", LARGE_TILE)
    kernel = read_kernel(text, kernel_names(text)[0])
    meant = [re.sub(r"v[\d:\[\].lh]+ ?/\*(.*?)\*/", r"\1", each) for each in kernel.instructions]
    assert list(with_whole_numbers(kernel)) == meant != list(kernel.instructions)


def test_a_wrong_bank_gives_a_wrong_result(checker):
    edit = Edit(r"s_set_vgpr_msb \w+", "s_set_vgpr_msb 0")
    assert "wrong-result" in dict(
        new_faults(check_edited(checker, "mm-f16-128x256x128", LARGE_TILE, assembly=edit))
    )
