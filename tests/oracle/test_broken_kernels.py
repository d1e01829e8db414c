"""Each part of the oracle fails on a real kernel that is broken for it."""

import pytest
from edited_kernels import Edit, check_edited

RAGGED = "bmm-f16-2x33x31x40"


def trials(candidate):
    return {finding.facts["trial"] for finding in candidate.findings if finding.kind == "wrong-result"}


def test_the_kernel_passes_as_it_is(checker):
    assert check_edited(checker, RAGGED).status == "passed"


def test_integers_catch_a_dropped_product(checker):
    edit = Edit(r"mask=rk\[None, :\] < k,", "mask=rk[None, :] < k - 1,")
    assert "integers" in trials(check_edited(checker, RAGGED, source=edit))


def test_integers_alone_miss_an_f16_accumulator(checker):
    edit = Edit(r"(\n +)A \+= BLOCK_K", r"\1acc = acc.to(tl.float16).to(tl.float32)\g<0>")
    assert trials(check_edited(checker, RAGGED, source=edit)) == {"reals", "ties"}


def test_poison_catches_elements_that_are_never_stored(checker):
    [finding, *_] = check_edited(checker, RAGGED, source=Edit(r"\(idx_m < M\)", "(idx_m < M - 1)")).findings
    assert finding.message.startswith("62 of 2046 elements were never written")


def test_bounds_catch_a_read_that_does_not_change_the_result(checker):
    candidate = check_edited(checker, RAGGED, source=Edit(r"rm % M", "rm"))
    assert [(each.kind, each.facts) for each in candidate.findings] == [
        ("out-of-bounds", {"access": "read", "operand": "a"})
    ]


def test_poisoned_gaps_catch_a_read_between_rows_that_is_multiplied_by_zero(checker):
    edit = Edit(
        r"a = tl.load\(A, mask=[^\n]*",
        "a = tl.load(A, mask=(rk[None, :] < k) | (ram[:, None] == 0), other=0.)",
    )
    candidate = check_edited(checker, RAGGED + "-a2112:64:1", source=edit)
    assert {(each.kind, each.facts["symptom"]) for each in candidate.findings} == {("wrong-result", "nan")}


@pytest.mark.parametrize(
    ("pointer", "operand"), [("out_ptr0 + 2046", "out"), ("out_ptr0 - 1", "out"), ("arg_B", "b")]
)
@pytest.mark.parametrize("on_gpu", [False, pytest.param(True, marks=pytest.mark.needs("gpu"))])
def test_a_store_outside_the_output_is_caught(request, on_gpu, pointer, operand):
    checker = request.getfixturevalue("gemm_run").checker if on_gpu else request.getfixturevalue("checker")
    edit = Edit(r"(\n +)# inductor generates a suffix", rf"\1tl.store({pointer}, 99.0)")
    findings = check_edited(checker, RAGGED, source=edit).findings
    assert {"access": "write", "operand": operand} in [
        each.facts for each in findings if each.kind == "out-of-bounds"
    ]


@pytest.mark.parametrize(
    "edit", [Edit(r"s_endpgm", "v_frobnicate_b32 v0, v0\n\ts_endpgm"), Edit(r"v_mfma[^\n]*", r"\g<0> blgp:1")]
)
def test_an_unknown_instruction_or_modifier_leaves_the_candidate_unchecked(checker, edit):
    candidate = check_edited(checker, RAGGED, assembly=edit)
    assert (candidate.status, candidate.executed, candidate.findings) == ("unchecked", False, [])


def test_an_endless_loop_hits_the_step_limit(checker):
    [finding] = check_edited(
        checker, RAGGED, assembly=Edit(r"\ts_endpgm", ".LBB9_9:\n\ts_branch .LBB9_9")
    ).findings
    assert "step limit" in finding.message
