"""What a kernel with a known fault computes. A known issue explains only what its model predicts."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

import torch

from gemmcheck.oracle.block import Block
from gemmcheck.oracle.bound import rounded
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import Layout
from gemmcheck.problem.tensors import is_poison, torch_dtype

# Each model yields masks of the output elements that it predicts, and none if it cannot apply.
Model = Callable[[Block, torch.Tensor], Iterator[torch.Tensor]]
_CUT_TO_TF32 = (1 + 2.0**-10) ** 2 - 1  # the largest relative error of a product of two such inputs


def _dropped_scalars(block: Block, output: torch.Tensor) -> Iterator[torch.Tensor]:
    problem = block.inputs.problem
    if (problem.alpha, problem.beta) != (1, 1):
        yield ~block.expect(scalars=(1, 1)).wrong(output)


def _bias_per_split(block: Block, output: torch.Tensor) -> Iterator[torch.Tensor]:
    problem, splits = block.inputs.problem, block.inputs.arithmetic.splits
    if problem.spec.has_bias and splits > 1 and abs(problem.beta * splits) < 2.0**127:
        yield ~block.expect(scalars=(problem.alpha, problem.beta * splits)).wrong(output)


def _dense_batches(block: Block, output: torch.Tensor) -> Iterator[torch.Tensor]:
    """The batch strides are taken to be M * K and K * N. What lies past an operand's end may be anything."""
    problem = block.inputs.problem
    if problem.batch is None:
        return
    layouts = {name: problem.operands[name] for name in problem.spec.factors}
    moved = {
        name: Layout(each.shape, (each.shape[1] * each.shape[2], *each.strides[1:]))
        for name, each in layouts.items()
    }
    yield ~block.expect(moved).wrong(output)
    for name, layout in moved.items():
        yield block.highest_indices(name, layout) >= layouts[name].extent


def _lost_offset(block: Block, output: torch.Tensor) -> Iterator[torch.Tensor]:
    """Some operands are read from the start of their storage."""
    moved = {
        name: replace(each, offset=-each.offset)
        for name, each in block.inputs.problem.operands.items()
        if each.offset
    }
    for count in range(1, len(moved) + 1):
        for names in itertools.combinations(moved, count):
            yield ~block.expect({name: moved[name] for name in names}).wrong(output)


def _integer_cast(block: Block, output: torch.Tensor) -> Iterator[torch.Tensor]:
    """The f32 result is cast to a 16-bit unsigned integer, which is stored as the output's bits."""
    problem, splits = block.inputs.problem, block.inputs.arithmetic.splits
    if not problem.spec.has_bias or output.element_size() != 2:
        return
    bits, expected = output.view(torch.int16).int() & 0xFFFF, block.expect()
    least, most = expected.reference - expected.tolerance, expected.reference + expected.tolerance
    if splits > 1:  # each split casts its own part, and small bit patterns add up like integers
        least, most = torch.zeros_like(least), expected.scale * splits
    least, most = (each.nan_to_num(0).clamp(0, 2**32 - 1).floor() for each in (least, most))
    yield (bits - least) % 2**16 <= most - least


def _buffer_limit(block: Block, output: torch.Tensor) -> Iterator[torch.Tensor]:
    """A matrix is reached through a buffer whose size has 32 bits and whose offsets have 31."""
    problem = block.inputs.problem
    for name, layout in problem.tensors.items():
        size = problem.dtype_of(name).size
        matrix = Layout(layout.shape[-2:], layout.strides[-2:])
        if matrix.extent * size > 2**31:
            yield block.highest_indices(name, matrix) * size >= min(matrix.extent * size % 2**32, 2**31)


def _scale_by_column(block: Block, output: torch.Tensor) -> Iterator[torch.Tensor]:
    """A's scale is taken by the column instead of the row. What lies past its end may be anything."""
    problem = block.inputs.problem
    if problem.scales == "row":
        yield ~block.expect({"scale_a": Layout((1, problem.n), (0, 1))}).wrong(output)
        yield block.columns >= problem.m


def _rounded_before_scale(block: Block, output: torch.Tensor) -> Iterator[torch.Tensor]:
    """The product is rounded to the output's format, scaled, and rounded again."""
    if block.inputs.problem.spec.scales:
        inputs = replace(block.inputs, arithmetic=replace(block.inputs.arithmetic, rounds_product=True))
        yield ~replace(block, inputs=inputs).expect().wrong(output)


def _rounded_before_bias(block: Block, output: torch.Tensor) -> Iterator[torch.Tensor]:
    """The product times alpha is rounded to the output's format, and again after the bias is added."""
    problem = block.inputs.problem
    is_one_call = not (problem.adds_bias_apart or block.inputs.function.fused)
    if problem.spec.has_scalars and problem.beta and is_one_call:
        product, bias = block.expect(scalars=(problem.alpha, 0)), block.expect(scalars=(0, problem.beta))
        ends = torch.stack([product.low.double() - bias.tolerance, product.high.double() + bias.tolerance])
        yield _lies_between(block, output, ends + bias.reference)


def _swapped_fp8_types(block: Block, output: torch.Tensor) -> Iterator[torch.Tensor]:
    """A's bytes are read in B's 8-bit format, and B's in A's."""
    problem = block.inputs.problem
    a, b = problem.spec.products[0]
    types = {name: torch_dtype(problem, name) for name in (a, b)}
    if types[a] == types[b] or any(each.itemsize != 1 for each in types.values()):
        return

    def read(name: str, index: torch.Tensor) -> torch.Tensor:
        values = block.read(name, index)
        return values.to(types[name]).view(types[b if name == a else a]) if name in types else values

    # The misread values are no longer on the trial's grid, so their sums need not be exact.
    yield ~replace(block, inputs=replace(block.inputs, trial=Trial.REALS), read=read).expect().wrong(output)


def _inputs_in_tf32(block: Block, output: torch.Tensor) -> Iterator[torch.Tensor]:
    """A and B are cut to TF32, although the problem does not allow that."""
    if block.inputs.problem.dtype == "f32" and not block.inputs.function.is_chain:
        yield _lies_between(block, output, _ends(block, _CUT_TO_TF32))


def _chain_in_tf32(block: Block, output: torch.Tensor) -> Iterator[torch.Tensor]:
    """Both products of a chain cut their inputs to TF32, so the first one's result is cut too."""
    if block.inputs.function.is_chain:
        yield _lies_between(block, output, _ends_in_tf32(block))


def _chain_through_f16(block: Block, output: torch.Tensor) -> Iterator[torch.Tensor]:
    """The result of a chain, with or without TF32, is rounded to f16 before it gets its own format."""
    if block.inputs.function.is_chain and output.dtype != torch.float16:
        for ends in (_ends(block), _ends_in_tf32(block)):
            yield _lies_between(block, output, ends.half())


def _ends(block: Block, more: float = 0) -> torch.Tensor:
    """Of the interval that holds the product before it is rounded. `more` is relative, in each term."""
    expected = block.expect()
    tolerance = expected.tolerance + more * expected.scale
    return torch.stack([expected.reference - tolerance, expected.reference + tolerance]).float()


def _ends_in_tf32(block: Block) -> torch.Tensor:
    has_wide_inputs = block.inputs.problem.dtype_of("a").size == 4
    ends = _ends(block, has_wide_inputs * _CUT_TO_TF32)
    return (ends.view(torch.int32) & -(1 << 13)).view(torch.float32)


def _lies_between(block: Block, output: torch.Tensor, ends: torch.Tensor) -> torch.Tensor:
    low, high = block.inputs.epilogue(rounded(block.inputs.problem, ends))
    return (low <= output) & (output <= high)


MODELS: dict[str, Model] = {
    "dropped-scalars": _dropped_scalars,
    "bias-per-split": _bias_per_split,
    "dense-batches": _dense_batches,
    "lost-offset": _lost_offset,
    "integer-cast": _integer_cast,
    "buffer-limit": _buffer_limit,
    "scale-by-column": _scale_by_column,
    "rounded-before-scale": _rounded_before_scale,
    "rounded-before-bias": _rounded_before_bias,
    "swapped-fp8-types": _swapped_fp8_types,
    "inputs-in-tf32": _inputs_in_tf32,
    "chain-in-tf32": _chain_in_tf32,
    "chain-through-f16": _chain_through_f16,
}


def predicts(model: str, block: Block, output: torch.Tensor, wrong: torch.Tensor) -> bool:
    """Whether the model accounts for every wrong element of the block."""
    if model != "buffer-limit" and is_poison(output).any():  # the others store every element
        return False
    for predicted in MODELS[model](block, output):
        wrong = wrong & ~predicted
    return not wrong.any()
