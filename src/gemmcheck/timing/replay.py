"""Takes the binary out of a built kernel, and makes a kernel of it again. This runs in workers."""

import ctypes
import functools
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import torch

from gemmcheck import cache
from gemmcheck.backends.ck import CkCandidate
from gemmcheck.backends.triton import TritonCandidate
from gemmcheck.candidate import Candidate, Kernel
from gemmcheck.ck import build, host
from gemmcheck.ck.kernel import workspace_or_reject
from gemmcheck.emulator.machine import Machine
from gemmcheck.errors import CannotCheck
from gemmcheck.inductor.triton_kernel import TemplateKernel
from gemmcheck.target import Target
from gemmcheck.timing import driver
from gemmcheck.timing.binary import Binary, Dispatch

# Triton's options for launches that take more than a grid and null scratch pointers.
_SPECIAL_LAUNCHES = ("global_scratch_size", "profile_scratch_size", "launch_cooperative_grid", "launch_pdl")


def binary_of(candidate: Candidate, target: Target) -> Binary | None:
    """None where the code is inside a library, or its launch cannot be described."""
    if isinstance(candidate, CkCandidate):
        return Binary(
            host.load(candidate.recipe).built.library,
            build.ENTRY,
            [*candidate.operands, "out"],
            list(candidate.sizes),
            workspace_bytes=workspace_or_reject(candidate.recipe, candidate.operands, candidate.sizes),
            splits=candidate.arithmetic.splits,
        )
    if not isinstance(candidate, TritonCandidate):
        return None
    built = candidate.build(target)
    assert isinstance(built, TemplateKernel)
    metadata = built.compiled.metadata
    if metadata.num_ctas > 1 or any(getattr(metadata, name, None) for name in _SPECIAL_LAUNCHES):
        return None
    dispatch = Dispatch(list(built.grid), metadata.num_warps * metadata.target.warp_size, metadata.shared)
    return Binary(built.compiled.kernel, metadata.name, list(built.operands), list(built.sizes), dispatch)


def kernel(binary: Binary, target: Target) -> Kernel:
    return _StoredKernel(binary, target.is_amd)


class _StoredKernel(Kernel):
    def __init__(self, binary: Binary, amd: bool) -> None:
        self._binary, self._amd = binary, amd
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
