"""The commands open the release's files whole. test_readers.py has what no command shows."""

import json
import statistics

import pytest

from gemmcheck.commands import cli

SLOWED = "bmm-bf16-32x1024x1024x128-b131072:1:128"


def medians(baseline):
    return {
        (case["problem"], case["backend"]): statistics.median(
            map(statistics.median, case["winner"]["microseconds"])
        )
        for case in baseline["timings"]
    }


def test_every_timing_is_compared(released, quick_command):
    names = "timing_before.json", "timing_slower.json"
    status, document = quick_command("compare", *map(released.path, names), "--no-replay")
    cases = {(case["problem"], case["backend"]): case for case in document["cases"]}
    assert (status, len(cases), len(document["findings"])) == ((1, 12, 5) if released.is_full else (1, 2, 1))
    for side, name in zip(("old", "new"), names, strict=True):
        assert {key: case[side] for key, case in cases.items()} == pytest.approx(medians(released.json(name)))
    assert {case["verdict"] for case in cases.values() if case["backend"] == "aten"} == {"same"}
    assert (document["target"], document["old"]["versions"]["driver"]) == ("sm_90", "580.178.04")

    slowed = cases[SLOWED, "triton"]
    assert (slowed["verdict"], slowed["method"], slowed["changed"]) == ("slower", "reference", "winner")
    assert slowed["old_winner"] == "triton_bmm-64x128x32-g8-s3-w4"
    assert slowed["winner"] == "triton_bmm-64x128x128-g8-s4-w4"
    assert slowed["ratio"] == pytest.approx(1.088, abs=0.005)
    assert [(point["saved"], point["value"]) for point in slowed["history"]] == [
        ("2026-12-25T17:45:29+00:00", pytest.approx(42.1472)),
        ("2026-12-25T18:25:49+00:00", pytest.approx(42.2064)),
    ]


@pytest.mark.parametrize(
    ("figure", "change", "kind"),
    [
        ("total_instructions", 10**6, "instructions"),
        ("mfma_instructions", 10**6, "instructions"),
        ("memory_instructions", 10**6, "instructions"),
        ("spills", 1, "spills"),
        ("sgpr_spills", 1, "spills"),
        ("occupancy", -1, "occupancy"),
    ],
)
def test_every_cost_of_every_candidate_is_compared(figure, change, kind, released, quick_command, tmp_path):
    worse = released.json("costs_gfx942.json")
    for case in worse["costs"]:
        for cost in case["candidates"].values():
            cost[figure] += change
    (tmp_path / "worse.json").write_text(json.dumps(worse))
    status, document = quick_command("compare", released.path("costs_gfx942.json"), tmp_path / "worse.json")
    assert (status, [finding["kind"] for finding in document["findings"]]) == (1, [kind] * 69)
    cases = {case["problem"]: case for case in document["cases"]}
    assert {problem: len(case["findings"]) for problem, case in cases.items()} == {
        "addmm-f16-16x32x128-bias32": 16,
        "bmm-f16-2x133x259x77": 36,
        "mm-bf16-32x32x256": 17,
    }
    assert cases["bmm-f16-2x133x259x77"]["old"] == 4_588_430


@pytest.mark.parametrize("problem", ["mm-f16-17x15x31", "baddbmm-bf16-2x17x15x31-bias15-alpha2-beta0.5"])
def test_golden_values_come_out_as_they_were_released(problem, kept, tmp_path):
    """The files hold no inputs, so they stay right only while an id gives the same ones."""
    assert cli.main(["golden", problem, "-o", str(tmp_path)]) == 0
    today = json.loads((tmp_path / f"{problem}.json").read_text())
    assert today["rows"] == kept.json(f"golden/{problem}.json")["rows"]
