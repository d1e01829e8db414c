"""Time to write a large report and to use its page: `python -m benchmarks report [RESULTS]`.

The run is synthetic, with 50 candidates a problem. The page is driven in chromium, through Playwright.
"""

import argparse
import random
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from playwright.sync_api import sync_playwright

from gemmcheck.core.results import CandidateResult, Finding, ProblemResult
from gemmcheck.core.target import Target
from gemmcheck.harness.results import RunResults
from gemmcheck.problem import Problem
from gemmcheck.report import folder

CANDIDATES = 50
NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def synthetic_test(index: int, failing: float, draw: random.Random) -> dict[str, Any]:
    problem = Problem.parse(f"mm-f16-{index + 1}x64x64")
    result = ProblemResult(
        problem, "triton", f"gemmcheck check {' '.join(problem.arguments())}", offered=CANDIDATES
    )
    for tile in draw.sample(range(1, 2 * CANDIDATES), CANDIDATES):
        candidate = CandidateResult(
            f"triton_mm-{16 * tile}x64x32-g4-s2-w4", "triton", "passed", executed=True
        )
        candidate.config = {
            "BLOCK_M": 16 * tile,
            "BLOCK_N": 64,
            "BLOCK_K": 32,
            "num_stages": 2,
            "num_warps": 4,
        }
        candidate.command = f"{result.command} --config BLOCK_M={16 * tile},BLOCK_N=64,BLOCK_K=32"
        candidate.code, candidate.mfma = f"{index}-{tile}", ["v_mfma_f32_16x16x16_f16"]
        candidate.resources = {"vgprs": draw.randrange(32, 256), "lds_bytes": 1024 * tile, "spills": 0}
        if draw.random() < failing:
            picture = [f"{draw.randrange(10**32):032}" for _ in range(32)]
            candidate.status = "failed"
            candidate.findings = [
                Finding("wrong-result", f"{index * tile} elements are wrong", picture=picture)
            ]
        result.candidates.append(candidate)
    outcome = "failed" if result.findings else "passed"
    empty: dict[str, Any] = {"message": "", "findings": [], "notes": [], "stale_known_issues": []}
    return {"id": f"test_mm.py::test[{problem}]", "outcome": outcome, "results": [result.to_json()], **empty}


def synthetic_run(results: int, failing: float) -> dict[str, Any]:
    """`failing` is the share of the results that have a finding, each with a picture of its own."""
    draw = random.Random(0)
    ledger = RunResults(SimpleNamespace(tier="nightly", seed=0, strict=False))
    ledger.targets = [Target("gfx942", emulated=True).to_json()]
    ledger.tests = [synthetic_test(index, failing, draw) for index in range(results // CANDIDATES)]
    ending = {"verdict": "fail" if failing else "pass", "complete": True, "exit_status": int(failing > 0)}
    rest = {"arguments": [], "errors": [], "not_run": [], "known_issues": {}, "baseline": None}
    return {**ending, "started": "2000-01-01T00:00:00+00:00", "seconds": 0, **ledger.to_json(), **rest}


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def use_page(path: Path) -> list[float]:
    """Seconds until the frame after opening the page, filtering it, and scrolling to the last problem."""
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page = browser.new_page()
        actions = [
            lambda: page.goto(path.as_uri()),
            lambda: page.fill("#search", "x64"),
            lambda: page.evaluate("document.getElementById('grid').scrollTo(0, 1e9)"),
        ]
        return [seconds(action) + seconds(lambda: page.evaluate(NEXT_FRAME)) for action in actions]


def measure(results: int, failing: float, path: Path) -> None:
    run = synthetic_run(results, failing)
    times = [seconds(lambda: folder.write(path, run, None)), *use_page(path / "index.html")]
    sizes = [(path / name).stat().st_size / 1e6 for name in ("results.json", "index.html")]
    print(f"{failing:>10.0%}" + "".join(f"{figure:>10.2f}" for figure in [*sizes, *times]), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=int, nargs="?", default=50_000)
    results = parser.parse_args().results
    titles = ("failing", "JSON MB", "page MB", "write s", "open s", "filter s", "scroll s")
    print(f"{results} results\n" + "".join(f"{title:>10}" for title in titles))
    with tempfile.TemporaryDirectory() as path:
        for failing in (0.01, 1):
            measure(results, failing, Path(path))
