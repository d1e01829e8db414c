"""Decodes one line of assembly. The first line of each form generates the code that all of them use."""

import functools
import re
import struct
from collections.abc import Sequence
from dataclasses import replace

from gemmcheck.amdgpu.architectures import Architecture
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import IMMEDIATES, Form, Instruction, Statement, split_encoding
from gemmcheck.emulator.isa import control, decoder_of
from gemmcheck.emulator.operands import Operand, constant_address, operand_parser
from gemmcheck.emulator.state import SPARE
from gemmcheck.emulator.waves import Wave, handler

_FIELDS = [struct.Struct(f"{count}q{8 * (5 - count)}x2q") for count in range(6)]  # as in a `ROW`
_CLUSTER_ID = re.compile(r"(\w+), hwreg\(HW_REG_(?:WAVE_)?IB_STS2, 6, 4\)")
_forms: dict[tuple[object, ...], Form] = {}


@functools.lru_cache(maxsize=1 << 16)
def decode(text: str, architecture: Architecture) -> Instruction:
    mnemonic, _, rest = text.partition(" ")
    try:
        if mnemonic in control.DECODERS or not rest:
            label = rest if mnemonic in control.BRANCHES else ""
            words = () if label else tuple(rest.split())
            form = _forms.get((architecture, mnemonic, words)) or _new_form(architecture, mnemonic, words, [])
            return Instruction(form, (), _FIELDS[0].pack(0, 0), 0, label)
        if mnemonic.startswith("v_dual_"):
            return _pair(text, architecture)
        if mnemonic == "s_getreg_b32" and architecture.is_cdna5 and (match := _CLUSTER_ID.fullmatch(rest)):
            return decode(f"s_mov_b32 {match[1]}, 0", architecture)  # no launch here has clusters
        texts = rest.split(", ")
        texts[-1], _, suffix = texts[-1].partition(" ")
        return _instruction(architecture, mnemonic, [*map(operand_parser(architecture), texts)], suffix)
    except (Unsupported, KeyError, ValueError, IndexError, TypeError, struct.error) as error:
        if decoder_of(split_encoding(mnemonic)[0], architecture) is None and " :: " not in text:
            raise Unsupported(f"the emulator does not know the instruction `{text}`") from None
        raise Unsupported(f"the emulator does not understand `{text}`: {error}") from None


def _instruction(
    architecture: Architecture, mnemonic: str, operands: list[Operand], suffix: str
) -> Instruction:
    modifiers, immediates = _modifiers(suffix)
    key: tuple[object, ...] = (architecture, mnemonic, modifiers)
    places, registers = [], 0
    for operand in operands:
        key += (operand.shape,)
        places.append(operand.offset)
        registers |= operand.mask
    form = _forms.get(key) or _new_form(architecture, mnemonic, modifiers, operands)
    for slot, kind in form.constants.items():
        places[slot] = constant_address(operands[slot], kind)
    return Instruction(form, operands, _FIELDS[len(places)].pack(*places, *immediates), registers)


def _alone(half: str) -> str:
    """One half of a dual instruction, as the ordinary one that computes the same."""
    text = half.replace("v_dual_", "v_")
    if text.startswith("v_bitop2_b32"):
        return re.sub(r"v_bitop2_b32 (\S+ \S+ \S+)", r"v_bitop3_b32 \1, 0", text)
    return f"{text}, vcc_lo" if text.startswith("v_cndmask") and text.count(",") == 2 else text


def _pair(text: str, architecture: Architecture) -> Instruction:
    """Both halves read their sources before either writes."""
    halves = [_alone(each) for each in text.split(" :: ")]
    x, y = (decode(each, architecture) for each in halves)
    parts, result = [x, y], x.operands[0]
    if any(each.mask & result.mask for each in y.operands):
        if result.count > 1 or any(each.count > 1 and each.mask & result.mask for each in y.operands):
            raise Unsupported("halves of 64 bits that depend on each other")
        spare = replace(result, register=SPARE)
        sources = [replace(each, register=SPARE) if each.mask == result.mask else each for each in y.operands]
        mnemonic, *words = halves[1].split()
        copy = _instruction(architecture, "v_mov_b32", [spare, result], "")
        parts = [copy, x, _instruction(architecture, mnemonic, sources, " ".join(words[len(sources) :]))]
    reads, writes = (
        tuple(operand for each in (x, y) for operand in each.registers_of(getattr(each.form, use)))
        for use in ("reads", "writes")
    )
    registers = functools.reduce(int.__or__, (each.registers for each in parts))
    return Instruction(Form("v_dual", None, reads, writes), (), b"", registers, parts=parts)


@functools.lru_cache(maxsize=1 << 14)
def _modifiers(text: str) -> tuple[tuple[str, ...], list[int]]:
    """The modifiers without the values of those that a row holds, and these values."""
    modifiers, immediates = [], [0, 0]
    for modifier in text.split():
        name, _, value = modifier.partition(":")
        if name in IMMEDIATES and re.fullmatch(r"-?(\d+|0x[0-9a-f]+)", value):
            immediates[IMMEDIATES[name]], modifier = int(value, 0), name
        modifiers.append(modifier)
    return tuple(modifiers), immediates


def _new_form(
    architecture: Architecture, mnemonic: str, modifiers: tuple[str, ...], operands: Sequence[Operand]
) -> Form:
    written, encoding = split_encoding(mnemonic)
    name, decoder = decoder_of(written, architecture) or (written, None)
    if decoder is None:
        raise Unsupported("an unknown instruction")
    statement = Statement(name, encoding, operands, modifiers, architecture)
    form = statement.form

    def execute(wave: Wave) -> None:
        decoder(statement, wave)
        form.reads, form.writes, form.constants = tuple(wave.reads), tuple(wave.writes), wave.constants

    code = handler(architecture, execute)
    if statement.modifiers:
        raise Unsupported(f"the modifier {', '.join(statement.modifiers)}")
    if statement.encoding in ("_sdwa", "_dpp"):
        raise Unsupported(f"the encoding {statement.encoding}")
    form.code = code if form.has_effect else None
    _forms[(architecture, mnemonic, modifiers, *[each.shape for each in operands])] = form
    return form
