"""A wave as the code of one instruction sees it. Its methods generate that code."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gemmcheck.amdgpu.architectures import Architecture
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.operands import Operand, named, width_of
from gemmcheck.emulator.state import (
    EXEC,
    LAUNCH,
    REGISTER_BYTES,
    REGISTERS,
    ROW,
    WAVE,
    Service,
    State,
    register_offset,
)
from gemmcheck.native import ops
from gemmcheck.native.function import NativeFunction
from gemmcheck.native.statements import Record, call, generate, jump, leave, load, stack, store, when
from gemmcheck.native.values import Like, Value, value_of

# These two only serve to say what an instruction reads and writes.
SCC, SCRATCH = Operand("scc", REGISTERS, 1), Operand("scratch", REGISTERS + 1, 1)
EXEC_PAIR = named("exec")
Shared = Callable[[Architecture], NativeFunction]


def join(low: Value, high: Value) -> Value:
    return low | high.astype(np.uint64) << 32


class Wave:
    def __init__(self, architecture: Architecture, launch: Value, wave: Value, row: Value) -> None:
        self.architecture, self.size = architecture, architecture.wave.size
        self.lanes = np.arange(self.size, dtype=np.uint32)
        # A mask has a bit for each lane. A wave of 32 uses only the lower halves of EXEC and VCC for that.
        self.mask_kind = f"u{self.size}"
        self.exec_register, self.vcc = (named(each + "_lo" * (self.size == 32)) for each in ("exec", "vcc"))
        self.launch, self.header, self.row = Record(LAUNCH, launch), Record(WAVE, wave), Record(ROW, row)
        self.reads: set[Operand] = set()
        self.writes: set[Operand] = set()
        self.constants: dict[int, str] = {}  # the kind of value that the constant in each slot is read as
        low, *high = (load(wave + register_offset(EXEC + half), np.uint32) for half in range(self.size // 32))
        self._exec = join(low, *high) if high else low

    @property
    def exec(self) -> Value:
        """As it was when the instruction began."""
        self.reads.add(self.exec_register)
        return self._exec

    @property
    def enabled(self) -> Value:
        return self.exec.view(bool)

    def as_mask(self, flags: Value) -> Value:
        return flags.spread(self.size).view(f"u{self.size // 8}")

    def per_lane(self, field: str, dtype: DTypeLike) -> Value:
        """An array of the `LAUNCH`, as far as this wave has lanes."""
        return load(self.launch.at(field), dtype, self.size)

    @property
    def accessing(self) -> Value:
        """The lanes of the access that is under way."""
        return load(self.launch.at("lanes"), f"u{self.size // 8}").view(bool)

    @property
    def scc(self) -> Value:
        self.reads.add(SCC)
        return self.header["scc"] != 0

    @scc.setter
    def scc(self, value: Value) -> None:
        self.writes.add(SCC)
        self.header["scc"] = value

    def source(self, operand: Operand, kind: str = "u32") -> Value:
        """The address of its first register, or of a constant's bits as a value of `kind`."""
        if operand.constant is not None:
            assert operand.slot is not None
            self.constants[operand.slot] = kind
        elif not operand.count:
            raise Unsupported(f"{operand.text} as a value")
        self.reads.add(operand)
        offset = self._offset(operand)
        # The choice is made when the code runs, so that one function serves registers and constants.
        return ops.where(offset <= register_offset(REGISTERS), self.header.address + offset, offset)

    def destination(self, operand: Operand, count: int) -> Value:
        operand.check_count(count)
        self.writes.add(operand)
        return self.header.address + self._offset(operand)

    def words(self, operand: Operand, count: int, lanes: int = 0) -> list[Value]:
        """For every lane, unless `lanes` is 1."""
        operand.check_count(count)
        first = self.source(operand)
        return [load(first + index * REGISTER_BYTES, np.uint32, lanes or self.size) for index in range(count)]

    def bits(self, operand: Operand, kind: str, lanes: int = 0) -> Value:
        """64 bits, or 32 for a `kind` of 16 or 32 bits. With one lane, a scalar register's value."""
        is_wide, lanes = width_of(kind) == 64, lanes or self.size
        if operand.constant is None and operand.count != 1 + is_wide:
            raise Unsupported(f"{operand.text} as a {width_of(kind)}-bit value")
        first = self.source(operand, kind)
        low = load(first, np.uint32, lanes)
        if operand.half:
            return low >> 16
        return join(low, load(first + REGISTER_BYTES, np.uint32, lanes)) if is_wide else low

    def set_words(self, operand: Operand, words: Sequence[Value], lanes: Value | None = None) -> None:
        """A vector register changes in the given lanes, which by default are the enabled ones."""
        if operand.is_null:
            return
        first = self.destination(operand, len(words))
        for index, word in enumerate(words):
            address = first + index * REGISTER_BYTES
            if operand.is_vector:
                old = load(address, np.uint32, self.size)
                word = ops.where(self.enabled if lanes is None else lanes, word, old)
            store(address, word.spread(self.size))

    def immediate(self, index: int) -> Value:
        return load(self.row.at("immediates") + 8 * index, np.int64)

    def call(self, function: Shared, *arguments: Like) -> Value:
        return call(
            function(self.architecture),
            self.launch.address,
            self.header.address,
            self.row.address,
            *arguments,
        )

    def ask(self, service: Service, first: Like = 0, second: Like = 0) -> None:
        call(self.launch["service"], int(service), self.header.address, self.row.address, first, second)

    def finish(self) -> None:
        """Skips the rest of the instruction."""
        self.go_to(self.row.item(1).address)

    def go_to(self, row: Value) -> None:
        jump(Record(ROW, row)["handler"], self.launch.address, self.header.address, row)

    def stop(self, state: State, *, repeats: bool = False) -> None:
        """Lets the other waves run."""
        self.header["state"], self.header["next"] = int(state), self.row.item(int(not repeats)).address
        leave()

    def refuse_if(self, condition: Value, what: str) -> None:
        """For a state that is not modelled."""
        with when(condition):
            text = stack(len(what))
            store(text, value_of(np.frombuffer(what.encode(), np.uint8)))
            self.ask(Service.REFUSE, text, len(what))
            self.stop(State.ENDED)

    def _offset(self, operand: Operand) -> Value:
        if operand.slot is None:
            return value_of(operand.offset)
        return load(self.row.at("operands") + 8 * operand.slot, np.int64)


def handler(architecture: Architecture, body: Callable[[Wave], object]) -> NativeFunction:
    """The code of a row. It goes on into the next row's, and returns only when the wave stops."""

    def execute(launch: Value, header: Value, row: Value) -> None:
        wave = Wave(architecture, launch, header, row)
        body(wave)
        wave.finish()

    return generate(execute)


def shared(body: Callable[..., None]) -> Callable[..., Shared]:
    """Code that many instructions call, made once for each choice of its settings.

    `body` takes the wave, one number that the caller passes when it runs, and then the settings.
    """

    @functools.cache
    def make(settings: tuple[Any, ...], architecture: Architecture) -> NativeFunction:
        def run(launch: Value, header: Value, row: Value, number: Value) -> None:
            body(Wave(architecture, launch, header, row), number, *settings)

        return generate(run)

    return lambda *settings: functools.partial(make, settings)
