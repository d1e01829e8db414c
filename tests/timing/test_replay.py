"""Stored kernels on the AMD side, against C stand-ins with HIP's and CK's signatures."""

import ctypes
import shutil
import subprocess
from types import SimpleNamespace

import pytest
import stored_launches
import torch
from hip_launches import MODULE_LAUNCHES, PROBLEM, TILE, emulator_accepts

from gemmcheck.backends.triton import Triton
from gemmcheck.checker import Request
from gemmcheck.core.binary import Binary, Dispatch
from gemmcheck.core.target import Target
from gemmcheck.problem import Problem
from gemmcheck.support.errors import CannotCheck
from gemmcheck.timing import driver
from gemmcheck.timing.replay import StoredKernel

HIP = """
#include <stdint.h>
#include <string.h>
uint64_t seen[12];
int last_error;  // as in the real runtime, it stays until somebody asks for it
int hipGetLastError(void) { int error = last_error; last_error = 0; return error; }
int hipDriverGetVersion(int *version) { *version = 70051831; return 0; }
int hipModuleLoadData(void **module, const void *image) {
  *module = (void *)0x1100000000;
  return memcmp(image, "a\\0b", 3) ? last_error = 200 : 0;
}
int hipModuleGetFunction(void **function, void *module, const char *name) {
  *function = (char *)module + 1;
  return strcmp(name, "triton_mm") ? 500 : 0;
}
int hipModuleLaunchKernel(void *f, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
    unsigned by, unsigned bz, unsigned lds, void *stream, void **values, void **extra) {
  uint64_t all[] = {(uint64_t)f, gx, gy, gz, bx * by * bz, lds, (uint64_t)stream, (uint64_t)extra,
    *(uint64_t *)values[0], *(uint64_t *)values[1], *(int *)values[2], *(uint64_t *)values[4]};
  memcpy(seen, all, sizeof all);
  return 0;
}
"""
CK = """
#include <stdint.h>
int ck_instance(int64_t *a, int64_t *out, int m, int n, uint64_t *size, uint8_t *workspace, void *stream) {
  if (size || m < 0) return -23;
  out[0] = a[0] * m + n + workspace[15];
  out[1] = (int64_t)stream;
  return 0;
}
"""
STREAM = 0x2200000000
MI300 = Target("gfx942", emulated=False)


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: SimpleNamespace(cuda_stream=STREAM))

    def compiled(source):
        path = tmp_path / "libstand_in.so.7"
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=source, text=True, check=True
        )
        return path

    return compiled


@pytest.fixture
def hip(compiled, monkeypatch):
    library, find = ctypes.CDLL(str(compiled(HIP))), driver.loaded_library
    monkeypatch.setattr(driver, "loaded_library", lambda _name: library and find("libstand_in.so"))
    yield library
    driver.calls.cache_clear()
    driver.function.cache_clear()


def test_a_code_object_is_launched_through_hip_with_whole_pointers(hip):
    tensors = {"a": torch.zeros(1), "out": torch.zeros(1)}
    binary = Binary(b"a\0b", "triton_mm", ["a", "out"], [77], Dispatch([5, 6, 7], 256, 65536))
    StoredKernel(binary, MI300).launch(tensors)
    pointers = [tensor.data_ptr() for tensor in tensors.values()]
    seen = list((ctypes.c_uint64 * 12).in_dll(hip, "seen"))
    assert seen == [0x1100000001, 5, 6, 7, 256, 65536, STREAM, 0, *pointers, 77, 0]
    assert driver.version(amd=True) == "70051831"
    with pytest.raises(CannotCheck, match="could not load the kernel: error 200"):
        driver.function(True, b"damaged", "triton_mm", 0)
    assert hip.hipGetLastError() == 0, "CK's next launch would take the error for its own"


def test_a_ck_library_is_called_as_inductor_calls_it(compiled):
    tensors = {"a": torch.tensor([3]), "out": torch.tensor([0, 0])}
    library = compiled(CK).read_bytes()
    StoredKernel(Binary(library, "ck_instance", ["a", "out"], [10, 4], workspace_bytes=16), MI300).launch(
        tensors
    )
    assert tensors["out"].tolist() == [34, STREAM]
    with pytest.raises(CannotCheck, match="returned -23"):
        StoredKernel(Binary(library, "ck_instance", ["a", "out"], [-1, 4]), MI300).launch(tensors)
    with pytest.raises(CannotCheck, match="does not load"):
        StoredKernel(Binary(library[:10], "ck_instance", ["a", "out"], [1, 4]), MI300).launch(tensors)


def test_a_stored_triton_kernel_describes_the_launch_that_was_checked(checker):
    candidate = checker.offer(Request(Problem.of("bmm", "2x133x259x77", "f16"), Triton())).candidates[0]
    binary, launch, values = checker.pool.submit(stored_launches.stored_and_checked, candidate).result()
    assert (binary.content[:4], binary.entry) == (b"\x7fELF", launch.name)
    assert binary.dispatch == Dispatch(list(launch.grid), launch.block[0], launch.lds_bytes)
    assert values == [1, 2, 3, *binary.sizes, 0, 0]


def test_the_emulator_refuses_the_launches_that_hip_was_seen_to_refuse(checker):
    [candidate] = checker.offer(Request(PROBLEM, TILE)).candidates
    _, launch, _ = checker.pool.submit(stored_launches.stored_and_checked, candidate).result()
    seen = {name: emulator_accepts(launch, dispatch) for name, (dispatch, _) in MODULE_LAUNCHES.items()}
    assert seen == {name: is_accepted for name, (_, is_accepted) in MODULE_LAUNCHES.items()}
