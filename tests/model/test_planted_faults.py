"""A fault in a copy of torch is found in a model's fused kernels, and traced to the user's line."""

import edited_torch
import pytest

from gemmcheck.inductor.source_tree import INDUCTOR

CODEGEN, MM = f"{INDUCTOR}/codegen/triton.py", edited_torch.MM
ROUGH_ERF = (CODEGEN, 'f"libdevice.erf({x})"', 'f"libdevice.erf(1.004 * {x})"')
MASK = "mask = (idx_m < M) & (idx_n < N)"
SKIPS_A_ROW = (MM, MASK, f"{MASK} & (idx_m != M - 2)")


def test_a_fault_in_an_epilogue_alone_names_the_module_and_the_line(model, line_of, tmp_path):
    variables = edited_torch.install(tmp_path / "torch", ROUGH_ERF)
    status, report = model("activated", "--keep", "kept", **variables)
    finding = report["findings"][0]
    assert (status, finding["kind"]) == (1, "wrong-result")
    assert finding["message"].endswith(f"in project at {tmp_path}/my models.py:{line_of('activated')}")
    assert [bool(each["findings"]) for each in report["problems"]] == [False, True]
    assert "1.004" in next((tmp_path / "kept").glob("*/*/triton_mm.py")).read_text()

    again = edited_torch.shell(
        report["problems"][1]["candidates"][0]["command"], tmp_path / "kept", **variables
    )
    assert (again.returncode, "0 passed, 1 failed" in again.stdout) == (1, True), again.stdout + again.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", ["activated", "sampled"])
@pytest.mark.parametrize(
    ("edit", "kind"),
    [
        (edited_torch.WRONG, "wrong-result"),
        (ROUGH_ERF, "wrong-result"),
        (SKIPS_A_ROW, "wrong-result"),
        (edited_torch.STRAY, "out-of-bounds"),
        (edited_torch.UNCOMPILABLE, "compile-error"),
    ],
    ids=["wrong", "epilogue", "unwritten", "stray", "uncompilable"],
)
def test_a_fused_kernel_fails(model, tmp_path, name, edit, kind):
    status, report = model(name, **edited_torch.install(tmp_path / "torch", edit))
    [fused] = [each for each in report["problems"] if each["fused"]]
    assert (status, kind in {each["kind"] for each in fused["findings"]}) == (1, True)


@pytest.mark.slow
def test_a_template_that_cannot_be_lowered_is_a_finding(model, tmp_path):
    assert model("activated", **edited_torch.install(tmp_path / "torch", edited_torch.UNLOWERABLE))[0] == 1
