"""Races that show in a launch's stores to global memory."""

import numpy as np

from gemmcheck.emulator.races.ordering import Ordering
from gemmcheck.emulator.trace import GlobalAccesses, Trace


def check_stores(trace: Trace) -> None:
    """Two workgroups must not store different values to one place, unless a lock decides who is last."""
    stores = trace.stores
    if not stores or not _may_overlap(stores):
        return
    alignment = 8
    for each in stores:
        alignment |= int(np.bitwise_or.reduce(each.addresses)) | each.size
    unit = alignment & -alignment
    places = np.concatenate(
        [(each.addresses[:, None] + np.arange(0, each.size, unit)).ravel() for each in stores]
    )
    times, instructions, groups = (
        np.concatenate([getattr(each, field) for each in stores])
        for field in ("times", "instructions", "workgroups")
    )
    origins = np.arange(len(times)).repeat(
        np.concatenate([each.lane_counts * (each.size // unit) for each in stores])
    )
    order = np.lexsort((times[origins], places))
    values = np.concatenate([each.data.view(f"u{unit}").ravel() for each in stores])[order]
    origins = origins[order]
    clashes = (np.diff(places[order]) == 0) & (np.diff(groups[origins]) != 0) & (values[1:] != values[:-1])
    if not clashes.any():
        return
    ordering = Ordering(trace)
    for pair in np.unique(origins[:-1][clashes] * len(times) + origins[1:][clashes]).tolist():
        first, second = divmod(pair, len(times))
        group, later_group = int(groups[first]), int(groups[second])
        if not ordering.is_before(group, times[first], later_group, times[second]):
            message = (
                f"{{}} of workgroup {group} and {{}} of workgroup {later_group} "
                "store different values to one element"
            )
            trace.report("race", message, {"rule": "stores"}, *instructions[[first, second]].tolist())
            return


def _may_overlap(stores: list[GlobalAccesses]) -> bool:
    """Whether different workgroups may have stored to one place. Nearly always they have not."""
    lowest = min(int(each.addresses.min()) for each in stores)
    span = max(int(each.addresses.max()) for each in stores) - lowest
    group_bits = max(int(each.workgroups.max()) for each in stores).bit_length()
    if span.bit_length() + group_bits > 62:
        return True
    keys = np.concatenate(
        [each.addresses - lowest << group_bits | each.for_each_lane(each.workgroups) for each in stores]
    )
    keys.sort()
    is_near = np.diff(keys >> group_bits) < max(each.size for each in stores)
    return bool((is_near & (np.diff(keys & (1 << group_bits) - 1) != 0)).any())


def check_unwritten_lds(trace: Trace, with_other_lds: Trace, read: int) -> None:
    """Both traces are of one launch, started with different bytes in LDS."""
    for mine, other in zip(trace.stores, with_other_lds.stores, strict=False):
        if mine.data.shape == other.data.shape:
            differs = (mine.addresses != other.addresses) | (mine.data != other.data).any(axis=1)
        else:
            differs = np.ones(1, bool)
        if differs.any():
            message = "{} reads LDS that nothing wrote, and it reaches the output through {}"
            store = int(mine.for_each_lane(mine.instructions)[differs.argmax()])
            trace.report("race", message, {"rule": "unwritten-lds"}, read, store)
            return
