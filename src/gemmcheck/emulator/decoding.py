"""Decodes one line of assembly. The first line of each form generates the code that all of them use."""

import functools
import re
import struct
from collections.abc import Sequence

from gemmcheck.amdgpu.architectures import ARCHITECTURES
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import IMMEDIATES, Form, Instruction, Statement, split_encoding
from gemmcheck.emulator.isa import DECODERS, control
from gemmcheck.emulator.operands import Operand, constant_address, parse_operand
from gemmcheck.emulator.waves import Wave, handler

_FIELDS = [struct.Struct(f"{count}q{8 * (5 - count)}x2q") for count in range(6)]  # as in a `ROW`
_forms: dict[tuple[object, ...], Form] = {}


@functools.lru_cache(maxsize=1 << 16)
def decode(text: str, architecture: str) -> Instruction:
    mnemonic, _, rest = text.partition(" ")
    try:
        if mnemonic in control.DECODERS or not rest:
            label = rest if mnemonic in control.BRANCHES else ""
            words = () if label else tuple(rest.split())
            form = _forms.get((architecture, mnemonic, words)) or _new_form(architecture, mnemonic, words, [])
            return Instruction(form, (), _FIELDS[0].pack(0, 0), 0, label)
        texts = rest.split(", ")
        texts[-1], _, suffix = texts[-1].partition(" ")
        operands = [*map(parse_operand, texts)]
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
    except (Unsupported, KeyError, ValueError, IndexError, struct.error) as error:
        if split_encoding(mnemonic)[0] not in DECODERS:
            raise Unsupported(f"the emulator does not know the instruction `{text}`") from None
        raise Unsupported(f"the emulator does not understand `{text}`: {error}") from None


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
    architecture: str, mnemonic: str, modifiers: tuple[str, ...], operands: Sequence[Operand]
) -> Form:
    statement = Statement(mnemonic, operands, modifiers, ARCHITECTURES[architecture])
    form = statement.form

    def execute(wave: Wave) -> None:
        DECODERS[statement.mnemonic](statement, wave)
        form.reads, form.writes, form.constants = tuple(wave.reads), tuple(wave.writes), wave.constants

    code = handler(execute)
    if statement.modifiers:
        raise Unsupported(f"the modifier {', '.join(statement.modifiers)}")
    if statement.encoding in ("_sdwa", "_dpp"):
        raise Unsupported(f"the encoding {statement.encoding}")
    form.code = code if form.has_effect else None
    _forms[(architecture, mnemonic, modifiers, *[each.shape for each in operands])] = form
    return form
