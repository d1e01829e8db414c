"""Several xdist gateways, as on several machines, give one report."""

import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

from gemmcheck.harness import xdist_support

SUITE = """
from reported_suite import judge

@pytest.mark.parametrize("size", range(1, 9))
def test_it(gemm, size):
    gemm.notes.append(f"seed {gemm.run.seed}")
    judge(gemm, f"mm-f16-{size}x8x8")
"""


@pytest.fixture
def port(project):
    """Of a socket gateway on this machine, which has another kind of GPU."""
    environment = project.environment | {"PRETENDED_GPU": '{"device": "Other"}'}
    command = [sys.executable, "-um", "execnet.script.socketserver", "127.0.0.1:0"]
    with subprocess.Popen(
        command, cwd=project.path, env=environment, stdout=subprocess.PIPE, text=True
    ) as server:
        yield next(found[1] for line in server.stdout if (found := re.search(r"Accept loop .*, (\d+)", line)))
        server.kill()


def test_two_gateways_share_one_seed_and_one_report(project, port):
    gateways = ["--tx=popen", f"--tx=socket=127.0.0.1:{port}//chdir={project.path}"]
    done = project.write(SUITE).run("--dist=load", *gateways, "--gemm-tier=nightly", "--gemm-budget=10")
    assert done.returncode == 0, done.stdout + done.stderr
    results = project.results
    assert (results["verdict"], results["candidates_by_status"]["passed"]) == ("pass", 32)
    assert {each["device"] for each in [results, *results["other_targets"]]} == {"Pretended", "Other"}
    assert results["notes"] == [f"seed {results['seed']}"]
    assert f"seed {results['seed']}" in done.stdout.partition("workers")[0]
    assert project.junit.get("tests") == "8"


def test_a_lost_gateway_fails_the_run(project):
    project.write("def test_it(): os._exit(1)").run("-n1")
    assert project.results["verdict"] == "fail"
    assert "crashed" in project.text("summary.md")


@pytest.mark.parametrize(("target", "workers"), [("gpu", 8), ("gfx942", None)])
def test_n_auto_means_one_worker_per_gpu(monkeypatch, target, workers):
    monkeypatch.setattr(xdist_support, "find_gpus", lambda: (8, None))
    monkeypatch.delenv("PYTEST_XDIST_AUTO_NUM_WORKERS", raising=False)
    config = SimpleNamespace(option=SimpleNamespace(gemm_target=target))
    assert xdist_support.pytest_xdist_auto_num_workers(config) == workers
