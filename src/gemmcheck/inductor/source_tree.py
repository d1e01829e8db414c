"""Inductor's source files, read without importing torch, and copies of torch that have other ones."""

from __future__ import annotations

import functools
import hashlib
import importlib.util
import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gemmcheck.support.errors import CannotCheck

# Paths are relative to the folder that holds torch, as in a pull request.
INDUCTOR = "torch/_inductor"
# The lowerings, heuristics and templates of GEMMs. Patterns, so that a release's new template counts too.
GEMM_FILES = tuple(
    f"{INDUCTOR}/{name}"
    for name in (
        *(f"kernel/{each}.py" for each in ("mm*", "bmm*", "decompose_k")),
        *(f"kernel/templates/triton_{each}.py.jinja" for each in ("mm*", "bmm*", "*_mm")),
        *(
            f"{folder}/{each}.py"
            for folder in ("template_heuristics", "heuristics/template")
            for each in ("triton", "triton_addmm", "contiguous_mm", "decompose_k", "gemm", "aten")
        ),
    )
)
GROUPED_FOR_ROCM = "has_grouped_mm_triton_support"  # a function that came with ROCm's grouped templates
# What traces and decomposes a function before Inductor sees it.
_FRONT_END = tuple(
    f"torch/{name}"
    for name in "_decomp _dynamo _functorch _meta_ _prims _refs _subclasses fx/ utils/_sympy".split()
)
_OTHER_KERNELS = r"flex|conv(?!ert)|attention"
_OTHER_DEVICES = r"xpu|cpu|mtia|cpp|mkldnn|mps|halide|pallas"
_NVIDIA = r"cuda|blackwell|cutlass|cutedsl|nv_?universal"


def serves_something_else(name: str, *, amd: bool) -> bool:
    """Whether the name of a file, class or function says that it is for another device or kind of kernel."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    other_vendor = _NVIDIA if amd else "ro_?cm"
    return re.search(rf"(?<![a-z])({_OTHER_KERNELS}|{_OTHER_DEVICES}|{other_vendor})", words) is not None


def installed_root() -> Path:
    """The folder that holds the installed torch."""
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise CannotCheck("torch is not installed")
    return Path(spec.origin).parents[1]


@dataclass(frozen=True)
class SourceTree:
    inductor: dict[str, str]  # the text of each file
    others: dict[str, str]  # for each Python file of the compiler's front end, a digest without its comments

    @classmethod
    def read(cls, root: Path) -> SourceTree:
        inductor, others = {}, {}
        for name in _files(root):
            if name.startswith(f"{INDUCTOR}/") and not name.endswith((".orig", ".rej", ".swp", ".so")):
                inductor[name] = (root / name).read_text(errors="replace")
            elif name.endswith(".py") and name.startswith(_FRONT_END):
                code = re.sub(rb"\s*#.*", b"", (root / name).read_bytes())
                others[name] = hashlib.sha256(re.sub(rb"\n\s*\n", b"\n", code.strip())).hexdigest()[:12]
        return cls(inductor, others)

    def install(self, folder: Path) -> dict[str, str]:
        """Lays out a torch with this Inductor, and links to the installed one for the rest.

        Returns the environment in which a worker imports it.
        """
        (folder / "torch").mkdir(parents=True)
        root = installed_root()
        for entry in (root / "torch").iterdir():
            if entry.name != "_inductor":
                (folder / "torch" / entry.name).symlink_to(entry)
        for name, text in self.inductor.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
            if (root / name).is_file() and (root / name).read_text(errors="replace") == text:
                _reuse_bytecode(root / name, folder / name)
        return {"PYTHONPATH": os.pathsep.join([str(folder), *map(os.path.abspath, sys.path)])}


@functools.cache
def installed_tree() -> SourceTree:
    return SourceTree.read(installed_root())


def installed_hash() -> str:
    """Of Inductor's code and templates. It tells an edited torch from the release of the same version."""
    root, digest = installed_root(), hashlib.sha256()
    for name in _files(root, INDUCTOR):
        if name.endswith((".py", ".jinja")):
            digest.update(name.encode() + (root / name).read_bytes())
    return digest.hexdigest()[:8]


def _files(root: Path, top: str = "torch") -> Iterator[str]:
    for folder, folders, names in os.walk(root / top, followlinks=True):
        folders[:] = sorted(set(folders) - {"__pycache__", "include"})
        yield from ((Path(folder) / name).relative_to(root).as_posix() for name in sorted(names))


def _reuse_bytecode(original: Path, copy: Path) -> None:
    """Compiling all of Inductor would take every worker several seconds."""
    compiled, wanted = (Path(importlib.util.cache_from_source(str(each))) for each in (original, copy))
    if original.suffix == ".py" and compiled.exists():
        shutil.copystat(original, copy)
        wanted.parent.mkdir(exist_ok=True)
        shutil.copyfile(compiled, wanted)
