"""Inductor's autotune output: a heading with the operands' shapes, then lines that describe them."""

import re
from dataclasses import dataclass

from gemmcheck.problem import OPS, PLAIN_OPS, Layout
from gemmcheck.support.errors import BadInput
from gemmcheck.workloads.entries import Entry, Reading, Tally
from gemmcheck.workloads.special_calls import Argument, call_of
from gemmcheck.workloads.values import ASSUMED_DTYPE, NO_DTYPE, Defaults, dtype_named, shown, whole_number

HEADING = "AUTOTUNE "
MAX_PREFIX = 200  # characters in which to look for the rank
_HEADING = re.compile(r"AUTOTUNE (\w{1,40})(?:\(([^()]*)(\))?|\s*$)")
# How torchrun, Ray and vLLM, srun and mpirun say which process wrote a line.
_WRITER = re.compile(r"(?i:rank|default|pid|gpu|worker)[ =_:]?\d+|^\s*\d+: |^\[\d+(?:,\d+)?\]")
_MAX_WRITERS = 10_000


@dataclass
class _Block:
    line: int
    op: str
    shapes: str
    strides: str | None = None
    dtypes: str | None = None
    tf32: bool = False
    fast_accum: bool = False


class AutotuneBlocks:
    """Keeps one block open for each process, since their lines interleave."""

    def __init__(self, tally: Tally, defaults: Defaults) -> None:
        self._tally, self._defaults = tally, defaults
        self._open: dict[tuple[str, ...], _Block] = {}
        self._has_dtypes = False

    def begin(self, line: int, prefix: str, text: str) -> None:
        heading = _HEADING.match(text)
        if heading is None or prefix.endswith("Process "):  # the summary that ends a block
            return
        if len(self._open) > _MAX_WRITERS:
            self.finish()
        writer = _writer(prefix)
        if writer in self._open:
            self._close(self._open.pop(writer))
        op, shapes, closed = heading.groups()
        if closed and "mm" in op:
            self._open[writer] = _Block(line, op, shapes)
        elif "mm" in op or (shapes is None and any(name.startswith(op) for name in OPS)):
            raise BadInput("the AUTOTUNE heading has no closing bracket: the line is cut off")

    def describe(self, text: str) -> bool:
        """Take a line that may belong to an open block."""
        if not self._open:
            return False
        for marker in ("strides: [", "dtypes: ", "ALLOW_TF32=True", "USE_FAST_ACCUM=True"):
            prefix, found, rest = text.partition(marker)
            if found and (block := self._open.get(_writer(prefix))):
                if marker == "ALLOW_TF32=True":
                    block.tf32 = True
                elif marker == "USE_FAST_ACCUM=True":
                    block.fast_accum = True
                elif marker == "dtypes: ":
                    block.dtypes = block.dtypes or rest
                else:
                    block.strides = block.strides or f"[{rest}"
                return True
        return False

    def finish(self) -> None:
        for block in self._open.values():
            self._close(block)
        self._open.clear()

    def _close(self, block: _Block) -> None:
        self._has_dtypes |= block.dtypes is not None
        if block.dtypes is None and (block.strides or self._has_dtypes):
            self._tally.skip(
                block.line, "the AUTOTUNE heading has no dtypes line after it: the log is cut off"
            )
        else:
            record = (
                f"{block.op}({block.shapes}) {block.strides} {block.dtypes} {block.tf32} {block.fast_accum}"
            )
            self._tally.add(block.line, record, lambda: _gemm(block, self._defaults))


def _writer(prefix: str) -> tuple[str, ...]:
    return tuple(_WRITER.findall(prefix[:MAX_PREFIX])) if prefix else ()


def _gemm(block: _Block, defaults: Defaults) -> Reading:
    shapes = [
        tuple(whole_number("size", size) for size in shape.strip().split("x") if shape.strip())
        for shape in block.shapes.split(",")
    ]
    first = int(block.op in PLAIN_OPS and PLAIN_OPS[block.op].has_bias)  # the bias comes before A and B
    sizes = _sizes(block, shapes[first : first + 2])
    notes = [] if block.dtypes or defaults.dtype else [NO_DTYPE]
    assumed = [defaults.dtype or ASSUMED_DTYPE] * len(shapes)
    names = re.findall(r"torch\.(\w+)", block.dtypes) if block.dtypes else assumed
    if len(names) != len(shapes) or names[-1] in ("float", "int"):
        raise BadInput("the dtypes line after this heading is cut off, or belongs to another")
    dtypes = [dtype_named(name) for name in names]
    dtype = "tf32" if block.tf32 and dtypes[first] == "f32" else dtypes[first]
    if block.op not in OPS:
        return Entry.of(block.op, dtype, sizes, f"{block.op} cannot be checked; {', '.join(OPS)} can"), notes
    if block.op not in PLAIN_OPS:
        return _special(block, list(map(Argument, _layouts(shapes, block.strides, notes), dtypes)), notes)
    if len(set(dtypes)) > 1:
        return Entry.of(block.op, dtype, sizes, f"mixed dtypes cannot be checked: {', '.join(dtypes)}"), notes

    layouts = _layouts(shapes, block.strides, notes)
    op = PLAIN_OPS[block.op]
    factors = dict(zip(op.factors, layouts[first:], strict=False))
    if len(layouts) != len(op.operands):
        raise BadInput(f"{op.name} takes {len(op.operands)} operands, not {shown(block.shapes)}")
    strides = {f"{name}_strides": layout.strides for name, layout in factors.items()}
    strides |= {} if block.strides else defaults.strides(sizes)
    entry = Entry.of(op.name, dtype, sizes, None, **strides, **(_unexpanded(layouts[0]) if first else {}))
    if entry.problem and any(entry.problem.operands[name].shape != factors[name].shape for name in factors):
        return Entry.of(op.name, dtype, sizes, "products of different shapes cannot be checked"), notes
    return entry, notes


def _special(block: _Block, arguments: list[Argument], notes: list[str]) -> Reading:
    op = OPS[block.op]
    names = [*(each.name for each in op.operands), "offs" if op.is_grouped else "bias"]
    given = dict(zip(names, arguments, strict=False))
    if not block.dtypes:  # those of the operands are assumed, and the others follow from the op
        due = {"scale_a": "f32", "scale_b": "f32", "bias": "bf16"}
        given = {name: each._replace(dtype=due.get(name, each.dtype)) for name, each in given.items()}
    out = "f16" if "bias" in given and given["bias"].dtype == "f16" else None
    if op.out_dtypes and out is None:
        notes.append("the result's dtype of a scaled GEMM is not recorded, so bf16 is assumed")
    is_fast = block.fast_accum and bool(op.scales)
    entry, more = call_of(op.name, given, out, has_strides=bool(block.strides), fast_accum=is_fast)
    return entry, notes + more


def _sizes(block: _Block, operands: list[tuple[int, ...]]) -> list[int]:
    if len(operands) == 2 and all(len(shape) in (2, 3) for shape in operands):
        (*a_batch, m, k), (*b_batch, b_rows, n) = operands
        if k == b_rows and (a_batch == b_batch or block.op not in PLAIN_OPS):
            return [*(a_batch or b_batch), m, n, k]
    raise BadInput(f"the operands of {block.op}, {shown(block.shapes)}, do not form a matrix product")


def _layouts(shapes: list[tuple[int, ...]], text: str | None, notes: list[str]) -> list[Layout]:
    if text is None:
        return [Layout.contiguous(shape) for shape in shapes]
    groups: list[list[str]] = [
        group.replace(" ", "").split(",") if group else [] for group in re.findall(r"\[([^][]*)\]", text)
    ]
    if list(map(len, groups)) != list(map(len, shapes)):
        raise BadInput("the strides line after this heading is cut off, or belongs to another")
    layouts = []
    for shape, strides in zip(shapes, groups, strict=True):
        if not all(stride.isdecimal() for stride in strides):
            notes.append("strides are symbolic, so those of a dense tensor are assumed")
            dense = list(Layout.contiguous(shape).strides)
            if strides[-2:-1] == ["1"]:
                dense[-2:] = 1, shape[-2]
            strides = [old if old.isdecimal() else str(new) for old, new in zip(strides, dense, strict=True)]
        layouts.append(Layout(shape, tuple(whole_number("stride", stride) for stride in strides)))
    return layouts


def _unexpanded(bias: Layout) -> dict[str, tuple[int, ...]]:
    """The bias as it was passed. Inductor prints it broadcast to the result's shape."""
    axes = [(size if stride else 1, stride) for size, stride in zip(bias.shape, bias.strides, strict=True)]
    while len(axes) > 1 and axes[0][0] == 1:
        del axes[0]
    shape = tuple(size for size, _ in axes)
    dense = Layout.contiguous(shape).strides
    strides = tuple(stride if size > 1 else usual for (size, stride), usual in zip(axes, dense, strict=True))
    return {"bias": shape, "bias_strides": strides}
