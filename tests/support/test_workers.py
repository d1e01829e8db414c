"""A fault affects the candidate at hand or stops the run clearly. It never reads as a pass."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import misbehaving
import psutil
import pytest
from edited_kernels import Edit, check_edited
from misbehaving import Misbehaving

from benchmarks._linked_copy import linked_copy, rewrite
from gemmcheck.checker import Request
from gemmcheck.problem import Problem
from gemmcheck.support.workers.pool import Pool

PROBLEM = Problem.parse("mm-f16-15x9x7")
CHECK = ["check", *PROBLEM.arguments(), "--target", "gfx942", "--json"]


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def assert_all_end(path):
    def runs(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    eventually(lambda: not any(runs(int(pid)) for pid in path.read_text().split()), 10)


def test_idle_workers_can_be_ended_but_for_the_latest():
    pool = Pool(2, {}, os.getpid)
    try:
        for job in [pool.submit(time.sleep, 0.5) for _ in range(2)]:
            job.result()
        latest = pool.submit(os.getpid).result()
        assert len(pool._idle) == 2
        pool.stop_idle(keep=1)
        assert (len(pool._idle), pool.submit(os.getpid).result()) == (1, latest)
    finally:
        pool.close()


def the_only_finding(checker, backend):
    result = checker.check(Request(PROBLEM, backend))
    assert [candidate.status for candidate in result.candidates] == ["passed", "failed", "passed"]
    [finding] = result.findings
    return finding


def test_a_compiler_abort_fails_one_candidate_and_quotes_the_compiler(checker):
    finding = the_only_finding(checker, Misbehaving(action=misbehaving.abort))
    assert finding.kind == "compile-error"
    assert "SIGABRT: LLVM ERROR: out of registers" in finding.message


@pytest.mark.parametrize(
    ("backend", "reason"),
    [
        (
            Misbehaving(action=misbehaving.be_killed, stage="run"),
            "SIGKILL, as happens when the machine runs out",
        ),
        (Misbehaving(action=misbehaving.run_out_of_memory), "the machine ran out of memory"),
        (Misbehaving(action=misbehaving.have_a_bug, stage="run"), "gemmcheck itself failed"),
        pytest.param(
            Misbehaving(action=misbehaving.be_slow, stage="run", time_limit=5),
            "too slow",
            marks=pytest.mark.slow,
        ),
    ],
    ids=["killed", "memory", "bug", "slow"],
)
def test_trouble_that_is_not_the_kernels_leaves_it_unchecked(checker, backend, reason):
    result = checker.check(Request(PROBLEM, backend))
    assert [candidate.status for candidate in result.candidates] == ["passed", "unchecked", "passed"]
    assert reason in result.candidates[1].reason
    assert result.exit_status(strict=True) == 3


@pytest.mark.slow
def test_a_hang_fails_one_candidate_and_leaves_no_process(checker, tmp_path):
    backend = Misbehaving(action=misbehaving.hang, path=str(tmp_path / "pids"), time_limit=2)
    assert "no answer within 2 s" in the_only_finding(checker, backend).message
    assert_all_end(tmp_path / "pids")


@pytest.mark.needs("gpu")
def test_a_gpu_memory_fault_fails_one_candidate(gemm_run):
    wild = Edit(r"tl.store\(out_ptr0", "tl.store(out_ptr0 + (1 << 44)")
    assert [each.kind for each in check_edited(gemm_run.checker, str(PROBLEM), source=wild).findings] == [
        "crash"
    ]
    assert check_edited(gemm_run.checker, str(PROBLEM)).status == "passed"


@pytest.mark.needs("gpu")
def test_a_gpu_without_free_memory_leaves_the_candidate_unchecked(gemm_run):
    result = gemm_run.checker.check(Request(Problem.parse("bmm-f32-64x32768x32768x16"), max_candidates=1))
    assert [(each.status, each.findings) for each in result.candidates] == [("unchecked", [])]
    assert "too little free memory" in result.candidates[0].reason


def test_a_worker_is_replaced_once_it_has_grown_and_not_before():
    pool = Pool(1, {}, dict)
    try:
        pids = {pool.submit(os.getpid).result() for _ in range(30)}
        pids.add(pool.submit(misbehaving.leak, 200).result())
        pids.add(pool.submit(misbehaving.leak, 200).result())
        assert len(pids) == 1
        assert pool.submit(os.getpid).result() not in pids
    finally:
        pool.close()


def start(*arguments, cwd=None, stdout=None, **variables):
    return subprocess.Popen(
        [sys.executable, *arguments],
        cwd=cwd,
        stdout=stdout,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "GEMMCHECK_WORKERS": "1", **variables},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )


@pytest.mark.slow
def test_an_interrupted_check_gives_the_finished_verdicts_and_calls_the_rest_unchecked(tmp_path):
    words = "-m gemmcheck check mm --shape 133x259x77 --dtype f16 --target gfx942 --json".split()
    process = start(*words, stdout=subprocess.PIPE, GEMMCHECK_CACHE=str(tmp_path))
    # The cache's small entries are the emulator's generated code, and the large ones are kernels.
    entry = "builds/" + "?" * 64  # a key, and so neither a lock nor a file that is being written
    eventually(lambda: sum(each.stat().st_size > 8000 for each in tmp_path.glob(entry)) >= 4)
    process.send_signal(signal.SIGINT)
    document = json.loads(process.communicate(timeout=20)[0])
    assert (process.returncode, document["error"], document["findings"]) == (130, "interrupted", [])
    fates = Counter((each["status"], each["reason"]) for each in document["candidates"])
    assert fates.keys() == {("passed", None), ("unchecked", "interrupted")}
    assert fates["passed", None] >= 2
    assert fates.total() == document["offered"]


HANGING_SUITE = """
import os, misbehaving
from gemmcheck.checker import Request
from gemmcheck.problem import Problem

def test_finishes(gemm):
    gemm.check(Request(Problem.parse("mm-f16-15x9x7"), max_candidates=1))

def test_hangs(gemm):
    backend = misbehaving.Misbehaving(action=misbehaving.hang, path=os.path.abspath("pids"))
    gemm.check(Request(Problem.parse("mm-f16-15x9x7"), backend))
"""


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_an_ended_run_leaves_nothing_behind(tmp_path, ending):
    (tmp_path / "test_suite.py").write_text(HANGING_SUITE)
    scratch, pids = tmp_path / "scratch", tmp_path / "pids"
    scratch.mkdir()
    options = "-p gemmcheck.plugin -p gemmcheck.harness --gemm-target gfx942 --gemm-report report".split()
    process = start("-m", "pytest", *options, cwd=tmp_path, TMPDIR=str(scratch))
    eventually(lambda: pids.exists() and pids.read_text())
    process.send_signal(ending)
    assert process.wait(20) != 0
    assert_all_end(pids)
    eventually(lambda: not list(scratch.glob("gemmcheck-*")), 10)
    results = json.loads((tmp_path / "report" / "results.json").read_text())
    assert results["verdict"] == "incomplete"
    if ending == signal.SIGINT:
        assert [test["outcome"] for test in results["tests"]] == ["passed"]


@pytest.mark.slow
def test_two_runs_share_a_cold_cache(gemmcheck, tmp_path):
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda _: gemmcheck(*CHECK, GEMMCHECK_CACHE=str(tmp_path)), range(2))
    assert (first.returncode, second.returncode) == (0, 0)
    assert first.stdout == second.stdout  # build times included, so each kernel was built once


@pytest.fixture
def small_disk(tmp_path):
    mount = subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=16k", "none", tmp_path], capture_output=True, check=False
    )
    if mount.returncode:
        pytest.skip("mounting a small file system needs root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("variable", ["GEMMCHECK_CACHE", "TMPDIR"])
def test_a_full_disk_stops_the_check_and_says_so(gemmcheck, small_disk, variable):
    done = gemmcheck(*CHECK, **{variable: str(small_disk)})
    assert done.returncode == 3
    assert "No space left on device" in json.loads(done.stdout)["error"]


@pytest.mark.slow
def test_a_disk_that_fills_up_midway_keeps_the_finished_verdicts(gemmcheck, small_disk):
    done = gemmcheck(*CHECK, GEMMCHECK_CACHE=str(small_disk))
    assert {each["status"] for each in json.loads(done.stdout)["candidates"]} == {"passed", "unchecked"}


def test_a_module_that_inductor_lacks_is_not_reported_as_its_fault(gemmcheck, tmp_path):
    module = linked_copy("torch", tmp_path) / "_inductor/kernel/mm.py"
    rewrite(module, module.read_text().replace("    m, n, k, layout,", "    import absent; m, n, k, layout,"))
    done = gemmcheck(*CHECK, PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path]))
    assert done.returncode == 3
    assert json.loads(done.stdout)["error"].endswith("a module that is not installed: absent")


@pytest.mark.slow
def test_an_unrecognised_torch_is_named_and_is_no_pass(gemmcheck, tmp_path):
    module = linked_copy("torch", tmp_path) / "_inductor/runtime/triton_heuristics.py"
    rewrite(module, module.read_text().replace("_precompile_config", "_renamed"))
    search_path = os.pathsep.join([str(tmp_path), *sys.path])
    for words in (CHECK, ["run", "suites/bmm", "--gemm-target", "gfx942"]):
        done = gemmcheck(*words, PYTHONPATH=search_path)
        assert done.returncode == 3
        assert (
            "lacks torch._inductor.runtime.triton_heuristics.CachingAutotuner._precompile_config"
            in done.stdout
        )
