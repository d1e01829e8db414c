"""Which problems torch would take. A broken rule raises `BadInput`, and spelled-out defaults become None."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gemmcheck.problem.dtypes import DTYPES
from gemmcheck.problem.layout import Layout, joined
from gemmcheck.problem.ops import FACTORS, OPS
from gemmcheck.support.errors import BadInput

if TYPE_CHECKING:
    from gemmcheck.problem.problem import Problem

MAX_SIZE = 2**31 - 1
MAX_BYTES = 288 * 2**30  # the memory of the largest MI GPU
MAX_GROUPS = 1023  # torch's own limit

_BIAS_DTYPES = ("f16", "bf16", "f32")


def check_and_settle(problem: Problem) -> None:
    if problem.op not in OPS:
        raise BadInput(f"op {problem.op!r} is not one of {', '.join(OPS)}")
    _check_dtypes(problem)
    _check_sizes(problem)
    _check_groups(problem)
    _check_scales(problem)
    if not problem.spec.has_scalars:
        _refuse_epilogue(problem)
    if problem.spec.has_bias:
        _settle(problem, "bias", (problem.n,) if problem.bias is None else problem.bias)
        _check_epilogue(problem)
    for name in FACTORS:
        if name not in problem.spec.factors and problem.placement(name) != (None, 0):
            raise BadInput(
                f"{problem.op} has no operand {name}, so it takes no {name}-strides or {name}-offset"
            )
    for operand in (each for each in problem.spec.operands if each.is_placed):
        layout = problem.operands[operand.name]
        _check_layout(operand.name, layout)
        if layout.strides == operand.default_strides(layout.shape):
            _settle(problem, f"{operand.name}_strides", None)
    _check_factor_layouts(problem)
    if problem.bytes > MAX_BYTES:
        raise BadInput(
            f"shape {problem.shape} with these strides and offsets needs {problem.bytes >> 30} GiB; "
            f"the limit is {MAX_BYTES >> 30} GiB, the memory of the largest MI GPU"
        )


def _settle(problem: Problem, field: str, value: object) -> None:
    object.__setattr__(problem, field, value)


def _check_dtypes(problem: Problem) -> None:
    op = problem.spec
    if problem.dtype not in op.dtypes:
        raise BadInput(f"dtype {problem.dtype!r} is not one of {', '.join(op.dtypes)}")
    out = op.default_out or problem.dtype
    _check_dtype(problem, "out", "the output", out, op.out_dtypes.get(problem.dtype, ()))
    family = problem.dtype.endswith("fnuz")
    _check_dtype(
        problem,
        "b",
        "B",
        problem.dtype,
        tuple(each for each in op.b_dtypes if each.endswith("fnuz") == family),
    )
    _check_dtype(
        problem, "bias", "the bias", problem.default_bias_dtype, _BIAS_DTYPES[: 2 if op.scales else 3]
    )


def _check_dtype(problem: Problem, tensor: str, words: str, default: str, others: tuple[str, ...]) -> None:
    given = getattr(problem, f"{tensor}_dtype")
    if given in DTYPES and DTYPES[given].torch_name == DTYPES[default].torch_name:
        _settle(problem, f"{tensor}_dtype", None)
    elif given is not None and given not in others:
        allowed = " or ".join(dict.fromkeys((default, *others)))
        raise BadInput(
            f"{tensor}-dtype {given!r}: {words} of {problem.op} in {problem.dtype} must be {allowed}"
        )


def _check_sizes(problem: Problem) -> None:
    batched = problem.spec.batched
    if batched != (problem.batch is not None):
        raise BadInput(f"shape {problem.shape}: {problem.op} takes {'BxMxNxK' if batched else 'MxNxK'}")
    if not all(0 <= size <= MAX_SIZE for size in (problem.batch or 0, problem.m, problem.n, problem.k)):
        raise BadInput(f"shape {problem.shape}: sizes run from 0 to the limit of {MAX_SIZE}")
    if problem.spec.scales and not problem.spec.is_grouped and (problem.k % 16 or problem.n % 16):
        raise BadInput(f"shape {problem.shape}: torch's {problem.op} needs N and K to be multiples of 16")


def _check_groups(problem: Problem) -> None:
    if not problem.spec.is_grouped:
        if problem.groups is not None or problem.group_axis != "m":
            able = " and ".join(name for name, op in OPS.items() if op.is_grouped)
            raise BadInput(f"{problem.op} takes no groups; {able} do")
    elif (problem.groups is None) == (problem.batch is None) or (
        problem.groups is None and problem.group_axis != "m"
    ):
        raise BadInput(f"{problem.op} takes either groups with a shape MxNxK, or a shape BxMxNxK without")
    elif problem.groups is not None:
        _settle(problem, "groups", tuple(problem.groups))
        if problem.group_axis not in ("m", "n", "k"):
            raise BadInput(f"group-axis {problem.group_axis!r} is not one of m, n, k")
        if not 0 < len(problem.groups) <= MAX_GROUPS:
            raise BadInput(f"there are {len(problem.groups)} groups; torch takes 1 to {MAX_GROUPS}")
        if min(problem.groups) < 0 or sum(problem.groups) != getattr(problem, problem.group_axis):
            size, axis = getattr(problem, problem.group_axis), problem.group_axis.upper()
            raise BadInput(
                f"groups {joined(problem.groups, ',')} must be sizes that add up to {axis} = {size}"
            )


def _check_scales(problem: Problem) -> None:
    shapes = problem.spec.scales
    if not shapes and (problem.scales or problem.fast_accum):
        able = " and ".join(name for name, op in OPS.items() if op.scales)
        raise BadInput(f"{problem.op} takes no scales or fast-accum; {able} do")
    if problem.scales is not None and problem.scales not in shapes:
        raise BadInput(f"scales {problem.scales!r}: those of {problem.op} are {' or '.join(shapes)}")
    _settle(problem, "scales", None if problem.scales in shapes[:1] else problem.scales)


def _check_factor_layouts(problem: Problem) -> None:
    for name in problem.spec.factors if problem.spec.scales or problem.spec.is_grouped else ():
        layout, step = problem.operands[name], 16 // problem.dtype_of(name).size
        along_k = layout if name == "a" else layout.transposed
        ways = [along_k] if problem.spec.scales else [along_k, along_k.transposed]
        pitches = [
            way.strides[-2] for way in ways if way.strides[-1] == 1 and way.strides[-2] >= way.shape[-1]
        ]
        if layout.extent and not any(pitch % step == 0 or not problem.spec.is_grouped for pitch in pitches):
            lines = ("rows" if name == "a" else "columns") if problem.spec.scales else "rows or columns"
            apart = f", a multiple of {step} elements apart" * problem.spec.is_grouped
            raise BadInput(
                f"{name} has the strides {joined(layout.strides, ',')}; "
                f"torch's {problem.op} needs its {lines} to be contiguous{apart}"
            )


def _refuse_epilogue(problem: Problem) -> None:
    mentions_bias = problem.bias is not None or any(problem.placement("bias")) or problem.bias_dtype
    if (problem.alpha, problem.beta) != (1, 1) or (mentions_bias and not problem.spec.has_bias):
        if problem.spec.may_have_bias:
            raise BadInput(f"{problem.op} takes no alpha or beta, and has a bias only with --bias")
        able = " and ".join(name for name, op in OPS.items() if op.has_scalars)
        raise BadInput(f"{problem.op} takes no bias, alpha or beta; {able} do")


def _check_epilogue(problem: Problem) -> None:
    bias, out = problem.bias or (), problem.out.shape
    pairs = zip(reversed(bias), reversed(out), strict=False)
    if len(bias) > len(out) or any(size not in (1, wanted) for size, wanted in pairs):
        raise BadInput(f"bias {joined(bias, 'x')} does not broadcast to the output, {joined(out, 'x')}")
    if problem.spec.scales and (bias != (problem.n,) or problem.bias_strides not in (None, (1,))):
        raise BadInput(
            f"the bias of {problem.op} must be {problem.n} contiguous elements, one for each column"
        )
    if problem.adds_bias_apart and (problem.alpha, problem.beta) != (1, 1):
        raise BadInput("a bias of another dtype is added as in a @ b + bias, which has no alpha or beta")
    for name, value in (("alpha", problem.alpha), ("beta", problem.beta)):
        if not abs(value) < 2.0**127:
            raise BadInput(f"{name} {value} is not a finite f32 number")
        _settle(problem, name, int(value) if value == int(value) and abs(value) < 2**31 else value)


def _check_layout(name: str, layout: Layout) -> None:
    strides = joined(layout.strides, ",")
    if len(layout.strides) != len(layout.shape):
        raise BadInput(
            f"{name}-strides {strides}: {name} has {len(layout.shape)} dimensions, each with a stride"
        )
    if not all(0 <= stride < 2**62 for stride in layout.strides):
        raise BadInput(f"{name}-strides {strides}: strides run from 0 to 2^62")
    if layout.offset < 0:
        raise BadInput(f"{name}-offset {layout.offset} is negative")
