"""Cases for the scaled, int8 and grouped GEMMs, whose sizes and layouts torch restricts."""

import zlib
from collections.abc import Sequence

from hypothesis import strategies as st

from gemmcheck.checker import Request
from gemmcheck.core.candidate import Candidate
from gemmcheck.core.target import Target
from gemmcheck.oracle.trials import every_trial
from gemmcheck.problem import OPS, Problem

_GROUP_SIZES = (16, 0, 1, 15, 17, 64, 129)


def in_fp8_of(target: Target, text: str) -> Problem:
    """From an id in which E4M3 and E5M2 stand for the target's own forms of these types."""
    for name in target.fp8:
        text = text.replace(name[:4].upper(), name)
    return Problem.parse(text)


def a_few(problem: Problem, count: int | None) -> Request:
    """Every trial, on candidates that differ from problem to problem and are the same in every run."""
    return Request(problem, trials=every_trial(problem), max_candidates=count, select=shuffled)


def shuffled(candidates: list[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda each: zlib.crc32(f"{each.problem} {each.name}".encode()))


@st.composite
def scaled_problems(draw: st.DrawFn, fp8: Sequence[str]) -> Problem:
    """`fp8` are the target's types. Two of e5m2 are left out, since NVIDIA's library does not take them."""
    m, n, k = (
        draw(st.sampled_from(each)) for each in ((2, 1, 15, 16, 33, 129), (16, 48, 64, 144), (144, 256, 400))
    )
    a, b = draw(st.sampled_from([(fp8[0], fp8[0]), (fp8[0], fp8[1]), (fp8[1], fp8[0])]))
    out = draw(st.sampled_from(["bf16", "f16", "f32"]))
    return Problem(
        "scaled_mm",
        a,
        m,
        n,
        k,
        a_strides=(k + draw(st.sampled_from([0, 16])), 1),
        bias=draw(st.sampled_from([None, (n,)])),
        out_dtype=out,
        b_dtype=b,
        scales=draw(st.sampled_from(OPS["scaled_mm"].scales)),
        fast_accum=draw(st.booleans()),
    )


@st.composite
def grouped_problems(draw: st.DrawFn, dtypes: Sequence[str] = OPS["grouped_mm"].dtypes) -> Problem:
    """Groups of any size along M, and along N and K in steps of 16 bytes, as ATen needs them."""
    axis, dtype = draw(st.sampled_from("mnk")), draw(st.sampled_from(dtypes))
    sizes = draw(st.lists(st.sampled_from(_GROUP_SIZES), min_size=1, max_size=5).filter(any))
    groups = tuple(size if axis == "m" else -(-size // 8) * 8 for size in sizes)
    m, n, k = (sum(groups) if each == axis else draw(st.sampled_from((16, 40, 136))) for each in "mnk")
    return Problem("grouped_mm", dtype, m, n, k, groups=groups, group_axis=axis)
