"""The process that `process.run` starts: a request on standard input, a report into the named file."""

import json
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch.cuda import tunable

from gemmcheck.backends.aten import Aten, blas_arithmetic
from gemmcheck.checker.known_issues import problem_facts
from gemmcheck.core.results import Finding
from gemmcheck.core.target import Target
from gemmcheck.devices.current import find_gpus
from gemmcheck.devices.gpu import Gpu
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.trial_data import TrialData
from gemmcheck.oracle.trials import Trial, default_trials
from gemmcheck.problem import tensors
from gemmcheck.tunableop import replay
from gemmcheck.tunableop.calls import Call


def main() -> None:
    request = json.load(sys.stdin)
    count, target = find_gpus()
    if target is None:
        report = {"replays": [asdict(replay.on_meta(line)) for line in request["untuned"]]}
    else:
        torch.cuda.set_device(count - 1)
        with Gpu(target).reserved(alone=False):
            report = _on_gpu(target, request["untuned"], list(map(Call.parse, request["calls"])))
    Path(sys.argv[1]).write_text(json.dumps(report))


def _on_gpu(target: Target, untuned: list[str], calls: list[Call]) -> dict[str, Any]:
    start = time.monotonic()
    replays = [asdict(replay.on_gpu(line)) for line in untuned]
    wrong = [asdict(finding) for call in calls for finding in _wrong_results(call, target)]
    return {
        "replays": replays,
        "wrong": wrong,
        "seconds": time.monotonic() - start,
        "ordinal": torch.cuda.current_device(),
        "validators": dict(tunable.get_validators()),
        "solutions": replay.solutions(),
        "appends": not hasattr(tunable, "write_file"),
    }


def _wrong_results(call: Call, target: Target) -> list[Finding]:
    """The first trial is the call that tunes, and later ones use the winner.

    The oracle works on the CPU, since TunableOp would log its products too.
    """
    problem, findings = call.problem, []
    for trial in (Trial.INTEGERS,) * 2 if call.is_scaled else default_trials(problem):  # fp8 holds no more
        data = TrialData(Inputs(problem, trial, blas_arithmetic(problem, target)))
        with tensors.matmul_precision(problem):
            output = _make(call, data.storages)
        if finding := data.judge(output.to("cpu", tensors.torch_dtype(problem, "out"))):
            facts = {"backend": Aten.name, **problem_facts(problem), **finding.facts}
            findings.append(Finding(finding.kind, f"{call}: {finding.message}", facts=facts))
    return findings


def _make(call: Call, storages: dict[str, torch.Tensor]) -> torch.Tensor:
    problem = call.problem
    dtypes = {name: getattr(torch, dtype) for name, dtype in zip("ab", call.fp8, strict=False)}
    if call.form == "double":
        dtypes = dict.fromkeys(storages, torch.float64)
    operands = {
        name: tensors.view(storages[name].to("cuda", dtypes.get(name)), layout)
        for name, layout in problem.operands.items()
    }
    a, b, bias = operands["a"], operands["b"], operands.get("bias")
    if call.form == "linear":
        return torch.nn.functional.linear(a, b.t(), bias)
    if call.is_scaled:
        shapes = ((problem.m, 1), (1, problem.n)) if call.form == "rowwise" else ((), ())
        scale_a, scale_b = (
            torch.full(shapes[0], 2.0, device="cuda"),
            torch.full(shapes[1], 0.5, device="cuda"),
        )
        return torch._scaled_mm(a, b, scale_a, scale_b, bias, out_dtype=tensors.torch_dtype(problem, "out"))
    return tensors.call(problem, **operands)


if __name__ == "__main__":
    main()
