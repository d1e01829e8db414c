"""`gemmcheck compare`, on the committed costs and on a pretended GPU's timings."""

import pytest
from pretended_gpu import PretendedGpu

from gemmcheck.commands import cli
from gemmcheck.commands import compare as command
from gemmcheck.support.files import FIXTURES

COSTS = FIXTURES / "baselines" / "gfx942-torch-2.13.0.json"


def first_cost(document):
    return next(iter(document["costs"][0]["candidates"].values()))


def verdicts(document):
    return [case["verdict"] for case in document["cases"]]


def test_costs_equal_themselves_and_are_never_called_time(capsys):
    assert cli.main(["compare", str(COSTS), str(COSTS)]) == 0
    out = capsys.readouterr().out
    assert "cases: 5 same" in out
    assert not any(word in out for word in ("tim", "slower", "faster", " us", "TFLOP"))


@pytest.mark.parametrize(
    ("name", "before", "after", "kind"),
    [
        ("spills", 0, 1, "spills"),
        ("sgpr_spills", 0, 1, "spills"),
        ("occupancy", 8, 7, "occupancy"),
        ("total_instructions", 1000, 1050, "instructions"),
        ("mfma_instructions", 20, 21, "instructions"),
        ("memory_instructions", 0, 1, "instructions"),
        ("total_instructions", 1000, 1049, None),
        ("vgprs", 40, 48, None),
    ],
)
def test_which_rise_in_cost_is_a_finding(compare, edited, tmp_path, name, before, after, kind):
    old = edited(COSTS, lambda document: first_cost(document).update({name: before})).rename(tmp_path / "old")
    new = edited(COSTS, lambda document: first_cost(document).update({name: after}))
    status, document, _ = compare(old, new)
    assert [finding["kind"] for finding in document["findings"]] == ([kind] if kind else [])
    assert (status, verdicts(document)[0]) == ((1, "worse") if kind else (0, "same"))
    status, document, _ = compare(new, old)
    assert (status, verdicts(document)[0]) == (0, "better" if kind else "same")


@pytest.mark.parametrize(
    "remove",
    [lambda document: document["costs"].pop(), lambda document: document["costs"][0]["candidates"].popitem()],
)
def test_a_vanished_case_or_candidate_is_a_finding_and_a_new_one_is_not(compare, edited, remove):
    fewer = edited(COSTS, remove)
    status, document, _ = compare(COSTS, fewer)
    assert (status, [finding["kind"] for finding in document["findings"]]) == (1, ["vanished"])
    assert compare(fewer, COSTS)[0] == 0


def test_a_changed_torch_is_shown(compare, edited):
    new = edited(COSTS, lambda document: document["target"]["versions"].update(torch="2.14.0"))
    status, document, _ = compare(COSTS, new)
    assert (status, document["changed_versions"]) == (0, {"torch": ["2.13.0+cpu", "2.14.0"]})


@pytest.mark.parametrize(
    "change", [{"name": "sm_80"}, {"device": "An\nother"}, {"compute_units": 66}, {"memory_bytes": 141 << 30}]
)
def test_different_devices_are_refused(compare, edited, saved, change):
    status, _, err = compare(saved, edited(saved, lambda document: document["target"].update(change)))
    assert (status, err.count("\n")) == (2, 1)
    assert "different devices" in err


def test_costs_and_timings_are_not_compared(compare, saved):
    assert compare(COSTS, saved)[0] == 2


def test_a_driver_that_reserves_more_memory_leaves_the_device_the_same(compare, edited, saved):
    new = edited(saved, lambda document: document["target"].update(memory_bytes=79 << 30))
    assert compare(saved, new, "--no-replay")[0] == 0


def winner(document):
    return document["timings"][1]["winner"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda document: document.update(format="results"), "not a gemmcheck baseline"),
        (lambda document: document.update(format_version=3), "format version 3"),
        (lambda document: document.update(l2="tepid"), "l2 must be warm or cold"),
        (lambda document: document.pop("target"), "target is missing"),
        (lambda document: document.update(timings={}), "timings cannot be {}"),
        (lambda document: document.update(timings=[]), "without cases"),
        (lambda document: document["timings"].append(document["timings"][0]), "twice"),
        (lambda document: document["target"].update(emulated=True), "costs only"),
        (lambda document: document["timings"][0].update(problem="mm\n"), "timings[0].problem"),
        (lambda document: winner(document).update(microseconds=[]), "samples are missing"),
        (lambda document: winner(document).update(microseconds=[[0] * 60] * 5), "not times"),
        (lambda document: winner(document).update(microseconds=[[float("nan")]]), "cannot be nan"),
        (lambda document: winner(document).update(microseconds=[["1"]]), "microseconds[0][0]"),
        (lambda document: winner(document)["microseconds"].pop(), "numbers of rounds"),
        (lambda document: winner(document)["binary"].update(content="AAAA"), "binary.content"),
        (lambda document: winner(document)["binary"].update(operands=["c"]), "operand"),
        (lambda document: winner(document)["binary"]["dispatch"].update(grid=[1]), "three sizes"),
    ],
)
def test_a_damaged_file_gets_one_line_that_names_it(compare, edited, saved, damage, cause):
    path = edited(saved, damage)
    status, _, err = compare(saved, path)
    assert (status, err.count("\n")) == (2, 1)
    assert str(path) in err
    assert cause in err


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff\xfe", COSTS.read_bytes()[:2000], b"9" * 5000])
def test_a_foreign_or_cut_file_gets_one_line_too(compare, tmp_path, content):
    (tmp_path / "odd").write_bytes(content)
    status, _, err = compare(tmp_path / "odd", COSTS)
    assert (status, err.count("\n"), "odd" in err) == (2, 1, True)


def test_saved_samples_alone_show_a_slowdown_through_the_reference(compare, edited, saved):
    def slow_down(document):
        for session in winner(document)["microseconds"]:
            session[:] = [1.1 * time for time in session]

    status, document, _ = compare(saved, edited(saved, slow_down), "--no-replay")
    case = document["cases"][1]
    assert (status, verdicts(document).count("same")) == (1, 5)
    assert (case["verdict"], case["method"], case["changed"]) == ("slower", "reference", "neither")
    assert case["interval"][0] < 1.1 < case["interval"][1]
    assert compare(saved, edited(saved, slow_down), "--no-replay", "--tolerance", "10%")[0] == 0
    assert compare(saved, edited(saved, slow_down), "--no-replay", "--tolerance", "5")[0] == 1


@pytest.mark.parametrize("text", ["-1", "nan", "inf", "2,5", ""])
def test_a_tolerance_is_a_percentage(compare, saved, text):
    status, _, err = compare(saved, saved, f"--tolerance={text}")
    assert (status, "is not a percentage" in err) == (2, True)


@pytest.fixture(scope="module")
def rebuilt(run_pytest, tmp_path_factory):
    """Saved on its own, so with another reference. Triton takes 10% longer, and ATen does not."""
    folder = tmp_path_factory.mktemp("rebuilt")
    run_pytest(folder, "--gemm-save-baseline=new.json", kernels={"large": ["ccc", 110]})
    return folder / "new.json"


def test_baselines_that_share_no_reference_do_not_pass_without_replay(compare, saved, rebuilt):
    status, document, _ = compare(saved, rebuilt, "--no-replay")
    assert (status, set(verdicts(document))) == (3, {"inconclusive"})


def test_on_their_gpu_the_kernels_and_both_references_are_replayed(compare, saved, rebuilt, monkeypatch):
    monkeypatch.setattr(command, "Checker", PretendedGpu)
    monkeypatch.setattr(command, "find_gpus", lambda: (1, PretendedGpu().target))
    status, document, _ = compare(saved, rebuilt)
    seen = {(case["backend"], case["verdict"], case["method"], case["changed"]) for case in document["cases"]}
    assert (status, seen) == (
        1,
        {("triton", "slower", "replay", "code"), ("aten", "same", "reference", None)},
    )
