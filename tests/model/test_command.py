"""What `gemmcheck model` finds in a model, and what it says that it left out."""

import json
import re

import pytest
from edited_torch import shell

from gemmcheck.support.files import SUITES


def left_out(report):
    return {each["what"]: each["reason"] for each in report["not_checked"]}


def test_repeated_layers_are_checked_once_and_can_be_written_as_a_workload(
    model, line_of, gemmcheck, tmp_path
):
    status, report = model("layers", "--workload", "gemms.csv")
    assert (status, report["findings"], report["emulated"]) == (0, [], True)
    alone = {each["problem"]: each["sites"] for each in report["problems"] if not each["fused"]}
    sites = alone["mm-f16-24x48x32-b1:32"]
    assert {site["module"] for site in sites} == {f"{n}.{name}" for n in range(3) for name in ("gate", "up")}
    assert {(site["file"], site["line"]) for site in sites} == {
        (f"{tmp_path}/my models.py", line_of("gated"))
    }
    fused = [each for each in report["problems"] if each["fused"]]
    assert sorted(sorted(each["fused"]["after"]) for each in fused) == [["add"], ["mul", "silu"]]
    assert [len(each["sites"]) for each in fused] == [3, 3]

    read = json.loads(gemmcheck("shapes", "gemms.csv", "--json", cwd=tmp_path).stdout)
    assert {each["id"]: each["calls"] for each in read["problems"]} == {
        problem: len(sites) for problem, sites in alone.items()
    }


def test_views_graph_breaks_and_what_is_left_out(model):
    status, report = model("assorted")
    assert status == 0
    assert [(each["problem"], bool(each["fused"])) for each in report["problems"]] == [
        (problem, is_fused)
        for problem in ("mm-f16-24x24x16-a48:1-b1:48+16", "mm-f16-24x8x48")
        for is_fused in (False, True)
    ]
    reasons = [(each["what"], each["reason"]) for each in report["not_checked"]]
    assert ("mm", "it runs outside the compiled graphs") in reasons
    assert {(name, "Inductor turns it into pointwise code or a reduction") for name in ("mm", "mv")} < {
        *reasons
    }
    assert {"attention", "CK's instances"} < left_out(report).keys()


def test_the_backward_pass_is_included_on_request(model, line_of):
    status, report = model("activated", "--backward")
    backward = [site for each in report["problems"] for site in each["sites"] if site["backward"]]
    assert (status, {(site["module"], site["line"]) for site in backward}) == (
        0,
        {("project", line_of("activated"))},
    )
    assert any(each["problem"].startswith("mm-f16-40x32x24") for each in report["problems"])


@pytest.mark.slow
def test_a_template_that_cannot_be_checked_is_no_pass(model):
    status, report = model("integers")
    assert (status, report["findings"], len(report["problems"])) == (3, [], 1)
    assert left_out(report)["int_mm"] == "gemmcheck does not know this op"


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [["without_a_gemm"], ["assorted", "--backward"]], ids=" ".join)
def test_what_was_asked_for_and_is_not_there_is_no_pass(model, arguments):
    assert model(*arguments)[0] == 3


@pytest.mark.slow
def test_a_layer_that_torch_runs_as_one_operator_is_listed(model):
    status, report = model("encoder")
    assert (status, left_out(report)["_transformer_encoder_layer_fwd"]) == (3, "Inductor leaves it to ATen")


@pytest.mark.slow
def test_a_function_that_turns_gradients_on_itself_is_compiled_for_training(model):
    status, report = model("training_step")
    assert (status, any(site["backward"] for each in report["problems"] for site in each["sites"])) == (
        0,
        True,
    )


@pytest.mark.slow
def test_the_meta_device_may_be_the_default(model):
    status, report = model("on_the_default_device")
    assert (status, [bool(each["fused"]) for each in report["problems"]]) == (0, [False, True])


@pytest.mark.slow
@pytest.mark.parametrize(("name", "activation"), [("gpt2", "tanh"), ("llama", "silu"), ("vit", "gelu")])
def test_every_candidate_of_a_transformer_raises_no_false_alarm(model, name, activation):
    status, report = model(name, quick=False, GEMMCHECK_WORKERS="2")
    assert (status, [each for each in report["findings"] if not each["known"]]) == (0, [])
    assert any(activation in each["fused"]["after"] for each in report["problems"] if each["fused"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["no name"], "is not FILE.py:NAME"),
        (["layers", "--max-candidates", "0"], "must be 1 or more"),
        (["layers", "--candidate", "x"], "needs --kernel"),
        (["layers", "--workload", "my models.py"], "my models.py"),
        (["layers", "--target", "gpu"], "in the emulator only"),
        (["mismatched"], "cannot be multiplied (24x31 and 32x40), at "),
        pytest.param(["absent"], "has no function absent", marks=pytest.mark.slow),
        pytest.param(["without_inputs"], "and a tuple of example inputs", marks=pytest.mark.slow),
        pytest.param(["layers", "--kernel", "abc"], "no fused kernel with the label", marks=pytest.mark.slow),
    ],
)
def test_bad_input_is_named(model, arguments, cause):
    status, report = model(*arguments)
    assert status == 2
    assert cause in report["error"]


@pytest.mark.slow
def test_the_manuals_example_prints_what_it_says(tmp_path):
    manual = (SUITES.parent / "docs/models.md").read_text()
    code, session = re.findall(r"(?s)```\w+\n(.*?)```", manual)
    command, _versions, *printed = session.splitlines()
    (tmp_path / "block.py").write_text(code)
    done = shell(command.removeprefix("$ "), tmp_path)
    assert (done.returncode, done.stdout.replace(str(tmp_path), "...").splitlines()[1:]) == (0, printed)
