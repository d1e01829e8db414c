"""The timing loop: each round replays every kernel's graph of launches once, in a new order.

The host queues rounds ahead of the device, so the events around a replay enclose no launch latency.
"""

import functools
import math
import random
import statistics
from collections.abc import Mapping, Sequence

import torch

from gemmcheck.core.candidate import Kernel
from gemmcheck.devices.gpu import LAUNCH_ERRORS, reason_of
from gemmcheck.problem import Problem
from gemmcheck.problem.tensors import torch_dtype, view
from gemmcheck.support.errors import CannotCheck
from gemmcheck.support.workers import serve

_SAMPLE_MICROSECONDS = 400  # long beside an event's resolution and the host's work, short beside drift
_MOST_LAUNCHES = 128
# Where operands and graphs lie in memory shifts a kernel's time, so the rounds take turns on several.
_PLACEMENTS = 4
_PLACEMENT_BYTES = 4 << 30
_QUEUED_ROUNDS = 200
_WARM_UP_SECONDS = 0.03
_FLUSH_BYTES = 256 << 20  # what Triton's benchmark clears, which is as large as MI300's last cache
_COLD_LAUNCHES = 5  # a sample is their mean, since one launch is short beside an event's resolution

Graphs = Sequence[torch.cuda.CUDAGraph]


def run(
    problem: Problem, kernels: Sequence[Kernel], rounds: int, seconds: float, *, cold: bool = False
) -> list[list[float]]:
    """Microseconds per launch, by kernel and round. Rounds are added until they fill `seconds`."""
    try:
        with torch.cuda.stream(_stream()):
            samples = _run(problem, kernels, rounds, seconds, cold)
        torch.cuda.empty_cache()  # other workers need the memory
        return samples
    except LAUNCH_ERRORS as error:
        serve.retire()  # a fault or a broken capture poisons the context
        raise CannotCheck(f"while timing {problem}: {reason_of(error)}") from None


@functools.cache
def _stream() -> torch.cuda.Stream:
    """The default stream cannot be captured, and the BLAS keeps a workspace for each one that it sees."""
    return torch.cuda.Stream()


def _run(
    problem: Problem, kernels: Sequence[Kernel], rounds: int, seconds: float, cold: bool
) -> list[list[float]]:
    copies = min(max(_PLACEMENT_BYTES // problem.bytes, 1), _PLACEMENTS)
    placements = [_operands(problem) for _ in range(copies)]
    for kernel in kernels:  # loads the code and the libraries' workspaces, which a capture must not
        kernel.launch(placements[0])
    rough = [min(times) for times in _replay([_capture(kernels, placements[0], 1)], 1, 3)]
    # All kernels get one count, so that the cost of starting a graph weighs alike on them.
    launches = min(math.ceil(_SAMPLE_MICROSECONDS / statistics.median_low(rough)), _MOST_LAUNCHES)
    flushed = torch.empty(_FLUSH_BYTES, dtype=torch.uint8, device="cuda") if cold else None
    graphs = [_capture(kernels, tensors, 1 if cold else launches) for tensors in placements]
    launches = _COLD_LAUNCHES if cold else launches
    replay = functools.partial(_replay, graphs, flushed=flushed)
    round_seconds = sum(map(min, replay(1, copies))) / 1e6
    count = max(rounds, math.ceil(seconds / round_seconds))
    warm_up = math.ceil(_WARM_UP_SECONDS / round_seconds)
    samples: list[list[float]] = [[] for _ in kernels]
    while left := count - len(samples[0]):
        for kept, times in zip(samples, replay(warm_up, min(left, _QUEUED_ROUNDS)), strict=True):
            kept += [round(time / launches, 4) for time in times]
        warm_up = 1
    return samples


def _operands(problem: Problem) -> dict[str, torch.Tensor]:
    """Dense random values, the same in every run: a GPU multiplies zeros faster."""
    generator = torch.Generator("cuda").manual_seed(0)

    def storage(name: str, count: int) -> torch.Tensor:
        dtype = torch_dtype(problem, name)
        if name == "offs":
            return torch.tensor(problem.groups, device="cuda").cumsum(0, dtype=dtype)
        if not dtype.is_floating_point:
            return torch.randint(-128, 128, (count,), dtype=dtype, device="cuda", generator=generator)
        drawn = torch.float16 if dtype.itemsize == 1 else dtype
        return torch.randn(count, dtype=drawn, device="cuda", generator=generator).to(dtype)

    return {
        name: view(storage(name, each.offset + each.extent), each) for name, each in problem.tensors.items()
    }


def _capture(kernels: Sequence[Kernel], tensors: Mapping[str, torch.Tensor], launches: int) -> Graphs:
    graphs = [torch.cuda.CUDAGraph() for _ in kernels]
    for graph, kernel in zip(graphs, kernels, strict=True):
        graph.capture_begin(capture_error_mode="relaxed")
        try:
            for _ in range(launches):
                kernel.launch(tensors)
        finally:
            graph.capture_end()
    return graphs


def _replay(
    placements: Sequence[Graphs], warm_up: int, count: int, flushed: torch.Tensor | None = None
) -> list[list[float]]:
    """Microseconds per graph, by kernel and round.

    Given a buffer to flush the cache with, each is the sum of several replays that follow a flush.
    """
    repeats = 1 if flushed is None else _COLD_LAUNCHES
    kernels = range(len(placements[0]))
    spans: list[list[tuple[torch.cuda.Event, torch.cuda.Event]]] = [[] for _ in kernels]
    for number in range(-warm_up, count):
        graphs = placements[number % len(placements)]
        for index in random.SystemRandom().sample(kernels, len(kernels)):
            for _ in range(repeats):
                start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
                if flushed is not None:
                    flushed.zero_()
                start.record()
                graphs[index].replay()
                end.record()
                spans[index].append((start, end))
    torch.cuda.synchronize()
    times = [[start.elapsed_time(end) * 1000 for start, end in each[warm_up * repeats :]] for each in spans]
    return [[sum(each[at : at + repeats]) for at in range(0, len(each), repeats)] for each in times]
