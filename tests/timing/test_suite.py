"""The timing and cost suites through real pytest. Timings come from a pretended GPU."""

import json
import re
import shutil

import pytest

from gemmcheck.support.files import FIXTURES

SQUARE = "mm-f16-2048x2048x2048"


@pytest.fixture
def against(run_pytest, saved, tmp_path):
    """The exit status and results.json of a run on one problem against the saved baseline."""

    def against(*arguments, baseline=saved, **settings):
        options = ["-k", SQUARE, f"--gemm-baseline={baseline}", "--gemm-report=report"]
        status = run_pytest(tmp_path, *options, *arguments, **settings).returncode
        return status, json.loads((tmp_path / "report" / "results.json").read_text())

    return against


def cases(results, *keys):
    return {case["backend"]: tuple(case[key] for key in keys) for case in results["baseline"]["cases"]}


def kinds(results):
    return [finding["kind"] for finding in results["findings"]]


def test_unchanged_kernels_are_the_same_and_deselected_cases_have_not_vanished(against):
    status, results = against(triton="3.8")
    assert (status, results["baseline"]["changed_versions"]) == (0, {"triton": ["3.7", "3.8"]})
    assert cases(results, "verdict", "method", "changed") == {
        "triton": ("same", "replay", "neither"),
        "aten": ("same", "reference", None),
    }


def test_a_slower_winner_and_a_slower_aten_fail_the_run(against):
    status, results = against(kernels={"small": ["aaa", 102]}, aten=88)
    assert (status, kinds(results)) == (1, ["slower", "slower"])
    assert cases(results, "changed", "old_winner", "winner")["triton"] == ("winner", "large", "small")
    message = next(each["message"] for each in results["findings"] if "on triton" in each["message"])
    assert re.search(r"small takes [\d.]+ us .*, and took [\d.]+ us in the baseline", message)
    assert message.endswith("the baseline's fastest kernel, large, is no longer offered as it was")


def test_a_slowdown_that_does_not_repeat_fails_nothing(against):
    status, results = against(kernels={"large": ["ccc", 100]}, hiccup="ccc")
    assert (status, cases(results, "verdict", "changed")["triton"]) == (0, ("same", "code"))


def test_a_tie_keeps_the_old_winner(against):
    _, results = against(kernels={name: [name, 99.9] for name in "vwxyz"} | {"large": ["bbb", 100]})
    assert cases(results, "winner")["triton"] == ("large",)


def test_a_wrong_kernel_fails_the_test_and_is_never_timed(against):
    status, results = against(
        "-k", f"{SQUARE}-triton", kernels={"large": ["bbb", 100], "bad": ["bad", 1]}, wrong=["bad"]
    )
    assert (status, kinds(results)) == (1, ["wrong-result"])
    assert cases(results, "winner", "verdict") == {"triton": ("large", "same")}


def test_a_stored_kernel_that_no_longer_passes_leaves_the_comparison_undone(against):
    status, results = against(kernels={"large": ["ccc", 100]}, wrong=["bbb"])
    assert (status, results["verdict"]) == (3, "incomplete")


def test_noise_alone_is_never_a_pass(against):
    status, results = against(noise=0.2)
    assert (status, set(cases(results, "verdict").values())) == (3, {("inconclusive",)})


def test_a_case_that_no_test_measures_has_vanished(against, saved, edited):
    old = edited(saved, lambda document: document["timings"][-1].update(problem="mm-f16-9x9x9"))
    status, results = against(baseline=old)
    assert (status, kinds(results), results["verdict"]) == (1, ["vanished"], "fail")


def test_the_cases_of_a_file_that_was_not_named_have_not_vanished(run_pytest, saved, tmp_path):
    result = run_pytest(tmp_path, f"--gemm-baseline={saved}", suite="bmm/test_bmm_timing.py")
    assert "vanished" not in result.stdout
    assert "no case of the baseline was compared" in result.stdout
    assert result.returncode == 3


@pytest.mark.parametrize("option", ["--benchmark-skip", "--benchmark-disable"])
def test_a_comparison_without_benchmarks_does_not_pass(against, option):
    status, results = against(option)
    assert status == 3
    assert option in results["stopped"]


def test_timings_are_not_compared_under_xdist(run_pytest, saved, tmp_path):
    for option in (f"--gemm-baseline={saved}", "--benchmark-compare-fail=median:5%"):
        result = run_pytest(tmp_path, option, "-n", 1)
        assert result.returncode == 2
        assert "measures nothing under xdist" in result.stdout + result.stderr


def test_another_device_is_refused_before_any_test(run_pytest, saved, tmp_path):
    result = run_pytest(tmp_path, f"--gemm-baseline={saved}", device="Other")
    assert result.returncode == 2
    assert "different devices" in result.stdout + result.stderr


def test_a_baseline_hands_on_its_history_and_reference_unless_the_run_falls_short(against, saved, tmp_path):
    path = tmp_path / "accepted.json"
    shutil.copy(saved, path)
    assert against(f"--gemm-save-baseline={path}", baseline=path, aten=90)[0] == 1
    assert path.read_bytes() == saved.read_bytes()
    assert against(f"--gemm-save-baseline={path}", baseline=path, kernels={"large": ["ccc", 90]})[0] == 0
    old, new = (json.loads(each.read_text())["timings"][-1] for each in (saved, path))
    assert (new["winner"]["code"], new["reference"]["code"]) == ("ccc", old["reference"]["code"])
    assert [point["saved"] for point in new["history"]] == [json.loads(saved.read_text())["saved"]]


def test_saving_never_replaces_another_sort_of_file(run_pytest, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert run_pytest(tmp_path, "--gemm-save-baseline=notes").returncode == 2
    assert (tmp_path / "notes").read_text() == "mine"


def test_pytest_benchmark_saves_and_compares_device_times(run_pytest, tmp_path):
    (tmp_path / "shapes.csv").write_text("m,n,k,dtype\n1000,1000,1000,f16\n")
    selection = ["--gemm-shapes=shapes.csv", "-k", "1000x1000x1000-triton"]
    assert run_pytest(tmp_path, *selection, "--benchmark-compare").returncode == 3
    run_pytest(tmp_path, *selection, "--benchmark-autosave", "--benchmark-min-rounds=150")
    (saved,) = json.loads(next(tmp_path.glob(".benchmarks/*/*.json")).read_text())["benchmarks"]
    facts, stats = saved["extra_info"], saved["stats"]
    assert (stats["rounds"], facts["winner"], facts["config"]) == (150, "large", {"tile": "large"})
    assert 85e-6 < stats["median"] < 115e-6
    assert facts["tflops"] == pytest.approx(2e9 / stats["median"] / 1e12)
    comparing = ["--benchmark-compare", "--benchmark-compare-fail=median:50%"]
    result = run_pytest(tmp_path, *selection, *comparing, kernels={"large": ["ccc", 300]})
    assert result.returncode == 1
    assert "Performance has regressed" in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], set()),
        (["--gemm-tier=premerge"], {"timings"}),
        (["--benchmark-only"], {"timings"}),
        (["-m", "baseline"], {"timings", "costs"}),
        (["--gemm-save-baseline=new.json"], {"timings", "costs"}),
    ],
)
def test_measuring_is_left_out_of_a_plain_run(run_pytest, tmp_path, options, expected):
    out = run_pytest(tmp_path, "--collect-only", "-q", *options, suite="bmm").stdout
    names = {"timings": "test_the_best_kernel_is_no_slower", "costs": "test_no_candidate_costs_more"}
    assert {sort for sort, name in names.items() if name in out} == expected


@pytest.mark.slow
def test_emulated_costs_are_judged_and_saved_under_xdist(run_pytest, edited, tmp_path):
    def cheapen(document):
        for cost in document["costs"][0]["candidates"].values():
            cost["total_instructions"] //= 2

    old = edited(FIXTURES / "baselines" / "gfx942-torch-2.13.0.json", cheapen)
    options = [f"--gemm-baseline={old}", "--gemm-save-baseline=new.json", "--gemm-target=gfx942", "-n", 1]
    result = run_pytest(tmp_path, *options, "-k", "addmm and costs", gpu=False)
    assert result.returncode == 1
    assert "instructions: " in result.stdout
    assert "cases: 1 worse\n" in result.stdout
    [case] = [each for each in json.loads((tmp_path / "new.json").read_text())["costs"] if not each["origin"]]
    assert case["history"][:-1] == json.loads(old.read_text())["costs"][0]["history"]
