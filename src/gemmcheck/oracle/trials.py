"""The sets of inputs that a kernel is tried on."""

from enum import Enum

from gemmcheck.problem import Problem


class Trial(Enum):
    INTEGERS = "integers"  # exact in any order, so compared bit for bit
    REALS = "reals"  # full significands; for tf32, as many bits as TF32 keeps
    WIDE_REALS = "wide-reals"  # for tf32: more bits than it keeps
    IGNORED_BIAS = "ignored-bias"  # integers, with a bias of NaN that beta = 0 must keep out
    NON_FINITE = "non-finite"  # integers, with a few NaN and infinities
    OVERFLOW = "overflow"  # results on both sides of the format's largest value
    SUBNORMAL = "subnormal"  # A holds subnormals only
    GOLDEN = "golden"  # inputs and results that were computed without torch


SPECIAL_VALUES = (Trial.NON_FINITE, Trial.OVERFLOW, Trial.SUBNORMAL)


def default_trials(problem: Problem) -> tuple[Trial, ...]:
    trials = [Trial.INTEGERS, Trial.REALS]
    if problem.tf32:
        trials.append(Trial.WIDE_REALS)
    if problem.beta == 0:
        trials.append(Trial.IGNORED_BIAS)
    return tuple(trials)
