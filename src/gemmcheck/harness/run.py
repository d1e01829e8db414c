"""The settings and the checker that all tests of one pytest process share."""

from __future__ import annotations

import functools
import random
import threading
from collections.abc import Iterable
from concurrent.futures import Future, wait
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeVar

import pytest

from gemmcheck.checker import CheckedProblem, Checker, Request, jobs
from gemmcheck.checker.keeping import Keeping
from gemmcheck.core.results import ProblemResult
from gemmcheck.core.target import parse_target
from gemmcheck.inductor import settings
from gemmcheck.reach import summary
from gemmcheck.repro.for_reports import Illustrator
from gemmcheck.support.errors import BadInput, CannotCheck, Exit

T = TypeVar("T")
TIERS = ("smoke", "premerge", "nightly")
WITHOUT_CK = "CK did not run"
_FIRST_NEWS_SECONDS, _NEWS_SECONDS = 15, 30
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
        folder = option.gemm_keep and config.invocation_params.dir / Path(option.gemm_keep).expanduser()
        self._keeping = Keeping.asked("--gemm-keep", folder or None, every=option.gemm_keep_all)
        self._config, self._inductor = config, settings.parse(option.gemm_inductor or ())
        self._counts, self._lock = [0, 0], threading.Lock()  # of candidates that are checked, and begun
        self._started: dict[int, tuple[Request, Future[CheckedProblem]]] = {}

    @functools.cached_property
    def reach_folder(self) -> Path:
        """Among pytest's own temporary folders, which pytest removes even after a run was killed."""
        config: Any = self._config
        if shared := getattr(config, "workerinput", {}).get("gemm_reach"):
            return Path(shared)
        return Path(config._tmp_path_factory.mktemp("reach"))

    @functools.cached_property
    def checker(self) -> Checker:
        # An xdist worker on another machine does not have the folder.
        recording = summary.environment(self.reach_folder) if self.reach_folder.exists() else {}
        checker = Checker(
            self.target_name,
            temporary=recording,
            strict=self.strict,
            keeping=self._keeping,
            inductor=self._inductor,
        )
        checker.on_progress = self._count
        return checker

    @functools.cached_property
    def illustrator(self) -> Illustrator | None:
        return Illustrator(self.checker) if self._config.option.gemm_report else None

    def by_tier(self, smoke: T, premerge: T, nightly: T) -> T:
        return (smoke, premerge, nightly)[TIERS.index(self.tier)]

    def lacks(self, need: str) -> str | None:
        """Why this is not available here, or None if it is."""
        target = self.checker.target
        if need == "ck":
            return self._lacks_ck
        if need in ("grouped", "grouped-fp8"):
            return self._lacks_grouped_templates(in_fp8=need == "grouped-fp8")
        met = {
            "gpu": (not target.emulated, "a GPU (--gemm-target gpu)"),
            "rocm": (target.is_amd and not target.emulated, "an AMD GPU"),
            "mi": (target.architecture is not None, "an MI architecture, real or emulated"),
            "emulator": (target.emulated, "an emulated target"),
            "tf32": (target.has_tf32, "TF32 in Triton"),
            "fp8": (bool(target.fp8), "fp8 matrix instructions"),
            "wmma": (bool(target.architecture and target.architecture.is_cdna5), "gfx1250"),
        }
        available, what = met[need]
        return None if available else f"needs {what}; the target is {target}"

    def _lacks_grouped_templates(self, *, in_fp8: bool) -> str | None:
        at_all, for_fp8 = self._has_grouped_templates
        if not at_all:
            return "needs a torch with grouped templates here, such as 2.16"
        if in_fp8 and not for_fp8:
            return f"this torch has no grouped template for fp8 on {self.checker.target.name}"
        return None

    @functools.cached_property
    def _has_grouped_templates(self) -> list[bool]:
        """At all, and in fp8."""
        return [self.checker.pool.submit(jobs.has_grouped_templates, each).result() for each in (False, True)]

    @functools.cached_property
    def _lacks_ck(self) -> str | None:
        from gemmcheck.ck import toolchain

        if reason := self.lacks("mi"):
            return f"{WITHOUT_CK}: it {reason}"
        try:
            toolchain.toolchain_for(self.checker.target)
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
        job, seconds, before = self._started.pop(id(request))[1], _FIRST_NEWS_SECONDS, self._counts[0]
        while not wait([job], seconds).done:
            checked, begun = self._counts
            counts = f"{checked - before} candidates done, {begun - checked} waiting"
            self._say(f"gemmcheck: checking {request}; {counts}")
            seconds = _NEWS_SECONDS
        return job.result()

    def _count(self, checked: int, begun: int) -> None:
        with self._lock:
            self._counts = [self._counts[0] + checked, self._counts[1] + begun]

    def _say(self, line: str) -> None:
        """Past pytest's capture. An xdist worker has no terminal, and -q asks for quiet."""
        plugins = self._config.pluginmanager
        terminal, capture = plugins.get_plugin("terminalreporter"), plugins.get_plugin("capturemanager")
        if terminal and not hasattr(self._config, "workerinput") and self._config.option.verbose >= 0:
            with capture.global_and_fixture_disabled() if capture else nullcontext():
                terminal.write_line(line)
                terminal.flush()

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
