"""One kernel launch, as the host describes it to the GPU."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from gemmcheck.amdgpu.architectures import MAX_GRID_THREADS, MAX_GRID_YZ, MAX_WORKGROUP_SIZE, Architecture
from gemmcheck.amdgpu.assembly import KernelText
from gemmcheck.emulator.faults import Aborted, Unsupported


@dataclass(frozen=True)
class Launch:
    assembly: str
    name: str
    grid: tuple[int, int, int]  # in workgroups
    block: tuple[int, int, int]  # in threads
    arguments: bytes  # the explicit ones
    lds_bytes: int = 0  # beyond what the kernel declares
    # Whether it goes through hipModuleLaunchKernel, as Triton's do. CK's use <<<>>>, which checks less.
    is_module_launch: bool = True
    source: str = ""  # what the assembly's line numbers refer to

    @property
    def workgroups(self) -> int:
        return math.prod(self.grid)

    def waves(self, architecture: Architecture) -> int:
        """Of each workgroup."""
        return math.ceil(math.prod(self.block) / architecture.wave.size)

    def check_limits(self, kernel: KernelText) -> None:
        """Refuses what HIP refuses."""
        threads = [groups * size for groups, size in zip(self.grid, self.block, strict=True)]
        most = min(kernel.metadata.get(".max_flat_workgroup_size", MAX_WORKGROUP_SIZE), MAX_WORKGROUP_SIZE)
        if not min(threads):
            raise Aborted(f"the grid {self.grid} of workgroups {self.block} is empty")
        if math.prod(self.block) > most:
            raise Aborted(f"a workgroup of {self.block} threads is past the limit of {most}")
        if max(threads) > MAX_GRID_THREADS:
            raise Aborted(f"the grid {self.grid} has {max(threads)} threads in one dimension, past 2^32 - 1")
        if self.is_module_launch and max(self.grid[1:]) > MAX_GRID_YZ:
            raise Aborted(f"the grid {self.grid} is past the limit of {MAX_GRID_YZ} workgroups in y and z")

    def argument_segment(self, kernel: KernelText) -> bytes:
        """The explicit arguments, then the hidden ones that the runtime would fill in."""
        hidden = {"grid_dims": 3, "dynamic_lds_size": self.lds_bytes}
        for axis, groups, size in zip("xyz", self.grid, self.block, strict=True):
            hidden |= {f"block_count_{axis}": groups, f"group_size_{axis}": size}
            hidden |= {f"remainder_{axis}": 0, f"global_offset_{axis}": 0}
        # Scalar loads are widened up to the segment's alignment.
        segment = bytearray(-(-kernel.metadata[".kernarg_segment_size"] // 16) * 16)
        explicit_end = 0
        for argument in kernel.metadata.get(".args", []):
            start, size, kind = argument[".offset"], argument[".size"], argument[".value_kind"]
            if not kind.startswith("hidden_"):
                explicit_end = start + size
            elif kind.removeprefix("hidden_") in hidden:
                segment[start : start + size] = hidden[kind.removeprefix("hidden_")].to_bytes(size, "little")
            elif kind not in _RUNTIME_SERVICES:
                raise Unsupported(f"the kernel takes the argument {kind}")
        if len(self.arguments) != explicit_end:
            raise Unsupported(
                f"the kernel takes {explicit_end} bytes of arguments, not {len(self.arguments)}"
            )
        segment[:explicit_end] = self.arguments
        return bytes(segment)


# Left null: a kernel that uses one makes a stray access.
_RUNTIME_SERVICES = {
    f"hidden_{name}"
    for name in ("hostcall_buffer", "multigrid_sync_arg", "heap_v1", "default_queue", "completion_action")
} | {"hidden_queue_ptr", "hidden_none"}


def pack_arguments(codes: Sequence[str], values: Sequence[int | float]) -> bytes:
    """Values laid out as a C struct; `codes` are those of the `struct` module."""
    try:
        return struct.pack("@" + "".join(codes), *values)
    except struct.error as error:
        raise Aborted(f"the launcher refuses the arguments {list(values)}: {error}") from None
