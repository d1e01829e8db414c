"""The pytest options. Every pytest run on the machine loads this, so it declares them and does nothing else.

The suites load `gemmcheck.harness`, which acts on them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("gemmcheck").addoption
    add(
        "--gemm-target",
        default="auto",
        metavar="T",
        help="auto, gpu, or an emulated gfx90a, gfx942 or gfx950",
    )
    add("--gemm-tier", default="smoke", metavar="TIER", help="how much to run: smoke, premerge or nightly")
    add("--gemm-seed", type=int, metavar="N", help="repeat a nightly run's choices; fresh by default")
    add("--gemm-shapes", metavar="FILE", help="also check the problems in a workload file")
    add("--gemm-require", default="", metavar="gpu,rocm,ck", help="fail instead of skipping without these")
    add("--gemm-strict", action="store_true", help="known upstream issues fail instead of xfail")
    add("--gemm-fail-stale", action="store_true", help="fail if a known issue no longer reproduces")
    add("--gemm-report", metavar="DIR", help="write results.json, junit.xml, summary.md and index.html")
    add("--gemm-budget", metavar="MINUTES", help="start no test after this long; the rest are not checked")
    add("--gemm-save-baseline", metavar="FILE", help="save this run's timings, or its costs when emulated")
    add("--gemm-baseline", metavar="FILE", help="judge this run against a saved baseline")
