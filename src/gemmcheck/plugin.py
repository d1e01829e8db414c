"""The pytest options. Every pytest run on the machine loads this, so it only sees that they are parsed.

`gemmcheck.harness` acts on them. The suites load it, and so does a user's test that asks for its fixture.
"""

from __future__ import annotations

import itertools
import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

import pytest

_PATH_OPTIONS = ("--gemm-report", "--gemm-keep", "--gemm-shapes", "--gemm-baseline", "--gemm-save-baseline")
_HARNESS = "gemmcheck.harness"
_RESTARTS = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("gemmcheck").addoption
    add(
        "--gemm-target",
        default="auto",
        metavar="T",
        help="auto, gpu, or an emulated gfx90a, gfx942, gfx950 or gfx1250",
    )
    add("--gemm-tier", default="smoke", metavar="TIER", help="how much to run: smoke, premerge or nightly")
    add("--gemm-seed", type=int, metavar="N", help="repeat a nightly run's choices; fresh by default")
    add("--gemm-shapes", action="append", metavar="FILE", help="also check this workload; repeatable")
    add("--gemm-dtype", metavar="DTYPE", help="for the GEMMs of a workload file that gives none")
    add("--gemm-layout", metavar="LAYOUT", help="the same for the order of A and B: linear, nn, nt, tn or tt")
    add("--gemm-inductor", action="append", metavar="KEY=VALUE", help="an Inductor config; repeatable")
    add("--gemm-require", default="", metavar="gpu,rocm,ck", help="fail instead of skipping without these")
    add("--gemm-strict", action="store_true", help="known upstream issues fail instead of xfail")
    add("--gemm-fail-stale", action="store_true", help="fail if a known issue no longer reproduces")
    add("--gemm-report", metavar="DIR", help="write results.json, junit.xml, summary.md and index.html")
    add("--gemm-keep", metavar="DIR", help="leave each failing candidate's source, IR and assembly here")
    add("--gemm-keep-all", action="store_true", help="with --gemm-keep: every candidate's")
    add("--gemm-budget", metavar="MINUTES", help="start no test after this long; the rest are not checked")
    add(
        "--gemm-min-share",
        metavar="PERCENT",
        help="exit with 3 if the budget lets fewer of the tests run; 50 in the nightly tier, otherwise 0",
    )
    add("--gemm-save-baseline", metavar="FILE", help="save this run's timings, or its costs when emulated")
    add("--gemm-baseline", metavar="FILE", help="judge this run against a saved baseline")
    add("--gemm-tolerance", default="0", metavar="PERCENT", help="a slowdown that is no finding")
    add(
        "--gemm-l2",
        type=str.lower,
        choices=("warm", "cold"),
        default="warm",
        help="cold flushes the GPU's cache before each timed launch, as autotuning does",
    )


def with_paths_joined(words: Iterable[str]) -> list[str]:
    """With `--option=PATH` in place of `--option PATH`."""
    joined: list[str] = []
    for word in words:
        joined.append(f"{joined.pop()}={word}" if joined and joined[-1] in _PATH_OPTIONS else word)
    return joined


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    """pytest chooses its root folder and its settings before it knows any plugin's options.

    It takes a path after one of ours for a test, and so may have chosen wrongly. Then this run is emptied,
    and `pytest_cmdline_main` starts another one.
    """
    words = [
        *shlex.split(os.environ.get("PYTEST_ADDOPTS", "")),
        *map(str, early_config.invocation_params.args),
    ]
    paths = [word for option, word in itertools.pairwise(words) if option in _PATH_OPTIONS]
    if any(map(os.path.exists, paths)):
        early_config.stash[_RESTARTS] = early_config.known_args_namespace.noconftest = True
        args.clear()


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if not config.stash.get(_RESTARTS, False):
        return None
    if added := os.environ.get("PYTEST_ADDOPTS"):
        os.environ["PYTEST_ADDOPTS"] = shlex.join(with_paths_joined(shlex.split(added)))
    if capture := config.pluginmanager.get_plugin("capturemanager"):
        capture.stop_global_capturing()  # it holds standard input
    asked = config.invocation_params
    return pytest.main(with_paths_joined(map(str, asked.args)), asked.plugins)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    """Some options act before any test file is seen."""
    if any(str(word).startswith("--gemm-") for word in config.invocation_params.args):
        config.pluginmanager.import_plugin(_HARNESS)


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makemodule(module_path: Path, parent: pytest.Collector) -> None:
    """Before the file is imported, so that its markers are known. Others may have a `gemm` of their own."""
    plugins = parent.config.pluginmanager
    if not plugins.has_plugin(_HARNESS):
        text = module_path.read_bytes()
        if b"gemmcheck" in text and re.search(rb"[(,]\s*gemm\s*[,):]", text):
            earlier = plugins.get_plugins()
            plugins.import_plugin(_HARNESS)
            plugins.subset_hook_caller("pytest_sessionstart", earlier)(session=parent.session)
