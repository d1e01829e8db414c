"""Import a `ck4inductor` by its path, and list its instances."""

import importlib
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from gemmcheck.ck.instances import Instance

NAME = "ck4inductor"
LISTS = {"mm": "universal_gemm", "bmm": "batched_universal_gemm"}  # addmm takes mm's


def activate(package: Path) -> None:
    """Make it this process's `ck4inductor`. This leaves `sys.path` alone, and wins over an installed one."""
    location = str(package / "__init__.py")
    if getattr(sys.modules.get(NAME), "__file__", None) == location:
        return
    _forget()
    spec = importlib.util.spec_from_file_location(NAME, location)
    if spec is None or spec.loader is None:
        raise ImportError(f"cannot import {location}")
    sys.modules[NAME] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        _forget()
        raise


@contextmanager
def imported(package: Path) -> Iterator[None]:
    """`activate`, for a while."""
    before = _forget()
    try:
        activate(package)
        yield
    finally:
        _forget()
        sys.modules.update(before)


def pool(package: Path, op: str) -> list[Instance]:
    """The distinct instances for "mm" or "bmm" that take f16, bf16 or f32 and write a row-major output."""
    with imported(package):
        listed = importlib.import_module(f"{NAME}.{LISTS[op]}.gen_instances").gen_ops_library()
    plain = {
        Instance.of(each)
        for each in listed
        if each.a_element_dtype == each.b_element_dtype == each.c_element_dtype in ("F16", "BF16", "F32")
        and each.c_layout == "Row"
    }
    return sorted(plain, key=lambda instance: instance.name)


def _forget() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == NAME}
