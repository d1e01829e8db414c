"""The jobs that workers run: list a problem's candidates, and give one candidate its verdict."""

import itertools
import traceback
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from gemmcheck.amdgpu.assembly import kernel_names, read_kernel
from gemmcheck.amdgpu.resources import resources
from gemmcheck.core.candidate import (
    Backend,
    Candidate,
    CompileError,
    InductorSettings,
    Kernel,
    MachineCode,
    Offer,
    Rejected,
    Shard,
)
from gemmcheck.core.results import CandidateResult, Finding
from gemmcheck.core.target import Target
from gemmcheck.core.triton_config import AMD_OPTIONS, KEYS
from gemmcheck.devices import current
from gemmcheck.inductor import settings
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import Problem
from gemmcheck.support.errors import (
    BadInput,
    CannotCheck,
    NotServed,
    describe_error,
    place_of,
    raise_unless_upstream,
)
from gemmcheck.support.workers import serve

_NVIDIA_FP8_SUM_BITS = 13  # of the tensor cores of Ada and Hopper


def _can_be_traced(function: object) -> bool:
    from torch._dynamo import trace_rules, variables

    return trace_rules.lookup(function) is not variables.SkipFunctionVariable


def _has_grouped_meta_for(dtype: str) -> bool:
    """Older releases can trace `_grouped_mm` in bf16 alone."""
    import torch

    operand = torch.empty(1, 16, 16, dtype=getattr(torch, dtype), device="meta")
    try:
        torch._grouped_mm(operand, operand)
    except RuntimeError as error:
        return "Expected inputs of BF16 type" not in str(error)
    return True


def offer(backend: Backend, problem: Problem, inductor: InductorSettings = ()) -> Offer:
    import torch

    target, dtype = current.target(), problem.dtype_of("a")
    if refusal := target.refusal(problem):
        raise NotServed(refusal)
    if (name := problem.spec.call.partition("(")[0].removeprefix("torch.")) not in dir(torch):
        raise NotServed(f"torch {target.versions['torch']} has no {name}")
    if not problem.spec.is_plain and backend.name != "aten" and not _can_be_traced(getattr(torch, name)):
        raise NotServed(f"torch {target.versions['torch']} cannot compile {name}, and leaves it to ATen")
    if problem.op == "grouped_mm" and backend.name != "aten" and not _has_grouped_meta_for(dtype.torch_name):
        raise NotServed(f"torch {target.versions['torch']} can compile {name} only for bf16")
    try:
        with settings.applied(inductor):
            offered = backend.offer(problem, target)
    except Exception as error:
        raise_unless_upstream(error)
        return Offer([], [Finding("crash", f"lowering raised {error!r} at {place_of(error)}")])
    if inductor:
        offered.candidates = [replace(each, inductor=inductor) for each in offered.candidates]
    if dtype.is_fp8 and not target.is_amd:
        offered.candidates = [
            replace(each, arithmetic=replace(each.arithmetic, sum_bits=_NVIDIA_FP8_SUM_BITS))
            for each in offered.candidates
        ]
    return offered


def has_grouped_templates(in_fp8: bool = False) -> bool:
    from gemmcheck.inductor.triton import templates

    return not current.target().is_amd or templates.has_grouped_templates_for_rocm(in_fp8=in_fp8)


def blank_result(candidate: Candidate) -> CandidateResult:
    return CandidateResult(
        candidate.name,
        candidate.backend,
        config=dict(candidate.config),
        facts=dict(candidate.facts),
        toolchain=candidate.toolchain,
    )


def verify(
    candidate: Candidate, trials: Sequence[Trial], most_rounds: int | None = None, shard: Shard | None = None
) -> CandidateResult:
    device, result = current.device(), blank_result(candidate)
    try:
        serve.announce("build")
        kernel = candidate.build(device.target)
        _describe(kernel, device.target, result)
        serve.announce("run")
        for outcome in itertools.islice(device.run_trials(candidate, kernel, trials, shard), most_rounds):
            if not result.executed:  # the first trial has the largest sample
                result.executed, result.share, result.sample = True, outcome.share, outcome.sample
            result.instructions = result.instructions or outcome.instructions
            for code, (starts, entered) in outcome.blocks.items():
                blocks = result.blocks.setdefault(code, {"count": len(starts), "missed": starts})
                blocks["missed"] = sorted(set(blocks["missed"]) - entered)
            found = (*outcome.findings, *kernel.findings)
            add_findings(result, found)
            if any(finding.kind == "crash" for finding in outcome.findings):
                break
        result.status = "passed"
    except Rejected as refusal:
        result.status, result.reason = "rejected", str(refusal)
    except CompileError as error:
        result.findings.append(Finding("compile-error", str(error)))
    except (BadInput, OSError):
        raise
    except Exception as obstacle:
        result.reason = describe_error(obstacle)
        if not isinstance(obstacle, CannotCheck):
            traceback.print_exc()
            serve.retire()
    if result.findings:
        result.status = "failed"
    return result


def add_findings(result: CandidateResult, found: Iterable[Finding]) -> None:
    """One of each sort is enough."""
    for new in found:
        if not any((new.kind, new.facts) == (finding.kind, finding.facts) for finding in result.findings):
            result.findings.append(new)


def _describe(kernel: Kernel, target: Target, result: CandidateResult) -> None:
    """Raises `Rejected` if any launch cannot fit the device."""
    if not kernel.launches:
        return
    main, architecture = kernel.launches[0], target.architecture
    described = [_describe_launch(each, target) for each in kernel.launches]
    result.code, result.mfma, result.resources = (described[0][key] for key in ("code", "mfma", "resources"))
    result.other_launches = described[1:]
    result.tf32 = any(opcode.endswith("xf32") for opcode in result.mfma) if main.assembly else main.tf32
    result.build_seconds = round(main.build_seconds, 3)
    result.options = {name: main.options[name] for name in AMD_OPTIONS if name in main.options}
    result.facts |= main.facts
    result.facts |= {f"compiled_{name}": main.options[name] for name in KEYS if name in main.options}
    if architecture and main.assembly:
        sizes = (architecture.mfma[opcode].size for opcode in result.mfma if opcode in architecture.mfma)
        result.facts["mfma_size"] = max(sizes, default=None)
        needed = max(each["resources"].get("lds_bytes", 0) for each in described)
        if needed > architecture.lds_bytes:
            raise Rejected(f"needs {needed} bytes of LDS; {target.name} has {architecture.lds_bytes}")


def _describe_launch(code: MachineCode, target: Target) -> dict[str, Any]:
    if code.assembly is None:
        return {"code": code.digest, "mfma": [], "resources": {}}
    text = read_kernel(code.assembly, kernel_names(code.assembly)[0])
    used = resources(text, code.lds_bytes, target.architecture) if target.architecture else {}
    return {"code": text.code_hash, "mfma": text.mfma, "resources": used}
