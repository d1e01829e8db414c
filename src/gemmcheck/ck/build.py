"""Run Inductor's build command for an instance: once per content, within the memory and a time limit."""

import functools
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from gemmcheck.ck.disassembly import DeviceKernel, code_object, disassemble
from gemmcheck.ck.folders import first_error, root
from gemmcheck.ck.toolchain import Toolchain
from gemmcheck.core.candidate import CompileError
from gemmcheck.support import cache, kept
from gemmcheck.support.errors import OUT_OF_MEMORY, BadInput, CannotCheck

SOURCE_FILE, LIBRARY_FILE = "instance.cpp", "instance.so"
ENTRY = "ck_instance"
BUILD_MEMORY = 3 << 29
DEFAULT_SECONDS = 1200
_FORMAT = 1
# Skips the device code, and with it the fat binary, which the stand-in runtime never reads.
_HOST_ONLY = ("--offload-host-only", "-fuse-cuid=none", "-Wl,--defsym=__hip_fatbin=0")
# With this, LLVM's own clang inlines CK-Tile's many small loops before it has unrolled them. Rotating them
# in one function takes over ten times as long as the whole build does without it.
_EARLY_INLINING = " -mllvm -amdgpu-early-inline-all=true"


@dataclass(frozen=True)
class Built:
    library: bytes
    seconds: float


@dataclass(frozen=True)
class BuildSpec:
    """All that goes into a build."""

    source: str
    command: tuple[str, ...]  # turns SOURCE_FILE into LIBRARY_FILE; "{ck}" and "{rocm}" stand for folders
    architecture: str
    toolchain: Toolchain

    @classmethod
    def of(cls, source: str, command: str, architecture: str, toolchain: Toolchain) -> "BuildSpec":
        """Drop what differs between uses of one instance and cannot reach the code.

        That is the heading comment with torch's commit, the exported function's name, and where the
        toolchain lies. So autotuning, a compiled graph and another build of torch share one build.
        """
        source = re.sub(r"\A\s*/\*\*.*?\*/", "", source, flags=re.DOTALL)
        source = re.sub(r"(PT_EXPORT int) \w+\(", rf"\1 {ENTRY}(", source)
        for name, folder in _folders(toolchain).items():
            command = command.replace(f"{folder}/", f"{name}/")
        if "ck_tile/" in source and not toolchain.rocm.has_amds_compiler:
            command = command.replace(_EARLY_INLINING, "")
        return cls(source.strip(), tuple(command.split(" ")), architecture, toolchain)

    @functools.cached_property
    def key(self) -> str:
        return cache.digest("ck", _FORMAT, self.source, self.command, self.toolchain.fingerprint)

    def host_only(self) -> "BuildSpec":
        """Several times faster to build. It can say whether it supports a problem, but has no kernels."""
        return BuildSpec(self.source, (*self.command, *_HOST_ONLY), self.architecture, self.toolchain)


def is_built(spec: BuildSpec) -> bool:
    return (cache.folder() / "builds" / spec.key).exists()


def built(spec: BuildSpec) -> Built:
    """Raises `CompileError`, or `CannotCheck` if time or memory ran out."""
    return cache.cached(spec.key, lambda: _compile(spec))


def keep(spec: BuildSpec) -> None:
    """A build that succeeds prints nothing, so one from the cache will do."""
    kept.add(SOURCE_FILE, f"{spec.source}\n")
    kept.add_to_log(f"# {' '.join(spec.command)}\n")


def device_kernels(spec: BuildSpec) -> dict[str, DeviceKernel]:
    def read() -> dict[str, DeviceKernel]:
        tools = spec.toolchain.rocm.clang.parent
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, LIBRARY_FILE)
            path.write_bytes(built(spec).library)
            return disassemble(code_object(path, spec.architecture, tools), spec.architecture, tools)

    return cache.cached(cache.digest("ck assembly", spec.key), read)


def _folders(toolchain: Toolchain) -> dict[str, Path]:
    return {"{ck}": toolchain.package.resolve(), "{rocm}": toolchain.rocm.home}


def _compile(spec: BuildSpec) -> Built:
    command, seconds = list(spec.command), time_limit()
    for name, folder in _folders(spec.toolchain).items():
        command = [word.replace(name, str(folder)) for word in command]
    with _build_slot(), tempfile.TemporaryDirectory() as scratch:
        Path(scratch, SOURCE_FILE).write_text(spec.source)
        start = time.monotonic()
        with psutil.Popen(
            command,
            cwd=scratch,
            env={**os.environ, "TMPDIR": scratch},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as compiler:
            try:
                output = compiler.communicate(timeout=seconds)[0].decode(errors="replace")
            except subprocess.TimeoutExpired:
                raise CannotCheck(
                    f"the build took over {seconds} s; raise GEMMCHECK_CK_BUILD_SECONDS"
                ) from None
            finally:
                _stop(compiler)
        if compiler.returncode == 0:
            return Built(Path(scratch, LIBRARY_FILE).read_bytes(), time.monotonic() - start)
    if compiler.returncode < 0 or "command: Killed" in output or OUT_OF_MEMORY.search(output):
        raise CannotCheck("the compiler was killed, perhaps for lack of memory")
    kept.add_to_log(output)
    raise CompileError(first_error(output))


def _stop(compiler: psutil.Popen) -> None:
    with suppress(psutil.NoSuchProcess):
        for process in (*compiler.children(recursive=True), compiler):
            with suppress(psutil.NoSuchProcess):
                process.kill()


def time_limit() -> int:
    text = os.environ.get("GEMMCHECK_CK_BUILD_SECONDS") or str(DEFAULT_SECONDS)
    if not text.isdecimal():
        raise BadInput(f"GEMMCHECK_CK_BUILD_SECONDS={text!r} is not a whole number of seconds")
    return int(text)


@contextmanager
def _build_slot() -> Iterator[None]:
    """Wait for a core and for memory. All processes that share the cache share the slots."""
    root().mkdir(parents=True, exist_ok=True)
    while True:
        slots = min(len(os.sched_getaffinity(0)), psutil.virtual_memory().available // BUILD_MEMORY)
        for slot in range(max(slots, 1)):
            try:
                held = FileLock(root() / f"slot-{slot}.lock").acquire(blocking=False)
            except Timeout:
                continue
            with held:
                yield
            return
        time.sleep(0.5)
