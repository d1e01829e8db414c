"""CDNA5's register banks.

An instruction has room for the numbers of 256 vector registers. To reach all 1,024, `s_set_vgpr_msb` chooses
a bank for each of four roles: the three sources and the destination. Compilers set them so that every path
to an instruction agrees, so the whole numbers can be worked out before the kernel runs.
"""

import functools
import re

from gemmcheck.amdgpu.assembly import KernelText
from gemmcheck.emulator.faults import Unsupported

_SET, _SET_MODE = "s_set_vgpr_msb", "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE"
_DESTINATION = 3  # the roles count the pairs of bits in its operand, and the sources come first
_UNDECIDED = -1
_COMMENT = re.compile(r" ?/\*.*?\*/")  # what the compiler meant, which the hardware never sees
_VECTOR = re.compile(r"(?<![\w.])v(?:(\d+)|\[(\d+):(\d+)\])")
_HAS_NO_DESTINATION = re.compile(r"v_cmpx|ds_store|(global|scratch)_(store|prefetch)")
_HAS_TWO_DESTINATIONS = re.compile(r"v_\w+_co_|v_div_scale")


def with_whole_numbers(kernel: KernelText) -> tuple[str, ...]:
    """The kernel's instructions, with registers such as v700."""
    return tuple(map(_in_banks, kernel.instructions, _banks_before_each(kernel)))


def _banks_before_each(kernel: KernelText) -> list[int]:
    texts = kernel.instructions
    found: list[int | None] = [None] * len(texts)
    paths = [(0, 0)]
    while paths:
        number, banks = paths.pop()
        while number < len(texts) and found[number] not in (banks, _UNDECIDED):
            banks = found[number] = banks if found[number] is None else _UNDECIDED
            mnemonic, _, rest = texts[number].partition(" ")
            if mnemonic == _SET:
                wanted, may_be_dropped = int(rest, 0) & 0xFF, texts[number - 1].startswith(_SET_MODE)
                banks = _UNDECIDED if may_be_dropped and wanted != banks else wanted
            elif texts[number].startswith(_SET_MODE):
                banks = _banks_in_mode(rest)
            elif rest in kernel.labels:
                paths.append((kernel.labels[rest], banks))
            if mnemonic in ("s_branch", "s_endpgm"):
                break
            number += 1
    return [each or 0 for each in found]


@functools.lru_cache(maxsize=1 << 15)
def _in_banks(text: str, banks: int) -> str:
    text = _COMMENT.sub("", text)
    if not banks or not _VECTOR.search(text):
        return text
    if banks == _UNDECIDED:
        raise Unsupported(f"the register banks of `{text}` depend on the path to it, or on timing")
    return " :: ".join(_one_in_banks(half, banks) for half in text.split(" :: "))


def _banks_in_mode(text: str) -> int:
    """A write to any field of MODE sets the banks too: https://github.com/llvm/llvm-project/pull/174681"""
    bits = int(text.rpartition(" ")[2], 0) >> 12 & 0xFF  # here the destination comes first
    return bits >> 2 | (bits & 3) << 2 * _DESTINATION


def _one_in_banks(text: str, banks: int) -> str:
    mnemonic, _, rest = text.partition(" ")
    operands = rest.split(", ")
    returns_nothing = mnemonic.startswith("global_atomic") and len(operands) == 3
    destinations = 0 if _HAS_NO_DESTINATION.match(mnemonic) or returns_nothing else 1
    roles = [_DESTINATION] * (destinations + bool(_HAS_TWO_DESTINATIONS.match(mnemonic))) + [0, 1, 2]
    for index, role in enumerate(roles[: len(operands)]):
        operands[index] = _VECTOR.sub(
            functools.partial(_moved, 256 * (banks >> 2 * role & 3)), operands[index]
        )
    return f"{mnemonic} {', '.join(operands)}"


def _moved(by: int, match: re.Match[str]) -> str:
    return f"v{int(match[1]) + by}" if match[1] else f"v[{int(match[2]) + by}:{int(match[3]) + by}]"
