"""Reads a kernel out of the assembly text that LLVM writes for AMD GPUs."""

import functools
import hashlib
import itertools
import re
from dataclasses import dataclass
from typing import Any

import yaml

from gemmcheck.amdgpu.architectures import MATRIX_PREFIXES
from gemmcheck.support.errors import CannotCheck

_YAML_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STATEMENT = re.compile(r"^[ \t]*([a-z][^;\n]*|\.LBB\w+:|\.(?:long|byte|inst)\b.*)", re.MULTILINE)
_ARGUMENTS = re.compile(r"(?<=\.args:)\n((?: {6}.*\n)+)")
_SOURCE_LINE = re.compile(r"^\s*\.loc\s.*\.py:(\d+)[:\d \]]*$", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class KernelText:
    name: str
    instructions: tuple[str, ...]
    labels: dict[str, int]  # the instruction that follows each
    descriptor: dict[str, int]  # the .amdhsa_* directives, without that prefix
    metadata: dict[str, Any]
    assembly: str = ""  # the whole text

    def lines_of(self, instruction: int) -> tuple[int, int | None]:
        """Its line in the assembly and, if that says so, in the source. Inlined code has its caller's."""
        start = self.assembly.index(f"\n{self.name}:") + len(self.name) + 2
        found = (each for each in _STATEMENT.finditer(self.assembly, start) if not each[1].endswith(":"))
        end = next(itertools.islice(found, instruction, None)).start(1)
        numbers = (int(each) for each in reversed(_SOURCE_LINE.findall(self.assembly, start, end)))
        return self.assembly.count("\n", 0, end) + 1, next(filter(None, numbers), None)

    @functools.cached_property
    def code_hash(self) -> str:
        """Equal for equal machine code, whatever its names and debug information."""
        code = re.sub(r"\.LBB\w+", lambda label: str(self.labels[label[0]]), "\n".join(self.instructions))
        return hashlib.sha256(repr((code, self.descriptor)).encode()).hexdigest()[:16]

    @property
    def mfma(self) -> list[str]:
        return sorted({text.split()[0] for text in self.instructions if text.startswith(MATRIX_PREFIXES)})


def kernel_names(assembly: str) -> list[str]:
    return re.findall(r"\.amdhsa_kernel (\S+)", assembly)


@functools.lru_cache(maxsize=8)
def read_kernel(assembly: str, name: str) -> KernelText:
    body = _between(assembly, f"\n{name}:", f".amdhsa_kernel {name}\n")
    instructions: list[str] = []
    labels = {}
    for text in _STATEMENT.findall(body):
        if text[-1] == ":":
            labels[text[:-1]] = len(instructions)
        else:
            instructions.append(text.rstrip())
    directives = _between(assembly, f".amdhsa_kernel {name}\n", ".end_amdhsa_kernel")
    descriptor = {key: int(value) for key, value in re.findall(r"\.amdhsa_(\w+) (\d+)$", directives, re.M)}
    document = _between(assembly, ".amdgpu_metadata", ".end_amdgpu_metadata").strip()
    return KernelText(name, tuple(instructions), labels, descriptor, _metadata(document, name), assembly)


def _metadata(document: str, name: str) -> dict[str, Any]:
    """Most of it lists arguments, which many kernels have in common. Those lists are parsed once."""
    parts = _ARGUMENTS.split(document)
    numbered = (f" {at}\n" if at % 2 else part for at, part in enumerate(parts))
    kernels = yaml.load("".join(numbered), _YAML_LOADER)["amdhsa.kernels"]
    metadata = next(kernel for kernel in kernels if kernel[".name"] == name)
    if isinstance(at := metadata.get(".args"), int):
        metadata[".args"] = _arguments(parts[at])
    return metadata


@functools.lru_cache(maxsize=64)
def _arguments(text: str) -> list[dict[str, Any]]:
    return yaml.load(text, _YAML_LOADER)


def _between(text: str, start: str, end: str) -> str:
    inside, found, _ = text.partition(start)[2].partition(end)
    if not found:
        raise CannotCheck(f"the assembly has no {start.strip()[:80]!r} followed by {end.strip()[:80]!r}")
    return inside
