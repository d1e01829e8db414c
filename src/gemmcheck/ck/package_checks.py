"""Faults in a `ck4inductor` package that would make autotuning fall back to ATen without a word.

What torch needs is read from the installed torch's source. Each check returns one line per fault.
"""

import ast
import importlib
import importlib.util
import re
from pathlib import Path

from gemmcheck.ck import package
from gemmcheck.ck.instances import SERVED
from gemmcheck.ck.toolchain import Toolchain
from gemmcheck.support.errors import CannotCheck

PIN_FILE = ".ci/docker/ci_commit_pins/rocm-composable-kernel.txt"
_TEMPLATES = ("ck_template.py", "ck_universal_gemm_template.py")


def import_faults(ck: Toolchain) -> list[str]:
    """Every name that Inductor imports from the package must be there."""
    files = [_torch() / "_inductor/utils.py", *sorted(_rocm_codegen().glob("*.py"))]
    wanted = {
        (node.module, alias.name)
        for text in map(Path.read_text, files)
        if package.NAME in text
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith(package.NAME)
        for alias in node.names
    }
    if not wanted:
        raise CannotCheck(f"found no import of {package.NAME} in {_torch() / '_inductor'}")
    faults = []
    for module, name in sorted(wanted):
        try:
            with package.imported(ck.package):
                getattr(importlib.import_module(module), name)
        except Exception as error:
            faults.append(f"from {module} import {name}: {error!r}")
    return faults


def missing_headers(ck: Toolchain) -> list[str]:
    """The headers that Inductor's GEMM template includes, and the generated one, must be on its path."""
    templates = "".join((_rocm_codegen() / name).read_text() for name in _TEMPLATES)
    wanted = {"ck/config.h", *re.findall(r'#include "(ck/[^"]+)"', templates)}
    folders = (ck.package / "include", ck.package / "library/include", ck.rocm.home / "include")
    return [
        f"{header} is in neither the package nor ROCm"
        for header in sorted(wanted)
        if not any((folder / header).is_file() for folder in folders)
    ]


def header_faults(ck: Toolchain) -> list[str]:
    faults = missing_headers(ck)
    # gemmcheck's own builds take such a path, and in its own folders that is no fault of the package.
    if " " in str(ck.package.resolve()) and ck.package == ck.source.folder:
        faults.append(f"Inductor splits its build command at spaces, and the package is at {ck.package}")
    return faults


def list_faults(ck: Toolchain) -> list[str]:
    """The instance lists must yield instances for each dtype and layout that CK is known to serve."""
    faults = []
    for op, folder in package.LISTS.items():
        try:
            forms = {instance.form for instance in package.pool(ck.package, op)}
        except Exception as error:
            faults.append(f"{folder} cannot list its instances: {error!r}")
        else:
            faults += [f"{folder} lists no instance for {form}" for form in SERVED[op] if form not in forms]
    return faults


def pin_faults(ck: Toolchain, pin: str | None) -> list[str]:
    """Raises `CannotCheck` unless both commits are known. A version names only the first digits of one."""
    commit = ck.source.commit
    if commit is None or pin is None:
        unknown = [f"the commit of {ck.source.origin}"] * (commit is None) + ["torch's CK pin"] * (
            pin is None
        )
        raise CannotCheck(f"unknown: {' and '.join(unknown)}")
    agree = pin.startswith(commit) or commit.startswith(pin)
    return [] if agree else [f"CK is at commit {commit}, but torch pins {pin}"]


def torch_pin() -> str | None:
    """Wheels do not record it. A checkout does, whether built in place or filled with nightly binaries."""
    path = _torch().parent / PIN_FILE
    return path.read_text().strip().lower() or None if path.is_file() else None


def _torch() -> Path:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise CannotCheck("torch is not installed")
    return Path(spec.origin).parent


def _rocm_codegen() -> Path:
    return _torch() / "_inductor/codegen/rocm"
