"""Finds pairs of instructions that stand closer together than the hardware allows.

The hardware does not stall for these dependencies, so the compiler must put other instructions or `s_nop`
between them. The rules read the code alone, and cover every path through it, executed or not.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

from gemmcheck.amdgpu.architectures import ARCHITECTURES, Architecture, Mfma
from gemmcheck.amdgpu.assembly import KernelText
from gemmcheck.emulator.decoding import decode
from gemmcheck.emulator.instruction import Instruction
from gemmcheck.emulator.operands import parse_operand
from gemmcheck.emulator.state import VGPR0
from gemmcheck.emulator.trace import Trace

_VECTOR_REGISTERS = -1 << VGPR0
_EXEC = parse_operand("exec").mask
_WHAT_THE_SECOND_DOES = {
    "store-data": "overwrites the data of",
    "mfma-result": "uses a result register of",
    "mfma-accumulator": "adds to the result of",
    "mfma-source": "overwrites the accumulator input of",
    "valu-result": "reads the result of",
    "exec-mask": "runs under the EXEC mask from",
}


@dataclass(frozen=True, slots=True)
class _Use:
    """What the rules need to know about an instruction. Sets of registers are bit masks."""

    unit: str = "other"  # or "mfma", "valu", "dot" or "memory"
    registers: int = 0  # all that it uses at issue
    writes: int = 0
    factors: int = 0  # an MFMA's A and B
    held: int = 0  # what it goes on reading after its issue: an MFMA's C, or a wide store's data
    held_for: int = 0
    busy_for: int = 0  # the wait states until anything may use what it writes
    passes: int = 0
    xdl: bool = False  # from CDNA3 on, f32 products take another path than the others, which are called XDL
    wait_states: int = 1  # that it provides itself


def check_hazards(kernel: KernelText, architecture: Architecture, trace: Trace) -> None:
    uses = [_use_of(text, architecture.name) for text in kernel.instructions]
    successors = _successors(kernel, architecture)
    for first, use in enumerate(uses):
        if not (use.busy_for or use.held_for):
            continue
        for second, waited, unreplaced in _dependants(first, uses, successors):
            for symptom, needed in _demands(use, uses[second], unreplaced, architecture):
                if waited < needed:
                    message = (
                        f"{{}} {_WHAT_THE_SECOND_DOES[symptom]} {{}} after {waited} of the {needed} "
                        f"wait states that {architecture.name} needs"
                    )
                    trace.report("race", message, {"rule": "wait-states", "symptom": symptom}, second, first)


def _demands(
    first: _Use, second: _Use, unreplaced: int, architecture: Architecture
) -> Iterator[tuple[str, int]]:
    """Each rule that applies to the pair, with the wait states that it asks for."""
    if first.unit == "memory" and second.unit != "memory":
        if second.writes & first.held:
            yield "store-data", first.held_for
    elif first.unit == "valu" and second.unit == "mfma":
        if unreplaced & (second.factors | second.held):
            yield "valu-result", first.busy_for
        if unreplaced & _EXEC:
            yield "exec-mask", first.busy_for
    elif first.unit == "mfma" and second.unit == "mfma":
        if unreplaced & second.factors:
            yield "mfma-result", first.busy_for
        if unreplaced & second.held:
            yield "mfma-accumulator", _until_accumulating(first, second, architecture)
    elif first.unit == "mfma":
        if unreplaced & second.registers:
            yield "mfma-result", first.busy_for
        elif second.writes & first.held:
            yield "mfma-source", first.held_for


def _until_accumulating(first: _Use, second: _Use, architecture: Architecture) -> int:
    cdna3, cdna4 = ("cdna3" in architecture.features), ("cdna4" in architecture.features)
    if second.held == first.writes:  # the matrix core forwards a whole result to itself
        return 2 if cdna3 and first.passes == 2 else 0
    if not cdna3:
        return first.passes
    if not first.xdl:
        return 0 if second.xdl else first.passes
    return first.passes + 1 + (cdna4 and (second.xdl or first.passes > 2))


def _dependants(first: int, uses: list[_Use], successors: list[list[int]]) -> Iterator[tuple[int, int, int]]:
    """The instructions that can follow soon and share a register with it.

    Each comes with the wait states in between, and those results of the first that still stand.
    """
    use = uses[first]
    window, watched = max(use.busy_for, use.held_for), use.writes | use.held
    paths = [(number, 0, use.writes) for number in successors[first]]
    seen = set()
    while paths:
        number, waited, unreplaced = path = paths.pop()
        if path in seen:
            continue
        seen.add(path)
        later = uses[number]
        if later.registers & watched:
            yield path
            unreplaced &= ~later.writes
        if (waited := waited + later.wait_states) < window:
            paths += [(each, waited, unreplaced) for each in successors[number]]


def _successors(kernel: KernelText, architecture: Architecture) -> list[list[int]]:
    successors = []
    for number, text in enumerate(kernel.instructions):
        instruction = decode(text, architecture.name)
        following = [] if instruction.form.flow in ("end", "trap", "jump") else [number + 1]
        if instruction.label:
            following.append(kernel.labels[instruction.label])
        successors.append([each for each in following if each < len(kernel.instructions)])
    return successors


@functools.lru_cache(maxsize=1 << 15)
def _use_of(text: str, name: str) -> _Use:
    architecture, instruction = ARCHITECTURES[name], decode(text, name)
    mnemonic, registers = instruction.form.mnemonic, instruction.touches & _VECTOR_REGISTERS
    if mnemonic == "s_nop":
        return _Use(wait_states=int(text.split()[1], 0) % 16 + 1)
    if mnemonic in architecture.mfma:
        return _use_of_mfma(instruction, architecture.mfma[mnemonic], architecture)
    if mnemonic.endswith(("store_dwordx3", "store_dwordx4")):
        return _use_of_wide_store(instruction, architecture)
    if instruction.form.queue:
        return _Use("memory", registers | instruction.loads, instruction.loads)
    if not mnemonic.startswith("v_"):
        return _Use()
    writes = sum({each.mask for each in instruction.operands[: 2 if "swap" in mnemonic else 1]})
    if mnemonic.startswith("v_cmpx") or writes & _EXEC:
        return _Use("valu", registers, _EXEC, busy_for=4)
    if mnemonic.startswith("v_dot"):
        return _Use("dot", registers, writes)
    return _Use("valu", registers, writes & _VECTOR_REGISTERS, busy_for=2)


def _use_of_mfma(instruction: Instruction, form: Mfma, architecture: Architecture) -> _Use:
    cdna3, cdna4 = (feature in architecture.features for feature in ("cdna3", "cdna4"))
    result, a, b, c = (operand.mask for operand in instruction.operands)
    xdl = cdna3 and form.dtype != "f32"
    passes = max(2, form.size // (4 if xdl else 2)) * (2 if form.size * form.depth == 2048 else 1)  # f8f6f4
    is_cdna3_f32 = cdna3 and not xdl
    return _Use(
        "mfma",
        registers=result | a | b | c | _EXEC,
        writes=result,
        factors=a | b,
        held=c,
        held_for=0 if is_cdna3_f32 else passes - 1,
        busy_for=passes + 2 if is_cdna3_f32 else passes + 3 + (cdna4 and passes > 2),
        passes=passes,
        xdl=xdl,
    )


def _use_of_wide_store(instruction: Instruction, architecture: Architecture) -> _Use:
    """AMD's manuals exempt a buffer store with an SGPR offset, but gfx950 has corrupted its data.

    See https://github.com/llvm/llvm-project/pull/197267, which gives gfx942 the same wait state.
    """
    operands = instruction.operands
    is_buffer = instruction.form.mnemonic.startswith("buffer_")
    has_sgpr_offset = is_buffer and operands[3].count > 0
    held_for = 1 + ("cdna3" in architecture.features) - has_sgpr_offset
    data = operands[0 if is_buffer else 1].mask
    return _Use("memory", instruction.registers & _VECTOR_REGISTERS, held=data, held_for=held_for)
