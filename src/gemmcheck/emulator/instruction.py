"""A line of assembly before and after decoding."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gemmcheck.amdgpu.architectures import Architecture
from gemmcheck.emulator.arrays import Array
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.operands import Operand, parse_operand
from gemmcheck.emulator.waves import Waves

Execute = Callable[[Waves], None]
Definition = tuple[str, Callable[..., Any]]  # "result types < source types", and what each lane computes


@dataclass(slots=True)
class Instruction:
    execute: Execute | None = None
    touches: int = 0  # the registers that it uses at issue, as a bit mask
    # Memory instructions finish later, and waits say when.
    queue: str | None = None  # "vector", "lds" or "scalar"
    loads: int = 0  # the registers that it fills when it finishes
    waits: dict[str, int] | None = None  # counter -> the operations that may stay outstanding
    polls: bool = False  # it sees what other workgroups write, so a wave may wait on it in a loop
    # These end a block.
    flow: str | None = None  # "branch", "barrier", "end" or "trap"
    label: str = ""
    condition: Callable[[Waves], Array] | None = None


class Statement:
    """Decoders take the modifiers that they understand. One that is left over is unsupported."""

    def __init__(self, text: str, architecture: Architecture) -> None:
        self.architecture = architecture
        mnemonic, _, self.rest = text.partition(" ")
        self.encoding = mnemonic[mnemonic.rindex("_") :] if mnemonic.endswith(_ENCODINGS) else ""
        self.mnemonic = mnemonic.removesuffix(self.encoding)
        self.modifiers: dict[str, str] = {}
        self.mask = 0

    def operands(self, *counts: int) -> list[Operand]:
        """Parses the operands, of which there must be one of these numbers."""
        *texts, last = self.rest.split(", ")
        last, *modifiers = last.split()
        operands = [*map(parse_operand, texts), parse_operand(last)]
        if len(operands) not in counts:
            raise Unsupported(f"{len(operands)} operands")
        for modifier in modifiers:
            name, _, value = modifier.partition(":")
            self.modifiers[name] = value
        for operand in operands:
            self.mask |= operand.mask
        return operands

    def flag(self, name: str) -> bool:
        return self.modifiers.pop(name, None) is not None

    def number(self, name: str, default: int = 0) -> int:
        return int(self.modifiers.pop(name), 0) if name in self.modifiers else default

    def numbers(self, name: str, default: list[int]) -> list[int]:
        if name not in self.modifiers:
            return default
        return [int(value) for value in re.findall(r"\d+", self.modifiers.pop(name))]

    def needs(self, feature: str, *, present: bool = True) -> None:
        if (feature in self.architecture.features) != present:
            raise Unsupported(f"not an instruction of {self.architecture.name}")


_ENCODINGS = ("_e32", "_e64", "_sdwa", "_dpp")
Decoder = Callable[[Statement], Instruction]


def needing(feature: str, decoders: dict[str, Decoder], *, present: bool = True) -> dict[str, Decoder]:
    """The same decoders, only for architectures with the feature, or only for those without it."""

    def decode(statement: Statement) -> Instruction:
        statement.needs(feature, present=present)
        return decoders[statement.mnemonic](statement)

    return dict.fromkeys(decoders, decode)
