"""Times both sides' kernels on a workload, twice over."""

from collections.abc import Mapping
from dataclasses import dataclass

from gemmcheck.backends.aten import Aten
from gemmcheck.core.candidate import Candidate
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.gate.benefit import Timings
from gemmcheck.gate.runner import Bench
from gemmcheck.gate.sides import Side
from gemmcheck.problem import Problem
from gemmcheck.timing.timer import Plan, measure


@dataclass(frozen=True)
class _Field:
    problem: Problem
    base: dict[TritonConfig, int]
    new: dict[TritonConfig, int]
    arms: list[Candidate]  # ATen comes last


def time_workload(bench: Bench, new: Side, base: Side, calls: Mapping[Problem, int]) -> list[Timings]:
    """Only kernels that pass their check are timed, and only problems for which both sides have one."""
    sides = [(side, problem) for problem in calls for side in (base, new)]
    offerings = bench.map(lambda pair: pair[0].offering(pair[1]), sides)
    recipes = {recipe.fingerprint: recipe for offering in offerings for recipe in offering.recipes}
    bench.expect(len(recipes))
    bench.check_all(recipes.values())
    fields = [_field(bench, new, base, problem) for problem in calls]
    fields = [each for each in fields if each.base and each.new]
    choosing = [measure(bench.checker, each.problem, each.arms) for each in fields]
    # In another process, since where a kernel and its operands lie in memory favours some in every round.
    judging = [
        measure(bench.checker, each.problem, each.arms, Plan(fresh=each is fields[0])) for each in fields
    ]
    return [
        Timings(each.problem, calls[each.problem], each.base, each.new, len(each.arms) - 1, first, second)
        for each, first, second in zip(fields, choosing, judging, strict=True)
    ]


def _field(bench: Bench, new: Side, base: Side, problem: Problem) -> _Field:
    field = _Field(problem, {}, {}, [])
    arm_of_code: dict[object, int] = {}
    for side, arm_of_config in ((base, field.base), (new, field.new)):
        offering = side.offering(problem)
        for recipe in offering.recipes:
            if (result := bench.checked(recipe)).status == "passed":
                arm = arm_of_code.setdefault((result.code, *recipe.extra_arguments), len(field.arms))
                if arm == len(field.arms):
                    field.arms.append(recipe.candidate())
                arm_of_config.update(dict.fromkeys(offering.writers(recipe), arm))
    field.arms.extend(Aten().offer(problem, bench.target).candidates)
    return field
