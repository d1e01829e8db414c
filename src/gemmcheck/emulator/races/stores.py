"""Races that show in a launch's stores to global memory."""

import numpy as np

from gemmcheck.emulator.races.ordering import Ordering
from gemmcheck.emulator.trace import Trace


def check_stores(trace: Trace) -> None:
    """Two workgroups must not store different values to one place, unless a lock decides who is last."""
    stores = [store for store in trace.stores if store.addresses.size]
    if not stores:
        return
    alignment = 8
    for store in stores:
        alignment |= int(np.bitwise_or.reduce(store.addresses)) | store.data.shape[1]
    unit = alignment & -alignment
    units = [store.data.shape[1] // unit for store in stores]
    places = np.concatenate(
        [
            (each.addresses[:, None] + unit * np.arange(n)).ravel()
            for each, n in zip(stores, units, strict=True)
        ]
    )
    if np.diff(np.sort(places)).all():
        return
    order = np.argsort(places, kind="stable")
    values = np.concatenate([store.data.view(f"u{unit}").ravel() for store in stores])[order]
    groups = np.concatenate([each.workgroups.repeat(n) for each, n in zip(stores, units, strict=True)])[order]
    clashes = (np.diff(places[order]) == 0) & (groups[1:] != groups[:-1]) & (values[1:] != values[:-1])
    if not clashes.any():
        return
    ends = np.cumsum([store.addresses.size * n for store, n in zip(stores, units, strict=True)])
    at = np.flatnonzero(clashes)
    pairs = np.stack([at, at + 1], axis=1)
    distinct = np.unique(
        np.hstack([np.searchsorted(ends, order[pairs], side="right"), groups[pairs]]), axis=0
    )
    ordering = Ordering(trace)
    for first, second, group, later_group in distinct.tolist():
        if not ordering.is_before(group, stores[first].time, later_group, stores[second].time):
            message = (
                f"{{}} of workgroup {group} and {{}} of workgroup {later_group} "
                "store different values to one element"
            )
            instructions = stores[first].instruction, stores[second].instruction
            trace.report("race", message, {"rule": "stores"}, *instructions)
            return


def check_unwritten_lds(trace: Trace, with_other_lds: Trace, read: int) -> None:
    """Both traces are of one launch, started with different bytes in LDS."""
    for store, other in zip(trace.stores, with_other_lds.stores, strict=False):
        if not (np.array_equal(store.addresses, other.addresses) and np.array_equal(store.data, other.data)):
            message = "{} reads LDS that nothing wrote, and it reaches the output through {}"
            trace.report("race", message, {"rule": "unwritten-lds"}, read, store.instruction)
            return
