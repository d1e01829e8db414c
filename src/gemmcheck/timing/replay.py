"""Launches a stored binary, with no help from Triton, CK or Inductor. This runs in workers."""

import ctypes
import functools
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import torch

from gemmcheck.core.binary import Binary
from gemmcheck.core.candidate import Kernel
from gemmcheck.core.target import Target
from gemmcheck.emulator.machine import Machine
from gemmcheck.support import cache
from gemmcheck.support.errors import CannotCheck
from gemmcheck.timing import driver


class StoredKernel(Kernel):
    def __init__(self, binary: Binary, target: Target) -> None:
        self._binary, self._amd = binary, target.is_amd
        self._workspace: torch.Tensor | None = None

    def launch(self, tensors: Mapping[str, torch.Tensor]) -> None:
        binary, stream = self._binary, torch.cuda.current_stream().cuda_stream
        pointers = [tensors[name].data_ptr() for name in binary.operands]
        if dispatch := binary.dispatch:
            handle = driver.function(self._amd, binary.content, binary.entry, dispatch.lds_bytes)
            # Triton appends up to two scratch pointers. The driver ignores those that are not declared.
            driver.launch(self._amd, handle, dispatch, [*pointers, *binary.sizes, 0, 0], stream)
            return
        if self._workspace is None:
            self._workspace = tensors["out"].new_zeros(binary.workspace_bytes, dtype=torch.uint8)
        words = (*map(ctypes.c_void_p, pointers), *map(ctypes.c_int, binary.sizes))
        ending = (None, ctypes.c_void_p(self._workspace.data_ptr()), ctypes.c_void_p(stream))
        if status := _entry(binary.content, binary.entry)(*words, *ending):
            raise CannotCheck(f"the stored library returned {status}")

    def emulate(self, machine: Machine, addresses: Mapping[str, int]) -> None:
        raise CannotCheck("a stored kernel runs on a GPU only")


@functools.cache
def _entry(library: bytes, name: str) -> Callable[..., int]:
    with tempfile.TemporaryDirectory(dir=cache.folder()) as scratch:  # /tmp may forbid executing
        path = Path(scratch, "stored.so")
        path.write_bytes(library)
        try:
            return ctypes.CDLL(str(path))[name]
        except (OSError, AttributeError) as error:
            raise CannotCheck(f"the stored library does not load: {error}") from None
