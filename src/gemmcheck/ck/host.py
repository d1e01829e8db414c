"""Call an instance's host code, which decides whether it supports a problem and what to launch."""

import ctypes
import functools
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gemmcheck.amdgpu.architectures import ARCHITECTURES
from gemmcheck.ck import build
from gemmcheck.ck.build import BuildSpec
from gemmcheck.ck.disassembly import DeviceKernel
from gemmcheck.ck.folders import root
from gemmcheck.ck.rocm import RUNTIME
from gemmcheck.emulator.launch import Launch

REFUSED = -23
_Dim3 = ctypes.POINTER(ctypes.c_uint32 * 3)
_ON_LAUNCH = ctypes.CFUNCTYPE(
    None, ctypes.c_char_p, _Dim3, _Dim3, ctypes.c_size_t, ctypes.POINTER(ctypes.c_void_p)
)
_ON_MEMSET = ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_int, ctypes.c_size_t)


@dataclass(frozen=True)
class Memset:
    address: int
    value: int
    size: int


class Library:
    """A built instance, loaded into this process."""

    def __init__(self, spec: BuildSpec) -> None:
        self.spec = spec
        # Inductor's command records no search path: it counts on torch having loaded the runtime.
        self._runtime = _stand_in_runtime(spec.toolchain.rocm.home) if spec.toolchain.rocm.stand_in else None
        self.built = build.built(spec)
        with tempfile.TemporaryDirectory(dir=root()) as scratch:  # /tmp may forbid executing
            path = Path(scratch, f"{spec.key}.so")
            path.write_bytes(self.built.library)
            self._entry = ctypes.CDLL(str(path))[build.ENTRY]

    @functools.cached_property
    def kernels(self) -> dict[str, DeviceKernel]:
        return build.device_kernels(self.spec)

    def workspace_bytes(self, pointers: int, sizes: Sequence[int]) -> int | None:
        """None if the instance refuses these sizes. Launches nothing."""
        size = ctypes.c_size_t()
        with _quiet():  # a refusal prints the whole instance
            status = self._call([0] * pointers, sizes, ctypes.byref(size), 0, 0)
        return None if status == REFUSED else size.value

    def run(self, pointers: Sequence[int], sizes: Sequence[int], workspace: int = 0, stream: int = 0) -> None:
        """`pointers` are the operands' addresses in the op's order, then the output's."""
        if status := self._call(pointers, sizes, None, workspace, stream):
            raise RuntimeError(f"the CK instance returned {status}")

    def record(
        self, pointers: Sequence[int], sizes: Sequence[int], workspace: int = 0
    ) -> list[Launch | Memset]:
        """What `run` asks of the stand-in runtime, in order. See `read_by_host` for the pointers."""
        steps: list[Launch | Memset] = []
        kernels, failures = self.kernels, []

        def on_launch(name: bytes, grid: Any, block: Any, lds_bytes: int, values: Any) -> None:
            try:
                kernel = kernels[name.decode()]
                arguments = _pack(kernel, values)
                place = kernel.assembly, name.decode(), (*grid[0],), (*block[0],)
                steps.append(Launch(*place, arguments, lds_bytes, is_module_launch=False))
            except Exception as error:  # ctypes would swallow it
                failures.append(error)

        callbacks = {
            "gemmcheck_on_launch": _ON_LAUNCH(on_launch),
            "gemmcheck_on_memset": _ON_MEMSET(lambda *request: steps.append(Memset(*request))),
        }
        assert self._runtime is not None
        for name, callback in callbacks.items():
            ctypes.c_void_p.in_dll(self._runtime, name).value = ctypes.cast(callback, ctypes.c_void_p).value
        self.run(pointers, sizes, workspace)
        if failures:
            raise failures[0]
        return steps

    def _call(
        self, pointers: Sequence[int], sizes: Sequence[int], size_out: Any, workspace: int, stream: int
    ) -> int:
        if self._runtime is not None:
            device = ARCHITECTURES[self.spec.architecture]
            (ctypes.c_char * 32).in_dll(self._runtime, "gemmcheck_architecture").value = device.name.encode()
            ctypes.c_int.in_dll(self._runtime, "gemmcheck_compute_units").value = device.compute_units
        # Like Inductor, this cuts each size to 32 bits.
        words = (*map(ctypes.c_void_p, pointers), *map(ctypes.c_int, sizes))
        return self._entry(*words, size_out, ctypes.c_void_p(workspace), ctypes.c_void_p(stream))


def read_by_host(spec: BuildSpec) -> list[int]:
    """The places of the pointers that the host code follows, unless they are null: those to single scales."""
    parameters = re.findall(r"(\w+),", spec.source.partition(f" {build.ENTRY}(")[2].partition(")")[0])
    followed = re.findall(r"\*(inv_scale_\w+)", spec.source)
    return [place for place, name in enumerate(parameters) if name in followed]


@functools.cache
def load(spec: BuildSpec) -> Library:
    """Builds it if need be."""
    return Library(spec)


@functools.cache
def _stand_in_runtime(home: Path) -> ctypes.CDLL:
    return ctypes.CDLL(str(home / RUNTIME))


def _pack(kernel: DeviceKernel, values: Any) -> bytes:
    packed = bytearray(max((offset + size for offset, size in kernel.argument_spans), default=0))
    for index, (offset, size) in enumerate(kernel.argument_spans):
        packed[offset : offset + size] = ctypes.string_at(values[index], size)
    return bytes(packed)


@contextmanager
def _quiet() -> Iterator[None]:
    """Discard what C++ writes to the standard output and error."""
    sys.stdout.flush()
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    try:
        with open(os.devnull, "wb") as nowhere:
            for stream in saved:
                os.dup2(nowhere.fileno(), stream)
        yield
    finally:
        for stream, original in saved.items():
            os.dup2(original, stream)
            os.close(original)
