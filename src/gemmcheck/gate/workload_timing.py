"""Times both sides' kernels on a workload, twice over."""

from collections.abc import Mapping
from dataclasses import dataclass

from gemmcheck.backends.aten import Aten
from gemmcheck.core.candidate import Candidate
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.gate.benefit import ProblemTimings
from gemmcheck.gate.runner import KernelRunner
from gemmcheck.gate.sides import Side
from gemmcheck.problem import Problem
from gemmcheck.timing.timer import Plan, measure


@dataclass(frozen=True)
class _Field:
    problem: Problem
    base: dict[TritonConfig, int]
    new: dict[TritonConfig, int]
    arms: list[Candidate]  # ATen comes last


def time_workload(
    runner: KernelRunner, new: Side, base: Side, calls: Mapping[Problem, int], l2: str = "warm"
) -> list[ProblemTimings]:
    """Only kernels that pass their check are timed, and only problems for which both sides have one."""
    sides = [(side, problem) for problem in calls for side in (base, new)]
    offerings = runner.map(lambda pair: pair[0].offering(pair[1]), sides)
    kernels = {kernel.fingerprint: kernel for offering in offerings for kernel in offering.kernels}
    runner.expect(len(kernels))
    runner.check_all(kernels.values())
    fields = [_field(runner, new, base, problem) for problem in calls]
    fields = [each for each in fields if each.base and each.new]
    choosing = [measure(runner.checker, each.problem, each.arms, Plan(l2=l2)) for each in fields]
    # In another process, since where a kernel and its operands lie in memory favours some in every round.
    judging = [
        measure(runner.checker, each.problem, each.arms, Plan(fresh=each is fields[0], l2=l2))
        for each in fields
    ]
    return [
        ProblemTimings(
            each.problem, calls[each.problem], each.base, each.new, len(each.arms) - 1, first, second
        )
        for each, first, second in zip(fields, choosing, judging, strict=True)
    ]


def _field(runner: KernelRunner, new: Side, base: Side, problem: Problem) -> _Field:
    field = _Field(problem, {}, {}, [])
    arm_of_code: dict[object, int] = {}
    for side, arm_of_config in ((base, field.base), (new, field.new)):
        offering = side.offering(problem)
        for kernel in offering.kernels:
            if (result := runner.checked(kernel)).status == "passed":
                arm = arm_of_code.setdefault((result.code, *kernel.extra_arguments), len(field.arms))
                if arm == len(field.arms):
                    field.arms.append(kernel.candidate())
                arm_of_config.update(dict.fromkeys(offering.writers(kernel), arm))
    field.arms.extend(Aten().offer(problem, runner.target).candidates)
    return field
