"""A kernel as basic blocks, and as the table of rows that the generated code walks through."""

import functools
import itertools
import operator
import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gemmcheck.amdgpu.architectures import MATRIX_PREFIXES, Architecture
from gemmcheck.amdgpu.assembly import KernelText
from gemmcheck.emulator.banks import with_whole_numbers
from gemmcheck.emulator.decoding import decode
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Instruction
from gemmcheck.emulator.isa import control
from gemmcheck.emulator.state import EXEC, M0, ROW, VCC, VGPR0
from gemmcheck.emulator.waves import Shared
from gemmcheck.native.statements import address_of

__all__ = ["BasicBlock", "Program", "Rows", "decode", "decode_kernel"]

_IMPLIED = 3 << EXEC | 3 << VCC | 1 << M0 | 1 << VGPR0
_OWN_ROW = struct.Struct("2q48x")  # a handler and its operand
_GIVES_16_BITS = re.compile(r"v_cvt_\w*f16_\w+|v_(?!cvt|cmp|mfma|wmma|dot|pack|fma_mix_)\w+_b?f16")
COUNTS = ("total", "mfma", "memory")


@dataclass(frozen=True)
class BasicBlock:
    numbers: range  # of its instructions
    flow: str | None
    target: int  # the block that its branch leads to
    successors: tuple[int, ...]


class Program:
    def __init__(self, kernel: KernelText, architecture: Architecture) -> None:
        """Refuses a kernel with anything unknown in it, executed or not."""
        self.architecture = architecture
        self.texts = with_whole_numbers(kernel) if architecture.is_cdna5 else kernel.instructions
        self.instructions = instructions = [decode(text, architecture) for text in self.texts]
        self.forms = forms = [each.form for each in instructions]
        after_flow = [number for number, form in enumerate(forms, 1) if form.flow]
        bounds = sorted({0, *kernel.labels.values(), *after_flow, len(forms)})
        block_at = {start: index for index, start in enumerate(bounds)}
        self.blocks = []
        for index, (start, end) in enumerate(itertools.pairwise(bounds)):
            label, flow = instructions[end - 1].label, forms[end - 1].flow
            if label and label not in kernel.labels:
                raise Unsupported(f"a branch to {label}, which is not in the kernel")
            target = block_at[kernel.labels[label]] if label else -1
            successors = [target] * bool(label) + [index + 1] * (flow not in ("jump", "end", "trap"))
            inside = tuple(each for each in successors if each < len(bounds) - 1)
            self.blocks.append(BasicBlock(range(start, end), flow, target, inside))
        distinct = set(forms)
        names = sorted({form.mnemonic for form in distinct})
        narrowing = list(filter(_GIVES_16_BITS.fullmatch, names))
        if narrowing and any(form.sets_saturation for form in distinct):
            raise Unsupported(f"the emulator does not model {narrowing[0]} with saturation turned on")
        self.polls = any(form.polls for form in distinct)
        sorts = {
            form: bytes([1, form.mnemonic.startswith(MATRIX_PREFIXES), bool(form.queue)]) for form in distinct
        }
        by_sort = np.frombuffer(b"".join(map(sorts.__getitem__, forms)), np.uint8)
        # For each block, how many of its instructions are of each sort in `COUNTS`.
        self.counts = np.add.reduceat(by_sort.reshape(-1, len(COUNTS)), bounds[:-1], dtype=np.int64)
        used = functools.reduce(operator.or_, [each.registers for each in instructions], _IMPLIED)
        self.registers = [register for register, bit in enumerate(reversed(f"{used:b}")) if bit == "1"]

    @functools.cached_property
    def rows(self) -> "Rows":
        return Rows(self, self.instructions, {})


class Rows:
    def __init__(
        self, program: Program, instructions: Sequence[Instruction | None], jumps: Mapping[int, int]
    ) -> None:
        """An instruction that is None is left out. `jumps` says which blocks always go on at which."""
        rows, starts, branches = [], [], []
        numbers: list[int] = []
        forms = {each.form for each in instructions if each}
        if program.architecture.is_cdna5:
            forms |= {part.form for each in instructions if each for part in each.parts}
        handlers = {form: struct.pack("q", form.code.address) for form in forms if form.code}

        def add(code: Shared, number: int, operand: int = 0) -> None:
            rows.append(_OWN_ROW.pack(code(program.architecture).address, operand))
            numbers.append(number)

        for index, block in enumerate(program.blocks):
            starts.append(len(rows))
            add(control.enter_block, block.numbers.start, index)
            for number in block.numbers:
                if (each := instructions[number]) and (code := handlers.get(each.form)):
                    rows.append(code + each.fields)
                    numbers.append(number)
                    if each.form.polls:
                        add(control.rest, number)
                elif each and each.parts:
                    rows += [handlers[part.form] + part.fields for part in each.parts]
                    numbers += [number] * len(each.parts)
            if index in jumps:
                add(control.jump, block.numbers[-1])
            if index in jumps or (block.target >= 0 and instructions[block.numbers[-1]]):
                branches.append((len(rows) - 1, jumps.get(index, block.target)))
        starts.append(len(rows))
        add(control.past_the_end, len(instructions) - 1)
        self._numbers = numbers
        self._table = np.frombuffer(bytearray().join(rows), ROW)
        self.address = address_of(self._table)
        for row, target in branches:
            self._table["operands"][row, 0] = self.address + starts[target] * ROW.itemsize

    def number_of(self, row: int) -> int:
        """The instruction at this address."""
        return self._numbers[(row - self.address) // ROW.itemsize]

    def numbers_of(self, rows: np.typing.NDArray[np.int64]) -> np.typing.NDArray[np.int64]:
        return self._number_table[(rows - self.address) // ROW.itemsize]

    @functools.cached_property
    def _number_table(self) -> np.typing.NDArray[np.int64]:
        return np.array(self._numbers)


decode_kernel = functools.lru_cache(maxsize=8)(Program)
