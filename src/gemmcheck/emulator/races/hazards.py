"""Finds pairs of instructions that stand closer together than the hardware allows.

The hardware does not stall for these dependencies, so the compiler must put other instructions or `s_nop`
between them. The rules read the code alone, and cover every path through it, executed or not.
"""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from gemmcheck.amdgpu.architectures import Architecture, Mfma
from gemmcheck.emulator.decoding import decode
from gemmcheck.emulator.instruction import Instruction
from gemmcheck.emulator.operands import named
from gemmcheck.emulator.program import Program
from gemmcheck.emulator.state import VGPR0
from gemmcheck.emulator.trace import Trace

_VECTOR_REGISTERS = -1 << VGPR0
_EXEC = named("exec").mask
_WHAT_THE_SECOND_DOES = {
    "store-data": "overwrites the data of",
    "mfma-result": "uses a result register of",
    "mfma-accumulator": "adds to the result of",
    "mfma-source": "overwrites the accumulator input of",
    "valu-result": "reads the result of",
    "exec-mask": "runs under the EXEC mask from",
    "wmma-result": "uses a result register of",
    "wmma-source": "overwrites A or B of",
    "transcendental-result": "reads the result of",
    "transcendental-source": "overwrites the source of",
}
_ENOUGH = 100  # wait states, for any rule
_TRANSCENDENTAL = re.compile(r"v_(rcp|rsq|sqrt|exp|log|tanh)_")
# The vector instructions that may run beside each WMMA, by its type and depth. None runs beside an f32 one.
_SLOTS_BESIDE = {("f16", 32): 4, ("bf16", 32): 4, ("f8", 64): 1, ("f8", 128): 3, ("i8", 64): 8}


@dataclass(frozen=True, slots=True)
class _Use:
    """What the rules need to know about an instruction. Sets of registers are bit masks."""

    unit: str = "other"  # or "mfma", "wmma", "valu", "dot", "transcendental" or "memory"
    registers: int = 0  # all that it uses at issue
    writes: int = 0
    factors: int = 0  # an MFMA's A and B, or on CDNA5 all that a plain vector instruction reads
    held: int = 0  # what it goes on reading after its issue: such as an MFMA's C or a wide store's data
    held_for: int = 0
    busy_for: int = 0  # the wait states until anything may use what it writes
    passes: int = 0
    xdl: bool = False  # from CDNA3 on, f32 products take another path than the others, which are called XDL
    wait_states: int = 1  # that it provides itself


def check_hazards(program: Program, trace: Trace) -> None:
    architecture = program.architecture
    use_of = _use_on_cdna5 if architecture.is_cdna5 else _use_of
    uses, successors = [use_of(text, architecture) for text in program.texts], _successors(program)
    for first, use in enumerate(uses):
        if not (use.busy_for or use.held_for):
            continue
        for second, symptom, waited, needed in _too_close(first, uses, successors, architecture):
            message = (
                f"{{}} {_WHAT_THE_SECOND_DOES[symptom]} {{}} after {waited} of the {needed} "
                f"wait states that {architecture.name} needs"
            )
            facts: dict[str, object] = {"rule": "wait-states", "symptom": symptom}
            if architecture.is_cdna5:
                facts |= _circumstances(program, first, second, uses, successors)
            trace.report("race", message, facts, second, first)


def _too_close(
    first: int, uses: list[_Use], successors: list[list[int]], architecture: Architecture
) -> Iterator[tuple[int, str, int, int]]:
    for second, waited, unreplaced in _dependants(first, uses, successors):
        for symptom, needed in _demands(uses[first], uses[second], unreplaced, architecture):
            if waited < needed:
                yield second, symptom, waited, needed


def _circumstances(
    program: Program, first: int, second: int, uses: list[_Use], successors: list[list[int]]
) -> dict[str, bool]:
    """These tell LLVM's known oversights from any other."""
    lenient = [
        _Use() if form.lds_accesses and not form.mnemonic.startswith("ds_") else use
        for form, use in zip(program.forms, uses, strict=True)
    ]
    remaining = {each[0] for each in _too_close(first, lenient, successors, program.architecture)}
    return {
        "dual": bool(program.instructions[second].parts),
        "enough_with_lds_loads": second not in remaining,
    }


def _demands(
    first: _Use, second: _Use, unreplaced: int, architecture: Architecture
) -> Iterator[tuple[str, int]]:
    """Each rule that applies to the pair, with the wait states that it asks for."""
    if first.unit == "wmma" and second.unit == "wmma":
        if first.writes & second.factors:
            yield "wmma-result", first.busy_for
    elif first.unit == "wmma":
        if first.writes & second.registers:
            yield "wmma-result", first.held_for
        elif second.writes & first.held:
            yield "wmma-source", first.held_for
    elif first.unit == "transcendental":
        if second.unit == "valu" and first.writes & second.factors:
            yield "transcendental-result", first.busy_for
        elif second.unit == "valu" and second.writes & first.held:
            yield "transcendental-source", first.busy_for
    elif first.unit == "memory" and second.unit != "memory":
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


def _successors(program: Program) -> list[list[int]]:
    successors = [[number + 1] for number in range(len(program.instructions))]
    for block in program.blocks:
        successors[block.numbers[-1]] = [program.blocks[each].numbers.start for each in block.successors]
    return successors


@functools.lru_cache(maxsize=1 << 15)
def _use_on_cdna5(text: str, architecture: Architecture) -> _Use:
    """Only vector ALU instructions count as wait states, and only they can come too early."""
    instruction = decode(text, architecture)
    form = instruction.form
    if not form.mnemonic.startswith("v_"):
        return _Use(wait_states=_ENOUGH * (form.waits is not None and form.waits.get("va_vdst") == 0))
    reads, writes = (instruction.mask_of(each) & _VECTOR_REGISTERS for each in (form.reads, form.writes))
    if (matrix := architecture.mfma.get(form.mnemonic)) and (
        slots := _SLOTS_BESIDE.get((matrix.dtype, matrix.depth))
    ):
        factors = instruction.operands[1].mask | instruction.operands[2].mask
        # It outlasts an earlier one: https://github.com/llvm/llvm-project/pull/213201
        return _Use("wmma", reads | writes, writes, factors, factors, slots, slots + 1, wait_states=_ENOUGH)
    if _TRANSCENDENTAL.match(form.mnemonic):
        return _Use("transcendental", reads | writes, writes, held=reads, busy_for=1)
    return _Use("valu", reads | writes, writes, factors=reads) if not matrix else _Use()


@functools.lru_cache(maxsize=1 << 15)
def _use_of(text: str, architecture: Architecture) -> _Use:
    instruction = decode(text, architecture)
    mnemonic, registers = instruction.form.mnemonic, instruction.touches & _VECTOR_REGISTERS
    if mnemonic == "s_nop":
        return _Use(wait_states=int(text.split()[1], 0) % 16 + 1)
    if mnemonic in architecture.mfma:
        return _use_of_mfma(instruction, architecture.mfma[mnemonic], architecture)
    if mnemonic.endswith(("store_dwordx3", "store_dwordx4")):
        return _use_of_wide_store(instruction, architecture)
    if instruction.form.queue:
        return _Use("memory", registers | instruction.loads, instruction.loads)
    if not mnemonic.startswith("v_") or mnemonic == "v_nop":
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
