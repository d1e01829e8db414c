"""Stands between Inductor and `triton.compile`: caches each build by content, and notes what was asked."""

import functools
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import triton
from torch._inductor.runtime.triton_compat import triton_key
from triton.compiler import CompiledKernel, make_backend
from triton.runtime.cache import get_cache_manager

from gemmcheck.core.candidate import CompileError
from gemmcheck.support import cache

_KEPT_SUFFIXES = (".json", ".amdgcn", ".hsaco", ".ptx", ".cubin")
_COMPILER_VARIABLES = ("TRITON_", "AMDGCN_", "LLVM_", "MLIR_", "DISABLE_", "PTXAS_", "USE_IR_LOC")
_triton_compile = triton.compile


@dataclass(frozen=True)
class TritonBuild:
    compiled: Any  # Triton's CompiledKernel
    options: dict[str, Any]  # as they reached the compiler
    seconds: float


@contextmanager
def intercepted(extra_options: Mapping[str, Any]) -> Iterator[list[TritonBuild]]:
    """Collects the builds that Inductor asks for. `extra_options` fill in those that it leaves out."""
    builds: list[TritonBuild] = []

    def compile_cached(source: Any, target: Any, options: Mapping[str, Any]) -> Any:
        builds.append(_build(source, target, {**extra_options, **options}))
        return builds[-1].compiled

    with patch.object(triton, "compile", compile_cached):
        yield builds


def _build(source: Any, target: Any, options: dict[str, Any]) -> TritonBuild:
    variables = {
        name: value
        for name, value in sorted(os.environ.items())
        if name.startswith(_COMPILER_VARIABLES) and name != "TRITON_CACHE_DIR"
    }
    key = cache.digest("triton", source.hash(), sorted(options.items()), _compiler(target), variables)
    triton_hash, files, seconds = cache.cached(key, lambda: _compile(source, target, options))
    # Inductor's launcher looks for the binary where Triton would have left it.
    folder = get_cache_manager(triton_hash)
    paths = {name: folder.put(content, name) for name, content in files.items()}
    return TritonBuild(CompiledKernel(source, paths, triton_hash), options, seconds)


def _compile(source: Any, target: Any, options: dict[str, Any]) -> tuple[str, dict[str, bytes], float]:
    start = time.perf_counter()
    try:
        compiled = _triton_compile(source, target=target, options=options)
    except OSError:
        raise  # the machine's fault, such as a full disk
    except Exception as error:
        cause = error.__cause__ or error
        last_line = (str(cause).strip().splitlines() or [""])[-1]
        raise CompileError(f"Triton failed: {type(cause).__name__}: {last_line}") from error
    seconds = time.perf_counter() - start
    paths = [Path(path) for path in compiled.metadata_group.values()]
    files = {path.name: path.read_bytes() for path in paths if path.suffix in _KEPT_SUFFIXES}
    for path in paths[0].parent.iterdir():
        path.unlink()
    return compiled.hash, files, seconds


@functools.cache
def _compiler(target: Any) -> str:
    """Triton's sources and binary, the architecture, and the device libraries that get linked in."""
    backend = make_backend(target)
    libraries = [Path(path).read_bytes() for _, path in backend.parse_options({}).extern_libs]
    return cache.digest(triton_key(), backend.hash(), target, libraries)
