"""An array that is never stored: each item is a function of its index."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemmcheck.native.statements import address_of, generate, load, loop, store
from gemmcheck.native.values import Value

AT_ONCE = 64


class Formula:
    def __init__(self, items: Callable[[Value, Value], Value], table: NDArray[Any] | None = None) -> None:
        """`items` takes a vector of indices, and the address of the `table` if it needs one."""
        self._table = table
        self.table_address = 0 if table is None else address_of(table)

        def compute(indices: Value, results: Value, count: Value, table_address: Value) -> None:
            with loop(0, count, AT_ONCE) as first:
                values = items(load(indices + 8 * first, np.int64, AT_ONCE), table_address)
                self.dtype = values.dtype
                store(results + first * values.dtype.itemsize, values)

        self.code = generate(compute)  # for a multiple of `AT_ONCE` indices
        self.item_size = self.dtype.itemsize

    def __call__(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        flat = np.ascontiguousarray(indices, np.int64).ravel()
        if spare := -flat.size % AT_ONCE:
            flat = np.concatenate([flat, np.zeros(spare, np.int64)])
        results = np.empty(flat.size, self.dtype)
        self.code.run(address_of(flat), address_of(results), flat.size, self.table_address)
        return results[: indices.size].reshape(indices.shape)
