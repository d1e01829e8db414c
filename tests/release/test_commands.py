"""On real cases, the commands exit as the release did and print every key that it printed."""

import hashlib
import json
import os

import pytest

from gemmcheck.ck import toolchain
from gemmcheck.commands import cli
from gemmcheck.support.errors import CannotCheck

PROBE = "mm-f16-256x256x512"


def check(line):
    return ["check", *line.split(), "--target", "gfx942", "--max-candidates", "1"]


def test_a_right_kernel_exits_with_0(command, lost_keys):
    status, document = command(*check("mm --shape 16x16x16 --dtype f16"))
    assert (status, document["problem"], document["findings"]) == (0, "mm-f16-16x16x16", [])
    assert [candidate["status"] for candidate in document["candidates"]] == ["passed"]
    assert lost_keys("check, passed", document) == []


@pytest.mark.usefixtures("needs_the_ignored_bias_fault")
@pytest.mark.parametrize(("flag", "expected"), [("", 0), ("--strict", 1)])
def test_a_known_wrong_result_exits_with_1_only_under_strict(flag, expected, command, lost_keys):
    status, document = command(
        *check(f"addmm --shape 16x16x16 --dtype f16 --beta 0 --forward-options {flag}")
    )
    [finding] = document["findings"]
    assert status == expected
    assert (finding["kind"], finding["known"]) == ("wrong-result", "template-reads-ignored-bias")
    assert lost_keys("check, failed", document) == []


def test_a_check_that_executes_nothing_exits_with_3(command, lost_keys):
    too_large = "BLOCK_M=16,BLOCK_N=128,BLOCK_K=256"
    status, document = command(*check(f"mm --shape 256x256x256 --dtype f32 --config {too_large}"))
    assert (status, [candidate["status"] for candidate in document["candidates"]]) == (3, ["rejected"])
    assert lost_keys("check, rejected", document) == []


@pytest.mark.parametrize(
    "line",
    [
        "check mm --shape 4x4 --dtype f16",
        "check mm --shape 4x4x4 --dtype f16 --frobnicate",
        "gate missing.toml",
        "shapes missing.csv",
        "compare missing.json missing.json",
        "setup ck --repository somewhere",
        "crosscheck nonsense",
        "doctor --frobnicate",
        "frobnicate",
    ],
)
def test_bad_input_exits_with_2_and_an_error_object(line, quick_command, lost_keys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    status, document = quick_command(*line.split())
    assert (status, lost_keys("error", document)) == (2, [])


@pytest.mark.parametrize("line", ["snapshot -o .", "golden nonsense", "cache nonsense"])
def test_bad_input_exits_with_2_where_there_is_no_json(line):
    assert cli.main(line.split()) == 2


def test_a_missing_gpu_exits_with_3_and_an_error_object(command, lost_keys):
    status, document = command("crosscheck", "mm-f16-16x16x16")
    assert (status, lost_keys("error", document)) == (3, [])


def test_an_interrupt_exits_with_130_and_an_error_object(quick_command, lost_keys, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("gemmcheck.commands.doctor.run", interrupted)
    status, document = quick_command("doctor")
    assert (status, lost_keys("error", document)) == (130, [])


def test_doctor_exits_with_0_if_the_emulator_works(command, lost_keys):
    status, document = command("doctor")
    assert (status, document["emulator"]["available"], document["gpu"]["available"]) == (0, True, False)
    assert lost_keys("doctor", document) == []


def test_setup_takes_a_folder(command, lost_keys, tmp_path):
    try:
        ready = toolchain.find(emulated=True)
    except CannotCheck as error:
        pytest.skip(str(error))
    package, path = ready.package, f"{ready.rocm.clang.parent}{os.pathsep}{os.environ['PATH']}"
    status, document = command(
        "setup", "ck", "--folder", package, GEMMCHECK_CACHE=str(tmp_path / "cache"), PATH=path
    )
    assert (status, document["package"]) == (0, str(package.resolve()))
    assert lost_keys("setup", document) == []


def test_shapes_lists_what_it_can_and_cannot_check(quick_command, lost_keys, tmp_path):
    rows = [
        "op,batch,m,n,k,dtype,bias,calls,colour",
        "linear,,16,24,32,bf16,yes,7,red",
        "bmm,2,16,24,32,f16,,1,red",
        "mm,,16,24,32,f64,,1,red",
        "mm,,16,many,32,f16,,1,red",
    ]
    (tmp_path / "table.csv").write_text("\n".join(rows) + "\n")
    status, document = quick_command("shapes", tmp_path / "table.csv")
    assert (status, lost_keys("shapes", document)) == (0, [])
    assert {each["id"]: each["calls"] for each in document["problems"] if not each["unchecked"]} == {
        "addmm-bf16-16x24x32-b1:32-bias24": 7,
        "bmm-f16-2x16x24x32": 1,
    }


def test_compare_exits_with_1_for_a_slowdown(kept, quick_command, lost_keys):
    files = kept.path("timing_before.json"), kept.path("timing_slower.json")
    status, document = quick_command("compare", *files, "--no-replay")
    assert (status, lost_keys("compare, timings", document)) == (1, [])


def test_compare_exits_with_0_for_equal_costs(kept, quick_command, lost_keys):
    status, document = quick_command("compare", *[kept.path("costs_gfx942.json")] * 2)
    assert (status, lost_keys("compare, costs", document)) == (0, [])


def test_compare_exits_with_2_for_different_devices(kept, quick_command):
    files = kept.path("timing_before.json"), kept.path("costs_gfx942.json")
    status, document = quick_command("compare", *files)
    assert (status, "different devices" in document["error"]) == (2, True)


def test_compare_exits_with_3_if_no_case_reaches_a_conclusion(kept, quick_command, tmp_path):
    noisy = kept.json("timing_before.json")
    for case in noisy["timings"]:
        for session, factor in zip(case["winner"]["microseconds"], (0.5, 0.7, 1, 1.4, 2), strict=True):
            session[:] = [factor * time for time in session]
    (tmp_path / "noisy.json").write_text(json.dumps(noisy))
    files = kept.path("timing_before.json"), tmp_path / "noisy.json"
    status, document = quick_command("compare", *files, "--no-replay")
    assert (status, {case["verdict"] for case in document["cases"]}) == (3, {"inconclusive"})


@pytest.fixture
def snapshot(kept, tmp_path):
    """Writes the kept snapshot in the release's format, after letting `edit` at it."""

    def write(name, edit=lambda body: None):
        body = kept.json("snapshot_gfx942.json")
        heading = {key: body.pop(key) for key in ("format", "format_version", "checksum")}
        edit(body)
        heading["checksum"] = hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()
        (tmp_path / name).write_text(json.dumps(heading | body))
        return tmp_path / name

    return write


@pytest.fixture
def needs_the_snapshots_triton():
    if pytest.importorskip("triton").__version__ != "3.7.1":
        pytest.skip("the released snapshot is for Triton 3.7.1")


def without(index):
    """An edit after which one probe lacks one of its two kernels."""

    def edit(body):
        del body["problems"][PROBE]["entries"][index], body["problems"][PROBE]["kernels"][index]

    return edit


@pytest.mark.usefixtures("needs_the_snapshots_triton")
def test_a_released_snapshot_passes_the_gate_against_itself(released, command, lost_keys):
    path = released.path("snapshot_gfx942.json")
    status, document = command("gate", path, "--base", path)
    assert (status, document["verdict"], document["configs"], document["unchecked"]) == (0, "pass", [], [])
    assert set(document["problems"]) >= set(released.json("snapshot_gfx942.json")["problems"])
    assert lost_keys("gate, pass", document) == []


@pytest.mark.usefixtures("needs_the_snapshots_triton")
@pytest.mark.parametrize(("flags", "expected"), [([], 3), (["--safety-only"], 0)])
def test_a_safe_change_exits_with_3_unless_only_safety_counts(flags, expected, snapshot, command, lost_keys):
    new, base = snapshot("new.json", without(1)), snapshot("base.json", without(0))
    status, document = command("gate", new, "--base", base, *flags)
    [added], [removed] = document["configs"], document["removed"]
    assert (status, document["verdict"]) == (expected, "needs-timing")
    assert (added["change"], added["config"]["BLOCK_M"]) == ("added", 64)
    assert (removed["change"], removed["config"]["BLOCK_M"]) == ("removed", 128)
    assert {kernel["status"] for kernel in added["kernels"]} == {"passed"}
    assert lost_keys("gate, needs-timing", document) == []


@pytest.mark.usefixtures("needs_the_snapshots_triton")
def test_a_change_that_makes_a_kernel_wrong_exits_with_1(snapshot, command, lost_keys):
    def subtract(body):
        kernel = body["problems"][PROBE]["kernels"][0]
        kernel.update(source=kernel["source"].replace("acc += ", "acc -= "), source_hash=None)

    status, document = command("gate", snapshot("new.json", subtract), "--base", snapshot("base.json"))
    errors = {finding["kind"] for finding in document["findings"] if finding["severity"] == "error"}
    assert (status, document["verdict"], errors) == (1, "fail", {"wrong-result"})
    assert lost_keys("gate, fail", document) == []
