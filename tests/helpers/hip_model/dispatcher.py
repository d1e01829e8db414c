"""Executes the dispatch packets that `queues.c` names on standard input, and logs each as a line of JSON."""

import functools
import json
import os
import struct
import sys
from pathlib import Path

import numpy as np
import yaml

from gemmcheck.amdgpu.architectures import ARCHITECTURES
from gemmcheck.emulator.faults import Aborted
from gemmcheck.emulator.launch import Launch
from gemmcheck.emulator.machine import Machine
from gemmcheck.emulator.memory import Memory, Stored
from gemmcheck.support.errors import CannotCheck
from hip_model.code_objects import CodeObject

LOG = "dispatches.jsonl"
_PACKET = struct.Struct("<4x3H2x3I2I2Q16x")
_ARGUMENT_BYTES = 1024  # more than any of these kernels takes
_MOST_WORKGROUPS = 4096  # of a larger grid, only the first and the last are executed
_code_object = functools.cache(CodeObject)


class _RuntimesMemory(Memory):
    """Regions lie where ROCr put them."""

    def place(self, address: int, region: Stored) -> None:
        self._regions[-address] = address, region

    def nearest(self, address):
        below = (each for each in self._regions.values() if each[0] <= address)
        start, region = max(below, key=lambda each: each[0], default=(0, None))
        return region, address - start


def dispatch(
    memory: int, aperture: int, packet: int, base: int, uri: str, allocations: dict[int, int]
) -> dict:
    def read(address: int, size: int) -> bytes:
        return os.pread(memory, size, aperture + address)

    *sizes, private_bytes, lds_bytes, descriptor, arguments_at = _PACKET.unpack(read(packet, _PACKET.size))
    block, grid = tuple(sizes[:3]), tuple(map(int.__floordiv__, sizes[3:], sizes[:3]))
    code, arguments = _code_object(uri, os.getppid()), read(arguments_at, _ARGUMENT_BYTES)
    name = code.name_at(descriptor - base)
    entry = {"kernel": name, "grid": grid, "block": block, "error": None, "faults": []}
    if name is None:  # one of ROCr's built-in kernels, with which it uploads large code objects
        return entry | {"kernel": "__amd_rocclr: built into ROCr"}
    if not any(arguments[:16]):
        return entry | {"error": "its first arguments are null"}
    # All that the emulator needs of the metadata is in the packet. HIP has filled in the hidden arguments.
    metadata = {
        ".name": name,
        ".args": [{".offset": 0, ".size": len(arguments), ".value_kind": "by_value"}],
        ".kernarg_segment_size": len(arguments),
        ".group_segment_fixed_size": lds_bytes,
        ".private_segment_fixed_size": private_bytes,
    }
    document = yaml.safe_dump({"amdhsa.kernels": [metadata]}, width=1 << 20)
    assembly = f"{code.text(name)}\n.amdgpu_metadata\n{document}.end_amdgpu_metadata\n"
    launch = Launch(assembly, name, grid, block, arguments, is_module_launch=False)
    machine = Machine(
        ARCHITECTURES[os.environ["HIP_MODEL_ARCHITECTURE"]],
        workgroups=(0, -1) if launch.workgroups > _MOST_WORKGROUPS else None,
    )
    machine.memory = _RuntimesMemory()
    words = {struct.unpack_from("<Q", arguments, at)[0] for at in range(0, len(arguments) - 4, 4)}
    before = {
        start: np.frombuffer(read(start, size), np.uint8)
        for start, size in allocations.items()
        if any(start <= word < start + size for word in words)
    }
    after = {start: content.copy() for start, content in before.items()}
    for start, content in after.items():
        machine.memory.place(start, Stored(f"the allocation at {start:#x}", content, writable=True))
    try:
        machine.launch(launch)
    except (CannotCheck, Aborted) as error:
        return entry | {"error": str(error)}
    for start, content in after.items():
        # Only what changed, since the host may be writing elsewhere in the same allocation.
        edges = np.flatnonzero(np.diff(content != before[start], prepend=False, append=False))
        for first, end in edges.reshape(-1, 2).tolist():
            os.pwrite(memory, content[first:end].tobytes(), aperture + start + first)
    return entry | {"faults": [each.message for each in machine.faults], "mfma": machine.instructions["mfma"]}


def main() -> None:
    memory = os.open(f"/proc/{os.getppid()}/mem", os.O_RDWR)
    for aperture, packet, base, uri, *spans in map(str.split, sys.stdin):
        allocations = dict([int(each, 0) for each in span.split("+")] for span in spans)
        entry = dispatch(memory, int(aperture, 0), int(packet, 0), int(base, 0), uri, allocations)
        with Path(os.environ["HIP_MODEL_FOLDER"], LOG).open("a") as log:
            print(json.dumps(entry), file=log)
        print("done", flush=True)


if __name__ == "__main__":
    main()
