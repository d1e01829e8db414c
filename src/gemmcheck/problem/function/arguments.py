"""The tensors that the function is called with."""

from collections.abc import Mapping

import torch

from gemmcheck.problem.function.options import Function
from gemmcheck.problem.function.source import FunctionSource
from gemmcheck.problem.problem import Problem
from gemmcheck.problem.tensors import gap_value, torch_dtype, view
from gemmcheck.support.errors import CannotCheck

_TAIL = 1 << 16  # elements of NaN after each storage, which spoil the result of a read past its end


def output_dtype(problem: Problem, function: Function) -> torch.dtype:
    return torch.float32 if "widen" in function.fused else torch_dtype(problem, "out")


class Arguments:
    """`values` are in the order of the function's parameters. Equal views are one and the same tensor."""

    def __init__(self, problem: Problem, source: FunctionSource, device: str) -> None:
        self._problem, self._source = problem, source
        self.spans: dict[str, slice] = {}  # the part of each storage that the arguments cover
        for storage, layout in source.arguments.values():
            span = self.spans.get(storage, slice(layout.offset, 0))
            self.spans[storage] = slice(
                min(span.start, layout.offset), max(span.stop, layout.offset + layout.extent)
            )
        dtypes = {storage: torch_dtype(problem, operand) for operand, storage in source.storages.items()}
        try:
            self.storages = {
                name: torch.empty(span.stop + _TAIL, dtype=dtypes[name], device=device)
                for name, span in self.spans.items()
            }
        except RuntimeError:
            raise CannotCheck("the whole function's operands do not fit in memory") from None
        tensors = {place: view(self.storages[place[0]], place[1]) for place in source.arguments.values()}
        self.values = [tensors[place] for place in source.arguments.values()]

    def fill(self, operands: Mapping[str, torch.Tensor]) -> None:
        """Each operand is flat, from its first element to its last, with NaN in the gaps."""
        for storage in self.storages.values():
            storage.fill_(gap_value(storage.dtype))
        for name, content in operands.items():
            place, is_shared = self._elements(name), self._source.storages[name] != name
            place.copy_(place.where(content.isnan(), content) if is_shared else content)

    def _elements(self, operand: str) -> torch.Tensor:
        layout = self._problem.operands[operand]
        return self.storages[self._source.storages[operand]][layout.offset :][: layout.extent]
