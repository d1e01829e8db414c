"""A line of assembly before and after decoding.

Lines that differ only in their registers, constants and offsets have one *form*, and share its code.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gemmcheck.amdgpu.architectures import Architecture, Queue
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.operands import Operand
from gemmcheck.emulator.waves import Wave
from gemmcheck.native.function import NativeFunction
from gemmcheck.native.values import Value

Definition = tuple[str, Callable[..., Any]]  # "result types < source types", and what each lane computes
IMMEDIATES = {"offset": 0, "offset0": 0, "offset1": 1}  # the modifiers that a row holds, and where


@dataclass(eq=False)
class Form:
    """A decoder says here what its instruction does beside computing."""

    mnemonic: str
    code: NativeFunction | None = None
    # What the code was seen to use: operands, and the kind of value that each constant is read as.
    reads: tuple[Operand, ...] = ()
    writes: tuple[Operand, ...] = ()
    constants: dict[int, str] = field(default_factory=dict)
    has_effect: bool = True
    # Memory instructions finish later, and waits say when.
    queue: Queue | None = None
    loads: Operand | None = None  # what it fills when it finishes
    stores: Operand | None = None  # the data that it sends to global memory
    # The size of each, or 0 for a whole tile, and whether it writes.
    lds_accesses: list[tuple[int, bool]] = field(default_factory=list)
    waits: dict[str, int] | None = None  # counter -> the operations that may stay outstanding
    polls: bool = False  # it sees what other workgroups write, so a wave may wait on it in a loop
    sets_saturation: bool = False
    flow: str | None = None  # "jump", "branch", "barrier", "end" or "trap", each of which ends a block


@dataclass(slots=True)
class Instruction:
    form: Form
    operands: Sequence[Operand]
    fields: bytes  # its row, after the handler
    registers: int  # all that it names, as a bit mask
    label: str = ""
    parts: Sequence["Instruction"] = ()  # which are executed in its place

    def mask_of(self, operands: Sequence[Operand]) -> int:
        """The registers that some of its form's operands stand for."""
        mask = 0
        for each in operands:
            if each.count:
                first = each.register if each.slot is None else self.operands[each.slot].register
                mask |= (1 << each.count) - 1 << first
        return mask

    def registers_of(self, operands: Sequence[Operand]) -> list[Operand]:
        """The same as `mask_of`, as operands that do not depend on a row."""
        return [each if each.slot is None else self.operands[each.slot] for each in operands]

    @property
    def loads(self) -> int:
        return self.mask_of([self.form.loads]) if self.form.loads else 0

    @property
    def touches(self) -> int:
        """The registers that it uses at issue."""
        if self.form.loads is None:
            return self.registers
        return self.mask_of([each for each in self.form.reads if each.slot is not None])


class Statement:
    """Decoders take the modifiers that they understand. One that is left over is unsupported."""

    def __init__(
        self,
        mnemonic: str,
        encoding: str,
        operands: Sequence[Operand],
        modifiers: Sequence[str],
        architecture: Architecture,
    ) -> None:
        self.architecture = architecture
        self.mnemonic, self.encoding = mnemonic, encoding
        self.modifiers = dict(each.partition(":")[::2] for each in modifiers)
        self.form = Form(self.mnemonic)
        self._operands = [replace(each, slot=slot) for slot, each in enumerate(operands)]

    def operands(self, *counts: int) -> list[Operand]:
        """There must be one of these numbers of them."""
        if len(self._operands) not in counts:
            raise Unsupported(f"{len(self._operands)} operands")
        return list(self._operands)

    def flag(self, name: str) -> bool:
        return self.modifiers.pop(name, None) is not None

    def number(self, name: str, default: int = 0) -> int:
        return int(self.modifiers.pop(name), 0) if name in self.modifiers else default

    def numbers(self, name: str, default: list[int]) -> list[int]:
        if name not in self.modifiers:
            return default
        return [int(value) for value in re.findall(r"\d+", self.modifiers.pop(name))]

    def immediate(self, wave: Wave, name: str = "offset") -> Value:
        if self.modifiers.pop(name, ""):
            raise Unsupported(f"this {name}")
        return wave.immediate(IMMEDIATES[name])

    def enqueue(self, sort: str, loads: Operand | None = None) -> None:
        """Says that it is a memory instruction of this sort, and what it fills when it finishes."""
        self.form.queue, self.form.loads = self.architecture.wave.queues[sort], loads

    def needs(self, feature: str, *, present: bool = True) -> None:
        if (feature in self.architecture.features) != present:
            raise Unsupported(f"not an instruction of {self.architecture.name}")


def split_encoding(mnemonic: str) -> tuple[str, str]:
    encoding = (
        mnemonic[mnemonic.rindex("_") :] if mnemonic.endswith(("_e32", "_e64", "_sdwa", "_dpp")) else ""
    )
    return mnemonic.removesuffix(encoding).removesuffix("_e64"), encoding


Decoder = Callable[[Statement, Wave], None]


def needing(feature: str, decoders: dict[str, Decoder], *, present: bool = True) -> dict[str, Decoder]:
    """The same decoders, only for architectures with the feature, or only for those without it."""

    def decode(statement: Statement, wave: Wave) -> None:
        statement.needs(feature, present=present)
        decoders[statement.mnemonic](statement, wave)

    return dict.fromkeys(decoders, decode)
