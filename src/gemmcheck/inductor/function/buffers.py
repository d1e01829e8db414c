"""Call a generated wrapper: what it allocates starts poisoned, and has bounds."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any
from unittest.mock import patch

import torch
from torch._inductor.select_algorithm import extern_kernels

from gemmcheck.emulator.machine import Machine
from gemmcheck.emulator.memory import Stored
from gemmcheck.problem import Layout
from gemmcheck.problem.dtypes import POISON
from gemmcheck.problem.function.arguments import Arguments

_ALIGNMENT = 512  # of torch's GPU allocator
_GUARD_BYTES = 1 << 16
_host_address = torch.Tensor.data_ptr


class GuardedBuffers:
    """Each buffer lies between guards."""

    def __init__(self, wrapper: Any) -> None:
        self._wrapper = wrapper
        self._guards: list[torch.Tensor] = []

    def __call__(self, call: Callable[..., Any], arguments: list[Any]) -> Any:
        with patch.object(self._wrapper, "empty_strided_cuda", self._allocate):
            return call(arguments)

    def wrote_outside(self) -> bool:
        return any(bool((guard.view(torch.int16) != POISON).any()) for guard in self._guards)

    def _allocate(self, shape: Sequence[int], strides: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
        size = Layout(tuple(shape), tuple(strides)).extent * dtype.itemsize
        data = _poison(size + size % 2 + 2 * _GUARD_BYTES, "cuda")
        self._guards += [data[:_GUARD_BYTES], data[-_GUARD_BYTES:]]
        return data[_GUARD_BYTES:][:size].view(dtype).as_strided(shape, strides)


class EmulatedBuffers:
    """The wrapper handles CPU tensors. Each storage becomes a region, whose address `data_ptr` gives."""

    def __init__(self, wrapper: Any, machine: Machine, arguments: Arguments) -> None:
        self._wrapper, self._machine = wrapper, machine
        self._shifts: dict[int, int] = {}  # from a storage's address on the host to that in the emulator
        for name, storage in arguments.storages.items():
            self._map(name, storage, arguments.spans[name], writable=False)

    def __call__(self, call: Callable[..., Any], arguments: list[Any]) -> Any:
        with (
            patch.object(self._wrapper, "empty_strided_cuda", self._allocate),
            patch.object(extern_kernels, "bmm_dtype", _widening_bmm, create=True),
            patch.multiple(torch.cuda, _DeviceGuard=nullcontext, set_device=lambda _index: None),
            patch.object(torch.Tensor, "data_ptr", lambda tensor: self._address(tensor)),
        ):
            return call(arguments)

    def _allocate(self, shape: Sequence[int], strides: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
        buffer = torch.empty_strided(shape, strides, dtype=dtype)
        data = _bytes(buffer)
        data.copy_(_poison(len(data), "cpu"))
        return buffer

    def _address(self, tensor: torch.Tensor) -> int:
        """Buffers are mapped at first use, as are the copies that torch makes of unaligned arguments."""
        storage = tensor.untyped_storage().data_ptr()
        if storage not in self._shifts:
            name = f"the wrapper's buffer of shape {tuple(tensor.shape)}"
            self._map(name, _bytes(tensor), slice(0, None), writable=True)
        return _host_address(tensor) + self._shifts[storage]

    def _map(self, name: str, storage: torch.Tensor, span: slice, *, writable: bool) -> None:
        start, host = span.start * storage.itemsize, storage.untyped_storage().data_ptr()
        region = Stored(name, storage[span].view(torch.uint8).numpy(), writable=writable)
        self._shifts[host] = self._machine.memory.map(region, misalignment=start % _ALIGNMENT) - start - host


def _widening_bmm(a: torch.Tensor, b: torch.Tensor, out_dtype: torch.dtype, out: torch.Tensor) -> None:
    """Decompose-K's product, which ATen has for GPUs only."""
    torch.bmm(a.to(out_dtype), b.to(out_dtype), out=out)


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())


def _poison(size: int, device: str) -> torch.Tensor:
    return torch.full((-(-size // 2),), POISON, dtype=torch.int16, device=device).view(torch.uint8)[:size]
