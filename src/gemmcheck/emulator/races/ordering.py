"""Which stores of different workgroups a lock, a counter or a flag has put in order.

When a workgroup polls an address, all that the earlier writers of that address had done comes before all
that it does next. Times count the launch's stores, atomics and polls. The method is that of vector clocks.
"""

from bisect import bisect_left
from collections import defaultdict
from itertools import repeat

import numpy as np

from gemmcheck.emulator.memory import Addresses
from gemmcheck.emulator.state import Access
from gemmcheck.emulator.trace import Trace

_Clock = dict[int, int]  # for each workgroup, the time up to which its work is known to be done


class Ordering:
    def __init__(self, trace: Trace) -> None:
        self._history: dict[int, list[tuple[int, _Clock]]] = defaultdict(lambda: [(-1, {})])
        polls = [each.addresses for each in trace.accesses if each.access is Access.POLL]
        released: dict[int, _Clock] = defaultdict(dict)
        for time, is_poll, group, address in (
            _events(trace, np.unique(np.concatenate(polls))) if polls else []
        ):
            clock = self._history[group][-1][1]
            if not is_poll:
                released[address] = _latest(released[address], clock | {group: time})
            elif (later := _latest(clock, released[address])) is not clock:
                self._history[group].append((time, later))

    def is_before(self, group: int, time: int, later_group: int, later_time: int) -> bool:
        history = self._history[later_group]
        _, clock = history[bisect_left(history, later_time, key=lambda each: each[0]) - 1]
        return clock.get(group, -1) >= time


def _events(trace: Trace, polled: Addresses) -> list[tuple[int, bool, int, int]]:
    """What happened at these addresses, in order: when, whether it was a poll, which workgroup and where."""
    events: set[tuple[int, bool, int, int]] = set()
    for each in trace.accesses:
        chosen = np.isin(each.addresses, polled)
        times, groups = (
            each.for_each_lane(field)[chosen].tolist() for field in (each.times, each.workgroups)
        )
        events.update(zip(times, repeat(each.access is Access.POLL), groups, each.addresses[chosen].tolist()))
    return sorted(events)


def _latest(clock: _Clock, other: _Clock) -> _Clock:
    """`clock` itself if the other adds nothing."""
    news = {group: time for group, time in other.items() if time > clock.get(group, -1)}
    return clock | news if news else clock
