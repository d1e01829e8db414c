"""`gemmcheck.emulated`: a Triton driver whose GPU is the emulator, and whose memory is CPU tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import driver
from triton.runtime.autotuner import Autotuner
from triton.runtime.cache import get_cache_manager
from triton.runtime.errors import OutOfResources

from gemmcheck.amdgpu.architectures import ARCHITECTURES, MAX_WORKGROUP_SIZE, Architecture
from gemmcheck.api.kernel_fault import KernelFault
from gemmcheck.core.results import Finding
from gemmcheck.devices.emulation import finding_of
from gemmcheck.emulator.faults import Aborted, Unsupported
from gemmcheck.emulator.launch import Launch, pack_arguments
from gemmcheck.emulator.machine import Machine
from gemmcheck.emulator.memory import Stored
from gemmcheck.inductor import requirements
from gemmcheck.problem import Layout
from gemmcheck.support.errors import BadInput

_STEP_LIMIT = 100_000  # rounds of any loop
_ALIGNMENT = 64  # of torch's CPU allocator
_DISAGREEMENT = 0.05  # between two configs, as a share of the largest value; far above any rounding
_SCALARS = {"i1": "?", "u1": "?", "i8": "b", "i16": "h", "i32": "i", "i64": "q", "fp16": "e", "fp32": "f"}
_SCALARS |= {"u8": "B", "u16": "H", "u32": "I", "u64": "Q", "fp64": "d"}
_SPECIAL_LAUNCHES = ("global_scratch_size", "profile_scratch_size")


@contextmanager
def emulated(target: str = "gfx942", *, scratch: Collection[str] = ()) -> Iterator[None]:
    """Inside, `kernel[grid](...)` on CPU tensors compiles for this MI architecture and runs in the emulator.

    A stray access or a race raises `KernelFault`, and what the emulator cannot run raises `CannotCheck`.
    Every config of an autotuned kernel runs, and all must leave nearly the same values, except in the
    arguments that `scratch` names.
    """
    if target.lower() not in ARCHITECTURES:
        raise BadInput(f"target {target!r} is not one of {', '.join(ARCHITECTURES)}")
    requirements.check_target(ARCHITECTURES[target.lower()])
    every_config = functools.partialmethod(_run_every_config, Autotuner.run, scratch)
    with (
        patch.object(driver, "_active", _Driver(ARCHITECTURES[target.lower()])),
        patch.object(Autotuner, "run", every_config),
    ):
        yield


class _Driver:
    def __init__(self, architecture: Architecture) -> None:
        self._architecture = architecture
        self.launcher_cls = functools.partial(_Launcher, architecture)
        properties = {
            "max_shared_mem": architecture.lds_bytes,
            "multiprocessor_count": architecture.compute_units,
            "arch": architecture.name,
            "warpSize": architecture.wave.size,
        }
        self.utils = SimpleNamespace(
            get_device_properties=lambda _device: properties,
            # Without a module, Triton never asks a later driver to unload one.
            load_binary=lambda *_: (None, None, 0, 0, MAX_WORKGROUP_SIZE),
        )

    def get_current_target(self) -> Any:
        return GPUTarget("hip", self._architecture.name, self._architecture.wave.size)

    def get_current_device(self) -> str:
        """Triton keeps a kernel's builds by device, so these never mix with a real GPU's."""
        return f"emulated {self._architecture.name}"

    def get_current_stream(self, _device: object) -> int:
        return 0

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cpu")


class _Launcher:
    def __init__(self, architecture: Architecture, source: Any, metadata: Any) -> None:
        self._architecture, self._source, self._metadata = architecture, source, metadata

    def __call__(self, *given: Any) -> None:
        """Triton passes the grid, six values for its own launcher, and then the kernel's arguments."""
        grid, metadata, signature = given[:3], self._metadata, self._source.signature
        if any(getattr(metadata, name, 0) for name in _SPECIAL_LAUNCHES):
            raise Unsupported(f"{metadata.name} needs scratch memory from Triton's allocator")
        typed = zip(signature.items(), given[9:], strict=False)
        passed = [each for (name, kind), value in typed for each in _flattened(name, kind, value)]
        machine = Machine(self._architecture, step_limit=_STEP_LIMIT, checks_hazards=True)
        pointers = _mapped(machine, {name: value for name, kind, value in passed if kind.startswith("*")})
        codes = ["Q" if name in pointers else _SCALARS[kind] for name, kind, _ in passed]
        values = [pointers.get(name, value) for name, _, value in passed]
        file = Path(self._source.fn.fn.__code__.co_filename)
        launch = Launch(
            Path(get_cache_manager(metadata.hash).get_file(f"{self._source.name[:150]}.amdgcn")).read_text(),
            metadata.name,
            grid,
            (metadata.num_warps * self._architecture.wave.size, 1, 1),
            pack_arguments([*codes, "Q", "Q"], [*values, 0, 0]),  # Triton's two scratch pointers
            metadata.shared,
            source=file.read_text() if file.is_file() else "",
        )
        try:
            if 0 not in grid:
                machine.launch(launch)
        except Aborted as error:
            machine.faults.append(error.fault)
        if machine.faults:
            findings = list(map(finding_of, machine.faults))
            raise KernelFault(f"{metadata.name} in {file}, on emulated {self._architecture.name}", findings)


def _flattened(name: str, kind: Any, value: Any) -> Iterator[tuple[str, str, Any]]:
    """The values that reach the kernel at run time. A tuple is passed item by item."""
    if isinstance(kind, tuple):
        for index, pair in enumerate(zip(kind, value, strict=True)):
            yield from _flattened(f"{name}[{index}]", *pair)
    elif kind.startswith("*") or kind in _SCALARS:
        yield name, kind, value
    elif kind != "constexpr":
        raise Unsupported(f"the emulator cannot pass {name}, which is of the type {kind}")


def _mapped(machine: Machine, arguments: Mapping[str, Any]) -> dict[str, int]:
    """Their addresses. Tensors of one storage share a region, from their first element to their last."""
    groups: dict[int, dict[str, torch.Tensor]] = {}
    for name, value in arguments.items():
        tensor = value if isinstance(value, torch.Tensor) else getattr(value, "base", None)
        if not isinstance(tensor, torch.Tensor) or tensor.device.type != "cpu":
            raise Unsupported(f"{name} must be a tensor on the CPU")
        groups.setdefault(tensor.untyped_storage().data_ptr(), {})[name] = tensor
    addresses: dict[str, int] = {}
    for base, tensors in groups.items():
        spans = {name: _span(tensor) for name, tensor in tensors.items()}
        start, end = min(first for first, _ in spans.values()), max(last for _, last in spans.values())
        data = _bytes_of(next(iter(tensors.values()))).numpy()[start:end]
        region = Stored(" or ".join(tensors), data, writable=True)
        address = machine.memory.map(region, misalignment=(base + start) % _ALIGNMENT)
        addresses |= {name: address + first - start for name, (first, _) in spans.items()}
    return addresses


def _span(tensor: torch.Tensor) -> tuple[int, int]:
    """In bytes of its storage."""
    first = tensor.storage_offset() * tensor.itemsize
    return first, first + Layout(tuple(tensor.shape), tensor.stride()).extent * tensor.itemsize


def _bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())


def _run_every_config(
    tuner: Any, run: Callable[..., Any], scratch: Collection[str], *arguments: Any, **named: Any
) -> Any:
    """Each starts from the same memory, and the last that fits the GPU leaves its results."""
    given = dict(zip(tuner.arg_names, arguments, strict=False), **named)
    tensors = {name: value.detach() for name, value in given.items() if isinstance(value, torch.Tensor)}
    before = _storages(tensors)
    outcomes: list[tuple[Any, dict[str, torch.Tensor]]] = []
    with patch.dict(vars(tuner), nargs=dict(zip(tuner.arg_names, arguments, strict=False))):
        configs: Sequence[Any] = tuner.prune_configs(named)
        for config in configs:
            _set_storages(tensors, before)
            tuner.configs = [config]
            try:
                tuner.pre_hook({**given, **config.all_kwargs()}, reset_only=True)
                result = run(tuner, *arguments, **named)
            except OutOfResources:  # autotuning would discard it
                if config is configs[-1] and not outcomes:
                    raise
                continue
            except KernelFault as fault:
                raise KernelFault(f"{fault.subject}, with the config {config}", fault.findings) from None
            after = _storages(tensors)
            outcomes[1:] = [(config, {name: tensor.clone() for name, tensor in tensors.items()})]
            _compare(tuner.base_fn.__name__, outcomes[0], outcomes[-1], scratch)
    _set_storages(tensors, after)  # the last config may have been discarded
    return result


def _storages(tensors: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name: _bytes_of(tensor).clone() for name, tensor in tensors.items()}


def _set_storages(tensors: Mapping[str, torch.Tensor], contents: Mapping[str, torch.Tensor]) -> None:
    for name, content in contents.items():
        _bytes_of(tensors[name]).copy_(content)


def _compare(
    kernel: str,
    first: tuple[Any, dict[str, torch.Tensor]],
    last: tuple[Any, dict[str, torch.Tensor]],
    scratch: Collection[str],
) -> None:
    for name, ours in last[1].items():
        theirs = first[1][name]
        if name in scratch or not ours.numel() or ours.is_complex():
            continue
        ours, theirs = ours.double(), theirs.double()
        largest = float(theirs.nan_to_num(0, 0, 0).abs().max()) * first[1][name].is_floating_point()
        differs = ~torch.isclose(ours, theirs, rtol=0, atol=_DISAGREEMENT * largest, equal_nan=True)
        if differs.any():
            at = tuple(differs.nonzero()[0].tolist())
            message = (
                f"{int(differs.sum())} elements of {name} depend on the config: {name}{list(at)} is "
                f"{float(theirs[at]):.6g} with {first[0]}, and {float(ours[at]):.6g} with {last[0]}. "
                f"If that is intended, pass scratch=[{name!r}]"
            )
            raise KernelFault(kernel, [Finding("wrong-result", message)])
