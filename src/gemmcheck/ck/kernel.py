"""A built CK instance, called as Inductor calls it: inputs, output, sizes, workspace, stream."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from gemmcheck.ck import host
from gemmcheck.ck.build import ENTRY, BuildSpec
from gemmcheck.core.binary import Binary
from gemmcheck.core.candidate import Kernel, MachineCode, Rejected
from gemmcheck.emulator.launch import Launch
from gemmcheck.emulator.machine import Machine
from gemmcheck.support import kept
from gemmcheck.support.errors import CannotCheck
from gemmcheck.support.workers.serve import announce


def workspace_or_reject(spec: BuildSpec, operands: Sequence[str], sizes: Sequence[int]) -> int:
    size = host.load(spec).workspace_bytes(len(operands) + 1, sizes)
    if size is None:
        raise Rejected("CK's IsSupportedArgument refuses the problem")
    return size


def emulate(machine: Machine, spec: BuildSpec, pointers: Sequence[int], sizes: Sequence[int]) -> None:
    """Run the instance's host code, and carry out on `machine` what it asks of the device."""
    copies = {place: _host_copy(machine, pointers[place]) for place in host.read_by_host(spec)}
    pointers = [copies[place].ctypes.data if place in copies else each for place, each in enumerate(pointers)]
    for step in host.load(spec).record(pointers, sizes):
        if isinstance(step, host.Memset):
            kept.add_launch(kernel="hipMemset", value=step.value, bytes=step.size)
            machine.fill(step.address, step.value, step.size)
        else:
            kept.add("instance.amdgcn", step.assembly)
            shape = {"grid": step.grid, "threads": step.block[0], "lds_bytes": step.lds_bytes}
            kept.add_launch(kernel=step.name, **shape, arguments=list(sizes))
            machine.launch(step)


def _host_copy(machine: Machine, address: int) -> NDArray[np.uint8]:
    """Of one f32. The CPU of an MI server can read the GPU's memory, but not the emulator's addresses."""
    region, offset = machine.memory.nearest(address)
    assert region is not None
    return region.read(np.array([offset]), 4).copy()


class CkKernel(Kernel):
    def __init__(
        self, spec: BuildSpec, operands: Sequence[str], sizes: Sequence[int], splits: int = 1
    ) -> None:
        self._spec, self._operands, self._sizes, self._splits = spec, (*operands, "out"), sizes, splits
        self._workspace_bytes = workspace_or_reject(spec, operands, sizes)
        library = host.load(spec)
        seconds = library.built.seconds
        if spec.toolchain.rocm.stand_in:
            # A library holds several kernels, and the sizes decide which ones run.
            _ = library.kernels
            announce("run")  # if the host code aborts, that is no fault of the compiler
            steps = library.record([0] * len(self._operands), sizes)
            self.launches = [
                MachineCode(step.assembly, lds_bytes=step.lds_bytes, build_seconds=seconds)
                for step in steps
                if isinstance(step, Launch)
            ]
        else:
            digest = hashlib.sha256(library.built.library).hexdigest()[:16]
            self.launches = [MachineCode(digest=digest, build_seconds=seconds)]

    def launch(self, tensors: Mapping[str, torch.Tensor]) -> None:
        workspace = torch.zeros(self._workspace_bytes, dtype=torch.uint8, device=tensors["out"].device)
        pointers = [tensors[name].data_ptr() for name in self._operands]
        kept.add_launch(kernel=ENTRY, arguments=list(self._sizes))
        stream = torch.cuda.current_stream().cuda_stream
        host.load(self._spec).run(pointers, self._sizes, workspace.data_ptr(), stream)

    def emulate(self, machine: Machine, addresses: Mapping[str, int]) -> None:
        if self._workspace_bytes:
            raise CannotCheck("the instance asks for a workspace, which emulation does not provide")
        emulate(machine, self._spec, [addresses[name] for name in self._operands], self._sizes)

    def binary(self) -> Binary:
        return Binary(
            host.load(self._spec).built.library,
            ENTRY,
            list(self._operands),
            list(self._sizes),
            workspace_bytes=self._workspace_bytes,
            splits=self._splits,
        )
