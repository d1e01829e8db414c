"""Lays out what a process needs to see one simulated MI GPU through the real runtime."""

import shlex
import shutil
import sys
from pathlib import Path

from gemmcheck.amdgpu.architectures import Architecture
from gemmcheck.ck import rocm
from gemmcheck.ck.folders import run_tool
from hip_model.packages import LIBRARIES

_HERE = Path(__file__).parent
_DEVICE_IDS = {"gfx942": 0x74A1, "gfx950": 0x75A3}  # on gfx90a, the hook aborts on an ioctl that it lacks
_FIRST_SIMD = 0x80001000


def interpreter(root: Path, folder: Path) -> Path:
    """A script that starts this Python through the loader of ROCm's own glibc."""
    libraries = root / LIBRARIES
    # hipGetProcAddress opens libamdhip64.so by that bare name, which only our ROCm home has.
    search = f"{libraries}:{root}/usr/lib/llvm-22/lib:{folder}/rocm/lib:/{LIBRARIES}"
    command = shlex.join(
        map(str, [libraries / "ld-linux-x86-64.so.2", "--library-path", search, sys.executable])
    )
    (folder / "python").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (folder / "python").chmod(0o755)
    return folder / "python"


def environment(root: Path, folder: Path, architecture: Architecture) -> dict[str, str]:
    [runtime] = (root / LIBRARIES).glob("libamdhip64.so.?")
    compiler = rocm.for_emulation(may_download=True)
    _write_topology(folder / "topology", architecture)
    _write_rocm_home(folder / "rocm", compiler, runtime)
    build = (
        compiler.clang,
        "-shared",
        "-fPIC",
        "-O1",
        "-D__HIP_PLATFORM_AMD__",
        "-I",
        compiler.home / "include",
    )
    for name in ("queues", "properties"):
        run_tool(*build, _HERE / f"{name}.c", "-o", folder / f"{name}.so", purpose=f"building {name}.c")
    return {
        "HSA_MODEL_TOPOLOGY": str(folder / "topology"),
        "HSA_MODEL_LIB": str(folder / "queues.so"),
        "HSA_MODEL_MEMFILE": str(folder / "memory"),
        "GPU_PINNED_MIN_XFER_SIZE": "4096",  # MiB. The hook cannot pin the host's own memory
        "TRITON_LIBHIP_PATH": str(folder / "rocm" / rocm.RUNTIME),
        "ROCM_HOME": str(folder / "rocm"),
        "ROCBLAS_TENSILE_LIBPATH": str(next(root.rglob("TensileLibrary*gfx942*")).parent),
        "HIP_MODEL_FOLDER": str(folder),
        "HIP_MODEL_PYTHON": sys.executable,
        "HIP_MODEL_ARCHITECTURE": architecture.name,
        "HIP_MODEL_TOOLS": str(compiler.clang.parent),
    }


def _write_rocm_home(home: Path, compiler: rocm.Rocm, runtime: Path) -> None:
    """The compiler that emulation uses, with the real runtime to link against."""
    shutil.copytree(compiler.home, home, symlinks=True)
    (home / rocm.RUNTIME).unlink()
    (home / rocm.RUNTIME).symlink_to(runtime)


def _write_topology(folder: Path, architecture: Architecture) -> None:
    """As the kernel's driver describes a machine with one CPU and one GPU."""
    major, minor, stepping = (int(digit, 16) for digit in architecture.name.removeprefix("gfx"))
    node = {"mem_banks_count": 1, "io_links_count": 1, "p2p_links_count": 0}
    gpu = {
        "cpu_cores_count": 0,
        "caches_count": 2,
        "simd_count": 4 * architecture.compute_units,
        "simd_id_base": _FIRST_SIMD,
        "simd_per_cu": 4,
        "max_waves_per_simd": 8,
        "wave_front_size": architecture.wave.size,
        "lds_size_in_kb": architecture.lds_bytes >> 10,
        "array_count": 32,
        "simd_arrays_per_engine": 1,
        "cu_per_simd_array": 10,
        "max_slots_scratch_cu": 32,
        "gfx_target_version": 10000 * major + 100 * minor + stepping,
        "vendor_id": 0x1002,
        "device_id": _DEVICE_IDS[architecture.name],
        "location_id": 256,
        "drm_render_minor": 128,
        "num_sdma_engines": 2,
        "num_sdma_queues_per_engine": 8,
        "num_cp_queues": 24,
        "num_xcc": 1,
        "max_engine_clk_fcompute": 2100,
        "fw_version": 177,
        "sdma_fw_version": 24,
        "capability": 2 << 12 | 1 << 26,  # the doorbells' type, and support for ECC
        "unique_id": 1,
    }
    files = {
        "generation_id": 1,
        "system_properties": {"platform_oem": 0, "platform_id": 0, "platform_rev": 0},
        "nodes/0/gpu_id": 0,
        "nodes/0/properties": {"cpu_cores_count": 2, "simd_count": 0, "caches_count": 0, **node},
        "nodes/1/gpu_id": 2,
        "nodes/1/properties": gpu | node,
    }
    for number in (0, 1):
        memory = {
            "heap_type": number,
            "size_in_bytes": 16 << 30,
            "flags": 0,
            "width": 8192,
            "mem_clk_max": 1300,
        }
        link = {"type": 2, "node_from": number, "node_to": 1 - number, "weight": 20, "flags": 1}
        files[f"nodes/{number}/mem_banks/0/properties"] = memory
        files[f"nodes/{number}/io_links/0/properties"] = link
    for number, kibibytes in enumerate((32, 4096)):
        cache = {
            "processor_id_low": _FIRST_SIMD,
            "level": number + 1,
            "size": kibibytes,
            "cache_line_size": 128,
        }
        files[f"nodes/1/caches/{number}/properties"] = cache | {"type": 9, "sibling_map": 1}
    for name, content in files.items():
        lines = (
            [f"{key} {value}" for key, value in content.items()] if isinstance(content, dict) else [content]
        )
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
