"""`gemmcheck.check_model`, with models that only the caller can import."""

import json
import threading

import pytest
import torch
from torch import nn

import gemmcheck
from gemmcheck import Problem
from gemmcheck.inductor.model.found import ModelGemm, Site
from gemmcheck.model.report import as_workload

FEW = {"target": "gfx942", "max_candidates": 1, "ck_instances": 0}


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(32, 24)

    def forward(self, x):
        return self.project(x) * 0.125


def test_a_class_of_the_test_file_is_checked_under_the_callers_autocast():
    model = Scaled()
    with torch.autocast("cpu", torch.bfloat16):
        result = gemmcheck.check_model(model, torch.randn(2, 5, 32), **FEW)
    assert result.ok, result
    assert [(each.dtype, each.m, each.n, each.k) for each in result.problems] == [("bf16", 10, 24, 32)]
    assert f"in project at {__file__}:" in str(result)
    assert model.project.weight.dtype == torch.float32


@pytest.mark.slow
def test_a_closure_on_the_default_meta_device():
    with torch.device("meta"):
        weight = torch.empty(3, 32, 24)
        result = gemmcheck.check_model(lambda x: x @ weight + torch.ones(24), torch.empty(3, 8, 32), **FEW)
    assert (result.ok, [each.status for each in result.candidates]) == (True, ["passed"] * 2), result


def test_what_is_no_model_or_cannot_be_copied_is_named():
    lock = threading.Lock()
    with pytest.raises(ValueError, match="must be a module or a function, not a str"):
        gemmcheck.check_model("gpt2", **FEW)
    with pytest.raises(ValueError, match="cannot be copied to a worker"):
        gemmcheck.check_model(lambda: lock, **FEW)


def test_a_workload_file_gives_back_the_same_problems(gemmcheck, tmp_path):
    ids = [
        "mm-bf16-24x24x16-a48:1-b1:48+16",
        "addmm-f16-8x32x16-bias32+64-alpha-0.5-beta2",
        "addmm-f16-8x1x16-bias1",
        "baddbmm-tf32-3x8x9x16-a0:16:1-bias8x1",
        "bmm-f16-1x8x9x16",
        "mm_plus_mm-f32-32x32x32-c1:32-d32:1+3",
    ]
    gemms = [ModelGemm(Problem.parse(each), sites=[Site()] * calls) for calls, each in enumerate(ids, 1)]
    (tmp_path / "gemms.csv").write_text(as_workload(gemms))
    read = json.loads(gemmcheck("shapes", tmp_path / "gemms.csv", "--json").stdout)
    assert {each["id"]: each["calls"] for each in read["problems"]} == {
        str(each.problem): len(each.sites) for each in gemms
    }
