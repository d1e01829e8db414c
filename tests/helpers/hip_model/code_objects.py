"""One kernel of a code object that ROCr has loaded, as the text that the emulator reads."""

import functools
import os
import re
import tempfile
from pathlib import Path
from urllib.parse import unquote

from gemmcheck.ck.folders import run_tool

_TOOLS = Path(os.environ.get("HIP_MODEL_TOOLS", ""))
_LINE = re.compile(r"^\t(\w.*?)\s*// (\w+): (\w+)", re.MULTILINE)  # the text, the address and the first word


class CodeObject:
    def __init__(self, uri: str, process: int) -> None:
        self._file = tempfile.NamedTemporaryFile(suffix=".co")  # noqa: SIM115
        self._file.write(_content(uri, process))
        self._file.flush()
        symbols = run_tool(
            _TOOLS / "llvm-nm", "--dynamic", "--defined-only", self._file.name, purpose="llvm-nm"
        )
        self._symbols = {name: int(address, 16) for address, _, name in map(str.split, symbols.splitlines())}

    def name_at(self, descriptor: int) -> str | None:
        found = (name[:-3] for name, at in self._symbols.items() if at == descriptor and name.endswith(".kd"))
        return next(found, None)

    @functools.cache  # noqa: B019
    def text(self, name: str) -> str:
        """The instructions and the descriptor. Hand-written kernels have no size, so the next one ends it."""
        start = self._symbols[name]
        later = [at for at in self._symbols.values() if at > start]
        span = [f"--start-address={start}", *[f"--stop-address={min(later, default=0)}"] * bool(later)]
        code = _with_labels(self._dump("--disassemble", "--no-leading-addr", "--no-show-raw-insn", *span))
        descriptor = self._dump("--disassemble-all", "--section=.rodata", f"--disassemble-symbols={name}.kd")
        return f"\n{name}:\n{code}{descriptor[descriptor.index('.amdhsa_kernel') :]}"

    def _dump(self, *options: str) -> str:
        return run_tool(_TOOLS / "llvm-objdump", *options, self._file.name, purpose="llvm-objdump")


def _content(uri: str, process: int) -> bytes:
    """From the process's memory, since a CK library's file is deleted once it is loaded."""
    place, offset, size = re.fullmatch(r"(.*)#offset=(\w+)&size=(\w+)", uri).groups()
    address = int(offset, 0)
    if place.startswith("file://"):
        for line in Path(f"/proc/{process}/maps").read_text().splitlines():
            low, high, at = (int(each, 16) for each in re.match(r"(\w+)-(\w+) \S+ (\w+)", line).groups())
            if unquote(place.removeprefix("file://")) in line and at <= int(offset, 0) < at + high - low:
                address = low + int(offset, 0) - at
    with open(f"/proc/{process}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), int(size, 0), address)


def _with_labels(listing: str) -> str:
    """Branches get labels. The emulator has no program counter, so a long jump becomes a branch too.

    Such a jump reads the counter, adds a constant to it, and sets it.
    """
    lines = {int(address, 16): [text, int(word, 16)] for text, address, word in _LINE.findall(listing)}
    while lines and not lines[max(lines)][0].startswith(("s_endpgm", "s_branch", "s_setpc")):
        lines.popitem()  # filling
    targets, far = set(), None
    for address, line in lines.items():
        text, word = line
        if re.match(r"s_c?branch", text):
            target = address + 4 + 4 * ((word & 0xFFFF ^ 0x8000) - 0x8000)
        elif text.startswith("s_getpc_b64") and (added := _constant_added(lines[address + 4][0])) is not None:
            line[0], far = f"s_mov_b64 {text.split()[1]}, 0", address + 4 + added
            continue
        elif text.startswith("s_setpc_b64") and far is not None:
            text, target, far = "s_branch", far, None
        else:
            continue
        line[0] = f"{text.split()[0]} .LBB_{target}"
        targets.add(target)
    return "".join(f".LBB_{at}:\n" * (at in targets) + f"\t{text}\n" for at, (text, _) in lines.items())


def _constant_added(text: str) -> int | None:
    found = re.fullmatch(r"s_add_i32 s\d+, (\w+), (\w+)", text)
    return found and (int(found[1], 0) + int(found[2], 0) + 2**31) % 2**32 - 2**31
