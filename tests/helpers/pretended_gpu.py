"""A pytest plugin that puts a pretended GPU in place of the checker, to test what is done with timings.

PRETENDED_GPU describes it in JSON: `kernels` maps each Triton candidate's name to its code and its
microseconds, and `aten` is ATen's. A stored binary holds its own microseconds. Every measurement
has a different clock speed, as on a real GPU.
"""

import json
import os
import random
from concurrent.futures import Future
from dataclasses import dataclass

from gemmcheck.checker import jobs
from gemmcheck.checker.known_issues import KnownIssues
from gemmcheck.core.binary import Binary, Dispatch
from gemmcheck.core.candidate import Candidate
from gemmcheck.core.results import CandidateResult, Finding, ProblemResult
from gemmcheck.core.target import Target
from gemmcheck.harness import run
from gemmcheck.support.workers import serve
from gemmcheck.timing import stopwatch, timer

DEFAULTS = {
    "device": "Pretended",
    "triton": "3.7",
    "kernels": {"small": ["aaa", 120], "large": ["bbb", 100]},
    "aten": 80,
    "wrong": [],  # the code that fails the oracle
    "hiccup": "",  # code that looks 3% slower, except in a fresh process
    "noise": 0.002,
    "cold_factor": 2,  # how much longer everything takes with a cold cache
}


@dataclass(frozen=True, kw_only=True)
class Pretended(Candidate):
    code: str | None
    microseconds: float

    def build(self, target):
        raise AssertionError("nothing is built here")


class PretendedGpu:
    size = 1

    def __init__(self, _target="gpu", **_options):
        self.settings = DEFAULTS | json.loads(os.environ.get("PRETENDED_GPU", "{}"))
        versions = {"torch": "2.13.0", "triton": self.settings["triton"]}
        self.target = Target("sm_90", False, self.settings["device"], 132, 80 << 30, versions)
        self.known, self.pool = KnownIssues(self.target, []), self
        self._random = random.Random(json.dumps(self.settings))

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        pass

    close = __exit__

    def check(self, request):
        kernels = self.settings["kernels"]
        if request.backend.name == "aten":
            kernels = {"aten": [None, self.settings["aten"]]}
        place = {"backend": request.backend.name, "problem": request.problem}
        offered = [
            Pretended(name=name, code=code, microseconds=time, **place)
            for name, (code, time) in kernels.items()
        ]
        checked = [self._verify(each) for each in request.select(offered)]
        return ProblemResult(
            request.problem, request.backend.name, "gemmcheck check", checked, offered=len(offered)
        )

    def stop_idle(self, *, keep):
        pass

    def submit(self, function, *arguments, time_limit=None):
        stand_ins = {
            timer._measure: self._measure,
            jobs.verify: self._verify,
            stopwatch._binary: _binary,
            stopwatch._versions: lambda: {"driver": "1.0"},
            serve.retire: lambda: None,
        }
        future = Future()
        future.set_result(stand_ins[function](*arguments))
        return future

    def _verify(self, candidate, _trials=()):
        code, _ = _unpacked(candidate)
        result = CandidateResult(candidate.name, candidate.backend, "passed", executed=True, code=code)
        result.config = {"tile": candidate.name}
        if code in self.settings["wrong"]:
            result.status, result.findings = "failed", [Finding("wrong-result", "as pretended")]
        return result

    def _measure(self, _problem, candidates, plan):
        codes, times = map(list, zip(*map(_unpacked, candidates), strict=True))
        assert not {*codes} & {*self.settings["wrong"]}, "a wrong kernel was timed"
        if plan.seconds == 0 and not plan.fresh and len(codes) == 2 and self.settings["hiccup"] == codes[0]:
            times[0] *= 1.03
        times = [time * self.settings["cold_factor"] ** (plan.l2 == "cold") for time in times]
        clock, rounds = self._random.uniform(0.9, 1.1), max(plan.rounds, round(plan.seconds * 100))
        return [
            [time * clock * self._random.gauss(1, self.settings["noise"]) for _ in range(rounds)]
            for time in times
        ]


def _unpacked(candidate):
    if isinstance(candidate, Pretended):
        return candidate.code, candidate.microseconds
    return json.loads(candidate.binary.content)


def _binary(candidate):
    content = json.dumps(_unpacked(candidate)).encode()
    return candidate.code and Binary(content, "kernel", ["a", "b", "out"], [], Dispatch([1, 1, 1], 64, 0))


def pytest_load_initial_conftests(early_config):
    real, run.Checker = run.Checker, PretendedGpu
    early_config.add_cleanup(lambda: setattr(run, "Checker", real))
