"""The kernels inside a built library, as the assembly text that a compiler would have printed.

The text is disassembled from the very bytes that a GPU would load, so it cannot differ from them.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from gemmcheck.ck.folders import run_tool
from gemmcheck.support.errors import CannotCheck

_TRIPLE = "amdgcn-amd-amdhsa"


@dataclass(frozen=True)
class DeviceKernel:
    assembly: str
    argument_spans: tuple[tuple[int, int], ...]  # the offset and size of each that the host passes


def code_object(library: Path, architecture: str, tools: Path) -> Path:
    """Extract the device's ELF file, next to the library."""
    bundle, extracted = library.with_suffix(".bundle"), library.with_suffix(".co")
    purpose = "extracting CK's device code"
    section = f"--dump-section=.hip_fatbin={bundle}"
    run_tool(tools / "llvm-objcopy", section, library, library.with_suffix(".copy"), purpose=purpose)
    options = ("--unbundle", "--type=o", f"--targets=hipv4-{_TRIPLE}--{architecture}", f"--input={bundle}")
    run_tool(tools / "clang-offload-bundler", *options, f"--output={extracted}", purpose=purpose)
    return extracted


def disassemble(elf: Path, architecture: str, tools: Path) -> dict[str, DeviceKernel]:
    """Each kernel of a code object by its symbol, with its own descriptor and metadata."""
    purpose = "disassembling CK's device code"
    objdump = (tools / "llvm-objdump", "--no-leading-addr", "--no-show-raw-insn", elf)
    bodies = _bodies(run_tool(*objdump, "--disassemble", "--symbolize-operands", purpose=purpose))
    constants = run_tool(*objdump, "--disassemble-all", "--section=.rodata", purpose=purpose)
    descriptors = dict(re.findall(r"(?ms)^\.amdhsa_kernel (\S+)\n(.*?)^\.end_amdhsa_kernel", constants))
    notes = run_tool(tools / "llvm-readelf", "--notes", elf, purpose=purpose)
    metadata = yaml.safe_load(notes[notes.index("---") : notes.rindex("\n...")])
    kernels = {}
    for entry in metadata["amdhsa.kernels"]:
        name = entry[".name"]
        if name not in bodies or name not in descriptors:
            raise CannotCheck(f"{purpose} failed: llvm-objdump gave no code or descriptor for {name[:60]}")
        own_metadata = yaml.safe_dump({**metadata, "amdhsa.kernels": [entry]}, width=1 << 20)
        assembly = (
            f'\t.amdgcn_target "{_TRIPLE}--{architecture}"\n\t.text\n\t.globl {name}\n\t.p2align 8\n'
            f"\t.type {name},@function\n{name}:\n{bodies[name]}"
            f'\t.section .rodata,"a",@progbits\n\t.p2align 6\n'
            f"\t.amdhsa_kernel {name}\n{descriptors[name]}\t.end_amdhsa_kernel\n"
            f"\t.amdgpu_metadata\n---\n{own_metadata}...\n\t.end_amdgpu_metadata\n"
        )
        passed = [word for word in entry.get(".args", ()) if not word[".value_kind"].startswith("hidden_")]
        kernels[name] = DeviceKernel(assembly, tuple((word[".offset"], word[".size"]) for word in passed))
    return kernels


def _bodies(listing: str) -> dict[str, str]:
    """Split objdump's listing by function, with the labels spelled as a compiler spells them."""
    listing = re.sub(r"(?m)\s*//.*|^\t\t\.\.\.$", "", listing)
    listing = re.sub(r"(?m)^<L(\d+)>:", r".LBB0_\1:", listing)
    listing = re.sub(r"(?m) L(\d+)$", r" .LBB0_\1", listing)
    _, *parts = re.split(r"(?m)^<(\S+)>:\n", listing)
    return {name: _unpadded(body) for name, body in zip(parts[::2], parts[1::2], strict=True)}


def _unpadded(body: str) -> str:
    """The filling between functions disassembles as instructions too; it follows the last jump."""
    lines = [line for line in body.splitlines() if line]
    while lines and lines[-1].split()[0] not in ("s_endpgm", "s_branch", "s_setpc_b64"):
        lines.pop()
    return "".join(f"{line}\n" for line in lines)
