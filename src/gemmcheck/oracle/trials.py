"""The sets of inputs that a kernel is tried on."""

from enum import Enum

from gemmcheck.problem import Problem


class Trial(Enum):
    INTEGERS = "integers"  # exact in any order, so compared bit for bit
    REALS = "reals"  # full significands; for tf32, as many bits as TF32 keeps
    WIDE_REALS = "wide-reals"  # for tf32, more bits than it keeps; for fp8, every finite value
    TIES = "ties"  # exact sums that lie half-way between two outputs, of values that f16 cannot hold
    IGNORED_BIAS = "ignored-bias"  # integers, with a bias of NaN that beta = 0 must keep out
    NON_FINITE = "non-finite"  # integers, with a few NaN and infinities
    OVERFLOW = "overflow"  # results on both sides of the format's largest value; for int8, the largest sums
    SUBNORMAL = "subnormal"  # A holds subnormals only
    GOLDEN = "golden"  # inputs and results that were computed without torch


SPECIAL_VALUES = (Trial.NON_FINITE, Trial.OVERFLOW, Trial.SUBNORMAL)


def default_trials(problem: Problem) -> tuple[Trial, ...]:
    trials, dtype = [Trial.INTEGERS, Trial.REALS], problem.dtype_of("a")
    if dtype.tf32 or dtype.is_fp8:
        trials.append(Trial.WIDE_REALS)
    if dtype.size == 2 or dtype.tf32 or dtype.is_fp8:  # for true f32, the reals show a narrower format
        trials.append(Trial.TIES)
    if problem.beta == 0:
        trials.append(Trial.IGNORED_BIAS)
    return tuple(trials)


def special_values(problem: Problem) -> tuple[Trial, ...]:
    return (Trial.OVERFLOW,) if problem.dtype_of("out").is_integer else SPECIAL_VALUES


def every_trial(problem: Problem) -> tuple[Trial, ...]:
    """All that need no stored results."""
    return (*default_trials(problem), *special_values(problem))
