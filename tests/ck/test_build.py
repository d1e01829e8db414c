"""Building and calling an instance, on a kernel small enough to compile in a second."""

import ctypes
import dataclasses
import pickle
import re
import struct
import subprocess
import sys
import threading
from types import SimpleNamespace

import psutil
import pytest
import torch

from gemmcheck.ck import build, host, rocm, sources, toolchain
from gemmcheck.ck.kernel import CkKernel
from gemmcheck.core.candidate import CompileError, Rejected
from gemmcheck.support.errors import BadInput, CannotCheck

pytestmark = pytest.mark.usefixtures("empty_cache")

SOURCE = """\
/**
* torch.version.git_version=1111
*/
#include <hip/hip_runtime.h>
#include "ck/ck.hpp"
#define PT_EXPORT __attribute__((visibility("default")))
__global__ void copy(const float* from, int count, float* to) { to[threadIdx.x] = from[count]; }
extern "C" PT_EXPORT int rocm_first_name(
    float* from, float* to, int count, size_t* size, char*, hipStream_t stream) {
    if (count % 2) return -23;
    if (size) return *size = 0;
    (void)hipMemsetAsync(to, 0, 4 * count, stream);
    copy<<<dim3(3, 1, 2), count, 0, stream>>>(from, count, to);
    return 0;
}
"""
REAL_RUNTIME = """\
extern "C" {
void* launched_on;
void* __hipRegisterFatBinary(void* binary) { return binary; }
void __hipUnregisterFatBinary() {}
void __hipRegisterFunction() {}
int __hipPushCallConfiguration(long, int, long, int, long, void* stream) { launched_on = stream; return 0; }
int __hipPopCallConfiguration() { return 0; }
int hipMemsetAsync(char* to, int value, long size) { while (size--) to[size] = value; return 0; }
int hipLaunchKernel() { return 0; }
}
"""


def spec_for(ck, source=SOURCE):
    home = ck.rocm.home
    clang = (home / "llvm/bin/clang").resolve()
    command = (
        f"{clang} -O2 -x hip --offload-arch=gfx942 -fPIC -I{ck.package}/include -I{home}/include "
        f"-L{home}/lib -lamdhip64 -shared -o {build.LIBRARY_FILE} {build.SOURCE_FILE}"
    )
    return build.BuildSpec.of(source, command, "gfx942", ck)


@pytest.fixture
def small(tree, compiler):
    return toolchain.assemble(sources.in_folder(tree), compiler)


@pytest.fixture
def own_rocm(compiler, tmp_path, monkeypatch):
    """A mock of an installed ROCm. Its runtime versions its symbols, as the real one does."""
    home = tmp_path / "rocm"
    subprocess.run(["cp", "-rL", compiler.home, home], check=True)
    for tool in ("llvm-objcopy", "llvm-objdump", "llvm-readelf", "clang-offload-bundler"):
        (home / "llvm/bin" / tool).symlink_to(compiler.clang.with_name(tool))
    (tmp_path / "map").write_text("hip_4.2 { global: *; };")
    flags = ["-x", "c++", "-shared", "-fPIC", f"-Wl,--version-script={tmp_path}/map,-soname,libamdhip64.so.0"]
    subprocess.run(
        [compiler.clang, *flags, "-", "-o", home / rocm.RUNTIME], input=REAL_RUNTIME.encode(), check=True
    )
    monkeypatch.setenv("ROCM_HOME", str(home))
    return home


def test_the_host_code_says_what_to_launch(small):
    memset, launch = host.load(spec_for(small)).record([0x1000, 0x2000], [64])
    assert memset == host.Memset(0x2000, 0, 256)
    assert (launch.grid, launch.block) == ((3, 1, 2), (64, 1, 1))
    assert launch.arguments == struct.pack("QiQ", 0x1000, 64, 0x2000)
    assert "global_store_dword" in launch.assembly


def test_the_host_code_alone_can_refuse(small):
    spec = spec_for(small)
    probe = host.load(spec.host_only())
    assert (probe.workspace_bytes(2, [63]), probe.workspace_bytes(2, [64])) == (None, 0)
    assert not build.is_built(spec)


def test_a_refusal_is_a_rejection(small):
    with pytest.raises(Rejected):
        CkKernel(spec_for(small), ["a"], [63])


def test_another_entry_name_and_torch_commit_share_the_build(small):
    other = SOURCE.replace("rocm_first_name", "rocm_fused_mm_0").replace("1111", "2222")
    assert spec_for(small, other).key == spec_for(small).key
    assert spec_for(small, SOURCE.replace("% 2", "% 4")).key != spec_for(small).key


def test_an_edited_header_is_built_again(small, tree):
    build.built(spec_for(small))
    (tree / "include/ck/ck.hpp").write_text("#error the edit was seen\n")
    with pytest.raises(CompileError, match="the edit was seen"):
        build.built(spec_for(toolchain.assemble(small.source, small.rocm)))


def test_a_compiler_rebuilt_in_place_changes_the_fingerprint(own_rocm):
    before = rocm.for_gpu().fingerprint, rocm.for_emulation().fingerprint
    with (own_rocm / "llvm/bin/clang").open("a") as clang:
        clang.write("# patched\n")
    assert {rocm.for_gpu().fingerprint, rocm.for_emulation().fingerprint}.isdisjoint(before)


def test_a_build_past_its_time_limit_is_stopped_and_is_no_verdict(small, monkeypatch):
    monkeypatch.setenv("GEMMCHECK_CK_BUILD_SECONDS", "1")
    slow = dataclasses.replace(spec_for(small), command=("sh", "-c", "sleep 600 & wait"))
    with pytest.raises(CannotCheck, match="took over 1 s"):
        build.built(slow)
    assert not [child for child in psutil.Process().children(recursive=True) if child.name() == "sleep"]
    monkeypatch.setenv("GEMMCHECK_CK_BUILD_SECONDS", "soon")
    with pytest.raises(BadInput, match="'soon'"):
        build.built(slow)


def test_a_killed_compiler_is_not_blamed_on_the_instance(small):
    with pytest.raises(CannotCheck, match="killed"):
        build.built(dataclasses.replace(spec_for(small), command=("sh", "-c", "kill -9 $$")))


def test_builds_take_turns_when_memory_is_short(small, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=build.BUILD_MEMORY))
    script = (
        f"echo start >> {tmp_path}/log; sleep 0.3; echo end >> {tmp_path}/log; touch {build.LIBRARY_FILE}"
    )
    specs = [dataclasses.replace(spec_for(small), command=("sh", "-c", script, name)) for name in "ab"]
    threads = [threading.Thread(target=build.built, args=[spec]) for spec in specs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (tmp_path / "log").read_text().split() == ["start", "end", "start", "end"]


def test_on_a_gpu_the_instance_gets_the_tensors_the_stream_and_the_real_runtime(own_rocm, tree, monkeypatch):
    runtime = ctypes.CDLL(str(own_rocm / rocm.RUNTIME))  # as a ROCm build of torch would have
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: SimpleNamespace(cuda_stream=2**40 + 8))
    kernel = CkKernel(spec_for(toolchain.assemble(sources.in_folder(tree), rocm.for_gpu())), ["a"], [4])
    tensors = {"a": torch.ones(6), "out": torch.ones(6)}
    kernel.launch(tensors)
    assert tensors["out"].tolist() == [0, 0, 0, 0, 1, 1]
    assert ctypes.c_void_p.in_dll(runtime, "launched_on").value == 2**40 + 8


def test_emulation_with_an_installed_rocm_never_reaches_its_runtime(own_rocm, tree):
    spec = spec_for(toolchain.assemble(sources.in_folder(tree), rocm.for_emulation()))
    script = (
        "import ctypes, pickle, sys; from gemmcheck.ck import host;"
        f"ctypes.CDLL({str(own_rocm / rocm.RUNTIME)!r}, ctypes.RTLD_GLOBAL);"
        "print(len(host.load(pickle.load(sys.stdin.buffer)).record([8, 8], [64])))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(spec)) == b"2\n"


def test_a_gpu_without_rocm_s_compiler_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("ROCM_HOME", str(tmp_path))
    with pytest.raises(CannotCheck, match=re.escape(f"{tmp_path}/llvm/bin/clang, which is missing")):
        rocm.for_gpu()
