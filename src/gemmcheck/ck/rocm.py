"""The ROCm home that Inductor's build command points at: the user's own, or a stand-in for emulation."""

import importlib.util
import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from gemmcheck.amdgpu.architectures import ARCHITECTURES
from gemmcheck.ck import compiler_download
from gemmcheck.ck.compiler_download import CLANG_MAJOR
from gemmcheck.ck.folders import content_digest, made_once, run_tool
from gemmcheck.support import cache
from gemmcheck.support.errors import CannotCheck

_TOOLS = ("ld.lld", "llvm-objcopy", "llvm-objdump", "llvm-readelf", "clang-offload-bundler")
_TARGETS = sorted(name for name, each in ARCHITECTURES.items() if each.has_ck)
_STAND_IN = Path(__file__).with_name("stand_in")
_COMPILER = "llvm/bin/clang"
RUNTIME = "lib/libamdhip64.so"

# What ROCm's device libraries would say about the target. CK uses nothing else of them.
_TARGET_CONSTANTS = """\
target triple = "amdgcn-amd-amdhsa"
@__oclc_ABI_version = weak_odr hidden addrspace(4) constant i32 600
@__oclc_ISA_version = weak_odr hidden addrspace(4) constant i32 {isa}
@__oclc_wavefrontsize64 = weak_odr hidden addrspace(4) constant i8 1
"""
_WRAPPER = """\
#!/bin/sh
home=$(dirname "$0")/../..
for word; do case $word in --offload-arch=*) target=${{word#*=}};; esac; done
[ "$target" ] || exec {clang} "$@"
exec {clang} --rocm-path="$home" {hip} --hip-device-lib-path="$home/lib" \\
    --hip-device-lib=ocml.bc --hip-device-lib=ockl.bc --hip-device-lib="oclc_${{target%%:*}}.bc" "$@"
"""


@dataclass(frozen=True)
class Rocm:
    home: Path
    clang: Path  # the real compiler, among LLVM's other tools
    version: str
    fingerprint: str  # of the compiler, HIP's headers and the device libraries
    stand_in: bool = False  # its runtime records launches instead of driving a GPU
    has_amds_compiler: bool = True


def for_gpu() -> Rocm:
    home = _installed_home()
    if home is None:
        raise CannotCheck("CK on a GPU needs ROCm's compiler; install ROCm, or set ROCM_HOME to its folder")
    if not (home / _COMPILER).is_file():
        raise CannotCheck(f"Inductor builds CK with {home / _COMPILER}, which is missing; set ROCM_HOME")
    # ROCm before 7.14 has CK headers of its own, which fill any gap in the package's.
    parts = ("include/hip", "include/ck", "amdgcn/bitcode", "llvm/amdgcn/bitcode")
    return _describe(home, (home / _COMPILER).resolve(), *(home / part for part in parts))


def for_emulation(*, may_download: bool = False) -> Rocm:
    """ROCm's compiler and headers where there are any, else clang and Triton's; never the real runtime."""
    installed = _installed_home()
    has_rocm = installed is not None and (installed / _COMPILER).is_file()
    if has_rocm:
        base = for_gpu()
    else:
        triton = _triton_backend()
        base = _describe(triton, _clang(may_download), triton / "include/hip", triton / "lib")
    fingerprint = cache.digest(base.fingerprint, content_digest(_STAND_IN), _WRAPPER, _TARGET_CONSTANTS)

    def fill(home: Path) -> None:
        (home / "lib").mkdir()
        (home / _COMPILER).parent.mkdir(parents=True)
        if has_rocm:
            (home / _COMPILER).symlink_to(base.clang)
            (home / "include").symlink_to(base.home / "include")
        else:
            _borrow_from_triton(home, base)
        _build_runtime(home, base.clang)

    links_to = (base.clang, base.home if has_rocm else None)
    home = made_once(f"rocm-{cache.digest(fingerprint, links_to, _TARGETS)[:16]}", fill)
    return Rocm(
        home.resolve(), base.clang, base.version, fingerprint, stand_in=True, has_amds_compiler=has_rocm
    )


def _installed_home() -> Path | None:
    """Where torch would look, in its order."""
    if named := os.environ.get("ROCM_HOME") or os.environ.get("ROCM_PATH"):
        return Path(named).resolve()
    for wheel in ("_rocm_sdk_devel", "_rocm_sdk_core"):  # TheRock's
        if (sdk := importlib.util.find_spec(wheel)) and sdk.origin:
            return Path(sdk.origin).parent.resolve()
    if hipcc := shutil.which("hipcc"):
        prefix = Path(hipcc).resolve().parents[1]
        return prefix.parent if prefix.name == "hip" else prefix
    return Path("/opt/rocm").resolve() if Path("/opt/rocm").exists() else None


def _describe(home: Path, clang: Path, *contents: Path) -> Rocm:
    version, stat = _version(clang), clang.stat()
    # A compiler that is rebuilt in place keeps its version.
    fingerprint = cache.digest(version, stat.st_size, int(stat.st_mtime), content_digest(*contents))
    return Rocm(home, clang, version, fingerprint)


def _version(clang: Path) -> str:
    return run_tool(clang, "--version", purpose=f"running {clang}").partition("\n")[0]


def _clang(may_download: bool) -> Path:
    if may_download and not _system_clang():
        compiler_download.download()
    if clang := _system_clang() or compiler_download.downloaded():
        return clang
    raise CannotCheck(
        f"CK needs ROCm, or clang {CLANG_MAJOR} with lld and LLVM's tools; `gemmcheck setup ck` "
        "downloads those (1.8 GB) unless GEMMCHECK_NO_DOWNLOAD is set"
    )


def _system_clang() -> Path | None:
    for name in (f"clang-{CLANG_MAJOR}", "clang"):
        if found := shutil.which(name):
            clang = Path(found).resolve()
            major = re.search(r"clang version (\d+)", _version(clang))
            is_whole = all(clang.with_name(tool).exists() for tool in _TOOLS)
            if major and int(major[1]) >= CLANG_MAJOR and is_whole:
                return clang
    return None


def _triton_backend() -> Path:
    spec = importlib.util.find_spec("triton")
    folder = Path(spec.origin).parent / "backends/amd" if spec and spec.origin else None
    if folder is None or not (folder / "include/hip/hip_version.h").is_file():
        raise CannotCheck("without ROCm, CK takes HIP's headers from Triton; run: pip install triton")
    return folder


def _borrow_from_triton(home: Path, base: Rocm) -> None:
    shutil.copytree(base.home / "include/hip", home / "include/hip")
    for stand_in in _STAND_IN.glob("*.h"):
        if not (home / "include/hip" / stand_in.name).exists():
            shutil.copy(stand_in, home / "include/hip")
    for library in ("ocml.bc", "ockl.bc"):
        shutil.copy(base.home / "lib" / library, home / "lib")
    for name in _TARGETS:
        isa = int(name[3]) * 1000 + int(name[4]) * 100 + int(name[5], 16)
        run_tool(
            *(base.clang, "-x", "ir", "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-c", "-emit-llvm", "-"),
            *("-o", home / f"lib/oclc_{name}.bc"),
            stdin=_TARGET_CONSTANTS.format(isa=isa),
            purpose=f"building the device constants for {name}",
        )
    header = (home / "include/hip/hip_version.h").read_text()
    version = re.findall(r"#define HIP_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", header)
    hip = "--hip-version=" + ".".join(version)
    if int(version[0]) < 7:  # these headers use a macro that clang no longer defines
        hip += " -D__AMDGCN_WAVEFRONT_SIZE=64"
    (home / _COMPILER).write_text(_WRAPPER.format(clang=shlex.quote(str(base.clang)), hip=hip))
    (home / _COMPILER).chmod(0o755)


def _build_runtime(home: Path, clang: Path) -> None:
    """The runtime also brings in libstdc++, which Inductor's command does not link.

    It has a name and a symbol version of its own, so that instances bind to it even in a process where a
    ROCm build of torch has loaded the real one.
    """
    (home / "lib/runtime.map").write_text("GEMMCHECK { global: *hip*; gemmcheck_*; local: *; };\n")
    run_tool(
        *(clang, "--driver-mode=g++", "-shared", "-fPIC", "-D__HIP_PLATFORM_AMD__", "-I", home / "include"),
        *("-Wl,-soname,libgemmcheck_hip.so", "-Xlinker", f"--version-script={home}/lib/runtime.map"),
        *(_STAND_IN / "runtime.cpp", "-o", home / RUNTIME),
        purpose="building the stand-in HIP runtime",
    )
