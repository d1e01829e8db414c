"""The settings and the checker that all tests of one pytest process share."""

from __future__ import annotations

import functools
import random
from collections.abc import Iterable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

import pytest

from gemmcheck.checker import Checker, Request
from gemmcheck.core.results import ProblemResult
from gemmcheck.core.target import parse_target
from gemmcheck.reach import summary
from gemmcheck.support.errors import BadInput, CannotCheck, Exit

T = TypeVar("T")
TIERS = ("smoke", "premerge", "nightly")
WITHOUT_CK = "CK did not run"
_REQUIREMENTS = ("gpu", "rocm", "ck")


class SuiteRun:
    def __init__(self, config: pytest.Config) -> None:
        option = config.option
        self.target_name = parse_target(option.gemm_target)
        self.tier = _one_of("--gemm-tier", option.gemm_tier, TIERS)
        words = filter(str.strip, option.gemm_require.split(","))
        self.required = [_one_of("--gemm-require", word, _REQUIREMENTS) for word in words]
        self.strict: bool = option.gemm_strict
        fresh = random.SystemRandom().randrange(10**9) if self.tier == "nightly" else 0
        own = fresh if option.gemm_seed is None else option.gemm_seed
        self.seed: int = getattr(config, "workerinput", {}).get("gemm_seed", own)
        self._config = config
        self._started: dict[int, tuple[Request, Future[ProblemResult]]] = {}

    @functools.cached_property
    def reach_folder(self) -> Path:
        """Among pytest's own temporary folders, which pytest removes even after a run was killed."""
        config: Any = self._config
        if hasattr(config, "workerinput"):
            return Path(config.workerinput["gemm_reach"])
        return Path(config._tmp_path_factory.mktemp("reach"))

    @functools.cached_property
    def checker(self) -> Checker:
        # An xdist worker on another machine does not have the folder.
        recording = summary.environment(self.reach_folder) if self.reach_folder.exists() else {}
        return Checker(self.target_name, temporary=recording)

    def by_tier(self, smoke: T, premerge: T, nightly: T) -> T:
        return (smoke, premerge, nightly)[TIERS.index(self.tier)]

    def lacks(self, need: str) -> str | None:
        """Why this is not available here, or None if it is."""
        target = self.checker.target
        if need == "ck":
            return self._lacks_ck
        met = {
            "gpu": (not target.emulated, "a GPU (--gemm-target gpu)"),
            "rocm": (target.is_amd and not target.emulated, "an AMD GPU"),
            "mi": (target.architecture is not None, "an MI architecture, real or emulated"),
            "emulator": (target.emulated, "an emulated target"),
            "tf32": (target.has_tf32, "TF32 in Triton"),
        }
        available, what = met[need]
        return None if available else f"needs {what}; the target is {target}"

    @functools.cached_property
    def _lacks_ck(self) -> str | None:
        from gemmcheck.ck import toolchain

        if reason := self.lacks("mi"):
            return f"{WITHOUT_CK}: it {reason}"
        try:
            toolchain.find(emulated=self.checker.target.emulated)
        except CannotCheck as error:
            return f"{WITHOUT_CK}: {error}"
        return None

    def start_early(self, requests: Iterable[Request]) -> None:
        """Keeps the workers busy with checks that tests are about to ask for."""
        for request in requests:
            if id(request) not in self._started:
                self._started[id(request)] = request, self.checker.start(request)

    def result(self, request: Request) -> ProblemResult:
        self.start_early([request])
        return self._started.pop(id(request))[1].result()

    def abandon(self, requests: Iterable[Request]) -> None:
        for request in requests:
            if started := self._started.pop(id(request), None):
                started[1].cancel()

    def close(self) -> None:
        if "checker" in vars(self):
            self.checker.close()


def _one_of(option: str, text: str, choices: tuple[str, ...]) -> str:
    if text.strip().lower() not in choices:
        raise BadInput(f"{option} {text!r} is not one of {', '.join(choices)}")
    return text.strip().lower()


RUN = pytest.StashKey[SuiteRun]()


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    try:
        config.stash[RUN] = SuiteRun(config)
    except BadInput as error:
        raise pytest.UsageError(str(error)) from None
    config.add_cleanup(config.stash[RUN].close)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["gemm_seed"] = node.config.stash[RUN].seed
    node.workerinput["gemm_reach"] = str(node.config.stash[RUN].reach_folder)


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    """A missing requirement fails the run, whichever tests are selected."""
    run = session.config.stash[RUN]
    if hasattr(session.config, "workerinput") or not run.required:
        return
    try:
        missing = [f"{need}: {reason}" for need in run.required if (reason := run.lacks(need))]
    except CannotCheck as error:
        missing = [str(error)]
    if missing:
        pytest.exit(f"--gemm-require {'; '.join(missing)}", Exit.FINDING)


@pytest.fixture(scope="session")
def gemm_run(pytestconfig: pytest.Config) -> SuiteRun:
    return pytestconfig.stash[RUN]
