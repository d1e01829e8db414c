"""Jobs for a worker in which the real HIP runtime is loaded."""

import ctypes
import dataclasses
import functools
import json
import os
from pathlib import Path
from types import SimpleNamespace

import torch

from gemmcheck.devices import current
from gemmcheck.devices.gpu import LAUNCH_ERRORS, reason_of
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.trial_data import TrialData
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem.tensors import view
from gemmcheck.support.errors import CannotCheck
from gemmcheck.timing import driver
from gemmcheck.timing.replay import StoredKernel
from hip_model.dispatcher import LOG

_HOST_TO_DEVICE, _DEVICE_TO_HOST = 1, 2


def _folder():
    return Path(os.environ["HIP_MODEL_FOLDER"])


@functools.cache
def _hip():
    return ctypes.CDLL(os.environ["TRITON_LIBHIP_PATH"], ctypes.RTLD_GLOBAL)


def _call(name, *arguments, library=None):
    status = getattr(library or _hip(), name)(*arguments)
    assert status == 0, f"{name} returned {status}"


def prepare():
    """Torch has no HIP here. Inductor lowers as for an emulated target; launches use the default stream."""
    _call("hipInit", 0)
    current.prepare(os.environ["HIP_MODEL_ARCHITECTURE"])
    torch.cuda.current_stream = lambda: SimpleNamespace(cuda_stream=0)


def _gpu():
    return dataclasses.replace(current.target(), emulated=False)


def _on_device(host):
    """A tensor in hipMalloc's memory. The host can address all of it, as through a large BAR."""
    pointer, size = ctypes.c_void_p(), ctypes.c_size_t(host.nbytes)
    _call("hipMalloc", ctypes.byref(pointer), size)
    _call("hipMemcpy", pointer, ctypes.c_void_p(host.data_ptr()), size, _HOST_TO_DEVICE)
    return torch.frombuffer((ctypes.c_char * host.nbytes).from_address(pointer.value), dtype=host.dtype)


def _dispatched():
    """Waits for the GPU, and gives the log since the last call, without HIP's own copies and fills."""
    _call("hipDeviceSynchronize")
    (_folder() / LOG).touch()
    entries = [json.loads(line) for line in (_folder() / LOG).read_text().splitlines()]
    (_folder() / LOG).unlink()
    return [each for each in entries if each["error"] or not each["kernel"].startswith("__amd_rocclr")]


def _run(inputs, launch):
    """The oracle's complaint, if it has one, and the dispatches."""
    data = TrialData(inputs)
    output = data.poisoned_output()
    storages = {name: _on_device(each) for name, each in {**data.storages, "out": output}.items()}
    launch({name: view(storages[name], layout) for name, layout in inputs.problem.tensors.items()})
    dispatches = _dispatched()
    ends = (ctypes.c_void_p(each.data_ptr()) for each in (output, storages["out"]))
    _call("hipMemcpy", *ends, ctypes.c_size_t(output.nbytes), _DEVICE_TO_HOST)
    finding = data.judge(output)
    for each in storages.values():
        _call("hipFree", ctypes.c_void_p(each.data_ptr()))
    return finding and finding.message, dispatches


def properties():
    """As HIP reports them, and as they are presented to Inductor."""
    library = ctypes.CDLL(str(_folder() / "properties.so"))
    library.properties_as_json.restype = ctypes.c_char_p
    return json.loads(library.properties_as_json()), vars(torch.cuda.get_device_properties(0))


def _built(backend, problem):
    target = _gpu() if backend.name == "ck" else current.target()
    candidate = backend.offer(problem, target).candidates[0]
    return Inputs.of(candidate, Trial.INTEGERS), candidate.build(target)


def _triton_launch(kernel, grid, tensors):
    import triton
    from triton.backends.amd.driver import HIPDriver

    real, stand_in = HIPDriver(), triton.runtime.driver.active
    real.get_current_device = lambda: 0
    triton.runtime.driver.set_active(real)
    try:
        kernel.compiled[tuple(grid)](*(tensors[name] for name in kernel.operands), *kernel.sizes, stream=0)
    finally:
        triton.runtime.driver.set_active(stand_in)


def launched(backend, problem):
    """The first candidate, through Triton's own launcher or through CK's library."""
    inputs, kernel = _built(backend, problem)
    return _run(
        inputs,
        kernel.launch if backend.name == "ck" else functools.partial(_triton_launch, kernel, kernel.grid),
    )


def replayed(backend, problem):
    inputs, kernel = _built(backend, problem)
    return _run(inputs, StoredKernel(kernel.binary(), _gpu()).launch)


def last_batch_of(backend, problem):
    """Of a launch that is too large to execute whole: the last matrix of ones @ ones, and the dispatches."""
    _, kernel = _built(backend, problem)
    dtype = getattr(torch, problem.dtype_of("a").torch_name)
    tensors = {
        name: view(_on_device(torch.full((layout.extent,), name != "out", dtype=dtype)), layout)
        for name, layout in problem.tensors.items()
    }
    kernel.launch(tensors)
    dispatches = _dispatched()
    return tensors["out"][-1].tolist(), dispatches


def tritons_refusal(backend, problem, grid):
    """What gemmcheck would report of a launch with this grid; None if it raises nothing."""
    _, kernel = _built(backend, problem)
    try:
        _triton_launch(kernel, grid, dict.fromkeys(kernel.operands, 0))
    except LAUNCH_ERRORS as error:
        _hip().hipGetLastError()
        return reason_of(error), _dispatched()
    return None, _dispatched()


def module_launch(binary, dispatch):
    """Whether HIP takes the launch, and the error that it then has on record. The kernel is not executed."""
    handle = driver.function(True, binary.content, binary.entry, dispatch.lds_bytes)
    try:
        driver.launch(True, handle, dispatch, [0] * 8, 0)
    except CannotCheck:
        return False, _hip().hipPeekAtLastError()
    return len(_dispatched()) == 1, _hip().hipPeekAtLastError()


_ROCBLAS_TYPES = {"f16": 150, "f32": 151, "bf16": 168}
_PLAIN, _TRANSPOSED = 111, 112


@functools.cache
def _rocblas():
    library, handle = ctypes.CDLL("librocblas.so.5"), ctypes.c_void_p()
    _call("rocblas_create_handle", ctypes.byref(handle), library=library)
    return library, handle


def through_rocblas(problem):
    """For mm or addmm with a whole matrix as its bias. rocBLAS is column-major, so it computes B.T @ A.T."""
    library, handle = _rocblas()
    dtype, alpha = _ROCBLAS_TYPES[problem.dtype], ctypes.c_float(problem.alpha)
    beta = ctypes.c_float(problem.beta * problem.spec.has_bias)

    def launch(tensors):
        a, b, out = (tensors[name] for name in ("a", "b", "out"))
        turns = [_PLAIN if each.stride(1) == 1 else _TRANSPOSED for each in (b, a)]
        b, a, c, out = (
            (ctypes.c_void_p(each.data_ptr()), dtype, max(each.stride()))
            for each in (b, a, tensors.get("bias", out), out)
        )
        words = (
            *turns,
            problem.n,
            problem.m,
            problem.k,
            ctypes.byref(alpha),
            *b,
            *a,
            ctypes.byref(beta),
            *c,
            *out,
        )
        _call("rocblas_gemm_ex", handle, *words, _ROCBLAS_TYPES["f32"], 0, 0, 0, library=library)

    return _run(Inputs(problem, Trial.INTEGERS), launch)
