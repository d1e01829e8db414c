"""Runs kernels on a real GPU, between guard regions."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gemmcheck.core.candidate import Candidate, Kernel
from gemmcheck.core.results import Finding
from gemmcheck.devices.device import Device, TrialResult
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.trial_data import TrialData, shared_trial_data
from gemmcheck.problem.tensors import view
from gemmcheck.support import cache
from gemmcheck.support.errors import CannotCheck
from gemmcheck.support.workers import serve

_GUARD_BYTES = 1 << 20
_GUARD_BYTE = 0xFF  # repeated, a NaN in every format, so a stray read that is used spoils the result
_SHARED_BYTES = 64 << 20  # a larger problem takes the GPU, and its memory, for itself
_SPILL_BYTES = 1 << 30
# Where the driver refuses a launch, the launchers of Triton 3.5 and 3.6 raise the second.
LAUNCH_ERRORS = (RuntimeError, SystemError)


def reason_of(error: Exception) -> str:
    """The first line of the driver's own message."""
    cause = error.__cause__ if isinstance(error, SystemError) else None
    return str(cause or error).strip().partition("\n")[0]


class Gpu(Device):
    def run(self, candidate: Candidate, kernel: Kernel, inputs: Inputs, *, first: bool) -> TrialResult:
        large = candidate.problem.bytes > _SHARED_BYTES
        with self.reserved(alone=large):
            try:
                before = _bytes_outside_torch()
                outcome = self._run(candidate, kernel, inputs, large)
            except LAUNCH_ERRORS as error:
                serve.retire()  # a fault poisons the whole context, and an ended one frees its memory
                message = reason_of(error)
                if "out of memory" in message:  # the allocator's, or the driver's
                    raise CannotCheck(f"the GPU has too little free memory: {message}") from None
                return TrialResult([Finding("crash", message, facts={"symptom": "gpu"})])
            if _crowds_the_gpu(before):
                serve.retire()
            if large:
                torch.cuda.empty_cache()
        return outcome

    def _run(self, candidate: Candidate, kernel: Kernel, inputs: Inputs, large: bool) -> TrialResult:
        make = TrialData if large else shared_trial_data
        data = make(inputs, "cuda", flushes_subnormals=self.flushes_subnormals)
        output, findings = self.execute(data, kernel)
        verdict = data.judge(output, candidate.tile)
        return TrialResult(findings + ([verdict] if verdict else []), output=None if large else output)

    @staticmethod
    def execute(data: TrialData, kernel: Kernel) -> tuple[torch.Tensor, list[Finding]]:
        """The flat output, and what the kernel wrote outside it."""
        layouts = data.problem.tensors
        guarded = {
            name: _Guarded(each) for name, each in {**data.storages, "out": data.poisoned_output()}.items()
        }
        kernel.launch({name: view(guarded[name].storage, layout) for name, layout in layouts.items()})
        torch.cuda.synchronize()
        findings = []
        for name, each in guarded.items():
            if (offset := each.first_change(data.storages.get(name))) is not None:
                offset -= layouts[name].offset * each.storage.itemsize
                message = f"byte {offset} of {name} changed, which is not part of the output"
                findings.append(Finding("out-of-bounds", message, facts={"access": "write", "operand": name}))
        return guarded["out"].storage, findings

    @contextmanager
    def reserved(self, *, alone: bool) -> Iterator[None]:
        """Share the GPU with other workers and runs, or wait until it is free of them, as timing must."""
        folder = cache.folder() / "locks"
        folder.mkdir(parents=True, exist_ok=True)
        device = torch.cuda.get_device_properties(0).uuid
        with (folder / f"{device}.queue").open("a") as queue, (folder / f"{device}.use").open("a") as use:
            # Waiting inside the queue's lock keeps a stream of sharers from starving one who wants it alone.
            fcntl.flock(queue, fcntl.LOCK_EX)
            fcntl.flock(use, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
            fcntl.flock(queue, fcntl.LOCK_UN)
            yield


def _bytes_outside_torch() -> int:
    free, total = torch.cuda.mem_get_info()
    return total - free - torch.cuda.memory_reserved()


def _crowds_the_gpu(before: int) -> bool:
    """For a kernel that spills, the driver reserves room for every thread until the process ends.

    The figures are the whole GPU's, so other workers' starts count too. Acting on them while there is plenty
    of room would have the replaced workers set off each other.
    """
    now = _bytes_outside_torch()
    return now - before > _SPILL_BYTES and now > torch.cuda.mem_get_info()[1] // 2


class _Guarded:
    """A copy of a storage with a guard region on each side."""

    def __init__(self, content: torch.Tensor) -> None:
        size = content.numel() * content.itemsize
        self._bytes = content.new_full((size + 2 * _GUARD_BYTES,), _GUARD_BYTE, dtype=torch.uint8)
        self.storage = self._bytes[_GUARD_BYTES:-_GUARD_BYTES].view(content.dtype).copy_(content)

    def first_change(self, content: torch.Tensor | None) -> int | None:
        """The offset of the first byte that differs, in the guards and, if it is given, from `content`."""
        before, after = (
            part != _GUARD_BYTE for part in (self._bytes[:_GUARD_BYTES], self._bytes[-_GUARD_BYTES:])
        )
        inside = (
            before[:0] if content is None else self.storage.view(torch.uint8) != content.view(torch.uint8)
        )
        if not (before.any() | inside.any() | after.any()):
            return None
        parts = ((before, -_GUARD_BYTES), (inside, 0), (after, len(self._bytes) - 2 * _GUARD_BYTES))
        return next(start + int(part.byte().argmax()) for part, start in parts if part.any())
