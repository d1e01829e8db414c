"""Reads a kernel out of the assembly text that LLVM writes for AMD GPUs."""

import functools
import hashlib
import re
from dataclasses import dataclass
from typing import Any

import yaml

from gemmcheck.support.errors import CannotCheck

_YAML_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True, eq=False)
class KernelText:
    name: str
    instructions: tuple[str, ...]
    labels: dict[str, int]  # the instruction that follows each
    descriptor: dict[str, int]  # the .amdhsa_* directives, without that prefix
    metadata: dict[str, Any]

    @property
    def code_hash(self) -> str:
        """Equal for equal machine code, whatever its names and debug information."""
        code = re.sub(r"\.LBB\w+", lambda label: str(self.labels[label[0]]), "\n".join(self.instructions))
        return hashlib.sha256(repr((code, self.descriptor)).encode()).hexdigest()[:16]

    @property
    def mfma(self) -> list[str]:
        return sorted({text.split()[0] for text in self.instructions if text.startswith("v_mfma")})


def kernel_names(assembly: str) -> list[str]:
    return re.findall(r"\.amdhsa_kernel (\S+)", assembly)


@functools.lru_cache(maxsize=8)
def read_kernel(assembly: str, name: str) -> KernelText:
    body = _between(assembly, f"\n{name}:", f".amdhsa_kernel {name}\n")
    instructions: list[str] = []
    labels = {}
    for text in re.findall(r"^[ \t]*([a-z][^;\n]*|\.LBB\w+:|\.(?:long|byte|inst)\b.*)", body, re.MULTILINE):
        if text[-1] == ":":
            labels[text[:-1]] = len(instructions)
        else:
            instructions.append(text.rstrip())
    directives = _between(assembly, f".amdhsa_kernel {name}\n", ".end_amdhsa_kernel")
    descriptor = {key: int(value) for key, value in re.findall(r"\.amdhsa_(\w+) (\d+)$", directives, re.M)}
    document = _between(assembly, ".amdgpu_metadata", ".end_amdgpu_metadata").strip()
    kernels = yaml.load(document, _YAML_LOADER)["amdhsa.kernels"]
    metadata = next(kernel for kernel in kernels if kernel[".name"] == name)
    return KernelText(name, tuple(instructions), labels, descriptor, metadata)


def _between(text: str, start: str, end: str) -> str:
    inside, found, _ = text.partition(start)[2].partition(end)
    if not found:
        raise CannotCheck(f"the assembly has no {start.strip()[:80]!r} followed by {end.strip()[:80]!r}")
    return inside
