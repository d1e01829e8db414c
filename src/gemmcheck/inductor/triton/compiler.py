"""Stands between Inductor and `triton.compile`: caches each build by content, and notes what was asked."""

import functools
import re
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import triton
from torch._inductor.runtime import compile_tasks
from torch._inductor.runtime.triton_compat import triton_key
from triton.compiler import CompiledKernel, make_backend
from triton.runtime.cache import get_cache_manager

from gemmcheck.core.candidate import CompileError
from gemmcheck.inductor.settings import in_force
from gemmcheck.support import cache, kept, variables
from gemmcheck.support.errors import diagnostic, raise_unless_upstream
from gemmcheck.support.workers import serve

_CACHED_SUFFIXES = (".json", ".amdgcn", ".hsaco", ".ptx", ".cubin")
_STAGES = ("ttir", "ttgir", "llir", "amdgcn", "ptx")
_triton_compile = triton.compile


@dataclass(frozen=True)
class TritonBuild:
    compiled: Any  # Triton's CompiledKernel
    options: dict[str, Any]  # as they reached the compiler
    seconds: float


def use_torchs_assembler() -> None:
    """Inductor switches Triton to the ptxas that torch ships, if any, when it first compiles a function.

    Done at the start, every kernel gets that ptxas, whatever the process has compiled before.
    """
    compile_tasks._set_triton_ptxas_path()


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
    settings = sorted(options.items()), _compiler(target), variables.of_triton(), *sorted(in_force().items())
    build = functools.partial(_compile, source, target, options)
    is_fresh = kept.is_on() or variables.needs_a_fresh_build()
    key = cache.digest("triton", source.hash(), *settings)
    triton_hash, files, seconds = build() if is_fresh else cache.cached(key, build)
    # Inductor's launcher looks for the binary where Triton would have left it.
    folder = get_cache_manager(triton_hash)
    paths = {name: folder.put(content, name) for name, content in files.items()}
    return TritonBuild(CompiledKernel(source, paths, triton_hash), options, seconds)


def _compile(source: Any, target: Any, options: dict[str, Any]) -> tuple[str, dict[str, bytes], float]:
    start, printed = time.perf_counter(), serve.listen()
    # Triton's cache has no entry to find: each loses its index below, and `_build` puts back only the files.
    kept.add_to_log(f"# triton.compile({source.name}, {target}, {options})\n")
    try:
        with _keeping_stages(source.name, target) if kept.is_on() else nullcontext():
            compiled = _triton_compile(source, target=target, options=options)
    except Exception as error:
        raise_unless_upstream(error)
        kept.add_to_log(printed() + "".join(traceback.format_exception_only(error)))
        raise CompileError(_describe_failure(error, printed())) from error
    seconds = time.perf_counter() - start
    kept.add_to_log(printed() if kept.is_on() else "")
    paths = [Path(path) for path in compiled.metadata_group.values()]
    files = {path.name: path.read_bytes() for path in paths if path.suffix in _CACHED_SUFFIXES}
    for path in paths[0].parent.iterdir():
        path.unlink()
    return compiled.hash, files, seconds


def _describe_failure(error: Exception, printed: str) -> str:
    """A pass that fails raises a bare error, and prints what went wrong."""
    cause = error.__cause__ or error
    last_line = (str(cause).strip().splitlines() or [""])[-1]
    statement = re.search(r"^\s*(.*)\n *\^$", str(error), re.MULTILINE)  # Triton's front end points at it
    parts = [f"Triton failed: {type(cause).__name__}: {last_line}", diagnostic(kept.stable(printed))]
    return "; ".join(filter(None, [*parts, statement and f"at `{statement[1]}`"]))


@contextmanager
def _keeping_stages(name: str, target: Any) -> Iterator[None]:
    """Keeps each stage as it is made, so that a later one's failure leaves it."""
    backend = type(make_backend(target))
    add_stages = backend.add_stages

    def keeping(suffix: str, stage: Callable[..., Any], *arguments: Any) -> Any:
        module = stage(*arguments)
        kept.add(f"{name}.{suffix}", str(module))
        return module

    def add_keeping(self: Any, stages: dict[str, Any], *arguments: Any) -> None:
        add_stages(self, stages, *arguments)
        stages |= {key: functools.partial(keeping, key, stages[key]) for key in _STAGES if key in stages}

    with patch.object(backend, "add_stages", add_keeping):
        yield


@functools.cache
def _compiler(target: Any) -> str:
    """Triton's sources and binary, the architecture, and the device libraries that get linked in."""
    backend = make_backend(target)
    libraries = [Path(path).read_bytes() for _, path in backend.parse_options({}).extern_libs]
    return cache.digest(triton_key(), backend.hash(), target, libraries)
