"""Workers' jobs for the MFMA suite: what the knob does to the lists, and a candidate's assembly."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import gemmcheck
from gemmcheck.core.candidate import Candidate
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.devices import current
from gemmcheck.problem import Problem


@dataclass(frozen=True)
class Knob:
    """A value to give the knob through `config.patch`. It serves as `Triton(context=)`."""

    value: object

    def __call__(self) -> AbstractContextManager[object]:
        from gemmcheck.inductor.triton import mfma_knob

        return mfma_knob.patched(self.value)


def knob_owner() -> str:
    return gemmcheck.enable_mfma_knob()


def written(knob: Knob | None, exhaustive: bool, backend: str) -> list[TritonConfig]:
    """Without a value, the knob is as the process's environment set it."""
    from gemmcheck.inductor.triton import config_lists

    gemmcheck.enable_mfma_knob()
    with knob() if knob else nullcontext():
        return config_lists.written(exhaustive=exhaustive, backend=backend)


def offered(knob: Knob | None, exhaustive: bool, problem: Problem) -> list[TritonConfig]:
    from gemmcheck.inductor.triton import config_lists

    gemmcheck.enable_mfma_knob()
    with knob() if knob else nullcontext():
        return config_lists.offered(problem, exhaustive=exhaustive)


def assembly(candidate: Candidate) -> str | None:
    return candidate.build(current.target()).launches[0].assembly
