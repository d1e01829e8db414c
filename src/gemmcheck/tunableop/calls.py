"""An eager torch call that TunableOp may see."""

from __future__ import annotations

from dataclasses import dataclass

from gemmcheck.problem import Problem

SCALINGS = ("tensorwise", "rowwise")


@dataclass(frozen=True)
class Call:
    """A problem, made with its own op unless `form` says otherwise.

    The forms are "linear" for `F.linear`, "double" for f64 tensors, and one of SCALINGS for
    `torch._scaled_mm`, whose A and B have the torch dtypes in `fp8` and whose result has the problem's.
    """

    problem: Problem
    form: str = ""
    fp8: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Call:
        """The inverse of `str`."""
        problem, *words = text.split()
        return cls(Problem.parse(problem), words[0] if words else "", tuple(words[1:]))

    def __str__(self) -> str:
        return " ".join((str(self.problem), self.form, *self.fp8)).strip()

    @property
    def is_scaled(self) -> bool:
        return self.form in SCALINGS

    @property
    def dtype(self) -> str:
        return "f64" if self.form == "double" else self.problem.dtype
