"""How a model reaches the worker that compiles it. The caller's side loads without torch."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gemmcheck.inductor.model.found import Found
from gemmcheck.support.errors import BadInput, CannotCheck, raise_unless_upstream
from gemmcheck.support.workers import serve

Loaded = tuple[Callable[..., Any], Sequence[Any]]


@dataclass(frozen=True)
class Source(ABC):
    folder: Path  # the caller's, from which the model may read files

    @abstractmethod
    def load(self) -> Loaded:
        """In a worker: the module or function, and its example inputs."""

    def words(self) -> tuple[str, ...]:
        """The start of a command that checks it. Empty if there is none."""
        return ()


@dataclass(frozen=True)
class InFile(Source):
    path: Path
    name: str

    @classmethod
    def parse(cls, text: str) -> InFile:
        file, _, name = text.rpartition(":")
        if not file or not name.isidentifier():
            raise BadInput(f"{text!r} is not FILE.py:NAME, where NAME() returns a model and example inputs")
        if not Path(file).is_file():
            raise BadInput(f"{file}: there is no such file")
        return cls(Path.cwd(), Path(file).absolute(), name)

    def words(self) -> tuple[str, ...]:
        return "gemmcheck", "model", f"{self.path}:{self.name}"

    def load(self) -> Loaded:
        import torch

        sys.path[:0], sys.argv[:] = [str(self.path.parent), str(self.folder)], [str(self.path)]
        loader = importlib.machinery.SourceFileLoader("_gemmcheck_model", str(self.path))
        spec = importlib.util.spec_from_loader(loader.name, loader)
        assert spec is not None
        module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
        _as_the_users(f"importing {self.path.name}", lambda: loader.exec_module(module))
        make = getattr(module, self.name, None)
        if not callable(make) or isinstance(make, torch.nn.Module):
            raise BadInput(
                f"{self.path.name} has no function {self.name} that returns a model and its inputs"
            )
        made = _as_the_users(f"{self.name}()", make)
        if not (isinstance(made, tuple | list) and len(made) == 2 and callable(made[0])):
            raise BadInput(f"{self.name}() must return a module or function, and a tuple of example inputs")
        if not isinstance(made[1], tuple | list):
            raise BadInput(f"{self.name}() must return its example inputs as a tuple, as in (model, (x,))")
        return made[0], made[1]


@dataclass(frozen=True)
class Saved(Source):
    """A copy of a model of the caller's, with the settings of torch that change its GEMMs."""

    path: Path

    @classmethod
    def of(cls, model: Callable[..., Any], inputs: Sequence[Any], path: Path) -> Saved:
        import cloudpickle
        import torch

        from gemmcheck.inductor.model.graphs import autocast_dtype

        defaults = torch.get_default_device(), torch.get_default_dtype()
        settings = torch.get_float32_matmul_precision(), *defaults, autocast_dtype()
        with ExitStack() as stack:
            for module in _modules_that_a_worker_cannot_import():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            try:
                torch.save((model, inputs, *settings), path, pickle_module=cloudpickle, pickle_protocol=5)
            except OSError:
                raise
            except Exception as error:
                remedy = "build it in a file, and run `gemmcheck model FILE.py:NAME`"
                raise BadInput(f"the model cannot be copied to a worker ({error}); {remedy}") from error
        return cls(Path.cwd(), path)

    def load(self) -> Loaded:
        import torch

        model, inputs, precision, device, dtype, autocast = torch.load(
            self.path, mmap=True, weights_only=False
        )
        torch.set_float32_matmul_precision(precision)
        torch.set_default_dtype(dtype)
        if device.type == "meta":
            torch.set_default_device(device)
        if autocast:
            torch.set_autocast_dtype("cpu", autocast)
            torch.set_autocast_enabled("cpu", True)
        return model, inputs


def find_gemms(source: Source, backward: bool) -> Found:
    """A worker's job."""
    import torch

    from gemmcheck.inductor.model import gemms, graphs

    serve.retire()  # the user's code may change anything
    os.chdir(source.folder)
    model, inputs = source.load()
    found = Found()
    with torch.set_grad_enabled(backward):
        try:
            traced = graphs.trace(model, inputs, found)
        except Exception as error:
            _as_the_users("the model", lambda: model(*inputs))
            raise_unless_upstream(error)
            raise CannotCheck(f"torch.compile cannot trace the model: {_first_line(error)}") from error
    torch.set_default_device(None)  # the graphs name their devices, and Inductor computes on the CPU
    gemms.collect(traced, found)
    sites = [site for gemm in found.gemms for site in gemm.sites]
    if backward and sites and not any(site.backward for site in sites):
        reason = "it has no GEMM; does an input or a weight require a gradient?"
        found.omit("the backward pass", reason, in_scope=True)
    return found


def _as_the_users(what: str, call: Callable[[], Any]) -> Any:
    """An error in it is bad input."""
    from gemmcheck.inductor.model.sites import users_line

    try:
        return call()
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        file, line = users_line(traceback.extract_tb(error.__traceback__))
        raise BadInput(f"{what} raised {_first_line(error)}" + f", at {file}:{line}" * bool(file)) from error


def _first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {next(iter(str(error).strip().splitlines()), ''):.300}"


def _modules_that_a_worker_cannot_import() -> list[Any]:
    """Such as a test file, or one that was loaded by its path."""
    import cloudpickle

    def is_found(name: str, file: str) -> bool:
        top = name.partition(".")[0]
        specs = (finder.find_spec(top, None) for finder in sys.meta_path if "pytest" not in repr(finder))
        spec = next(filter(None, specs), None)
        return spec is not None and (name != top or spec.origin in (file, "frozen"))

    already = cloudpickle.list_registry_pickle_by_value()
    files = {name: vars(module).get("__file__") for name, module in sys.modules.copy().items() if module}
    return [
        sys.modules[name]
        for name, file in files.items()
        if str(file).endswith(".py") and sys.modules[name].__name__ == name and name not in already
        if not is_found(name, str(file))
    ]
