"""A wave as the code of one instruction sees it. Its methods generate that code."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gemmcheck.amdgpu.architectures import WAVE_SIZE
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.operands import Operand, parse_operand, width_of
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
EXEC_PAIR, VCC_PAIR = parse_operand("exec"), parse_operand("vcc")


def join(low: Value, high: Value) -> Value:
    return low | high.astype(np.uint64) << 32


class Wave:
    def __init__(self, launch: Value, wave: Value, row: Value) -> None:
        self.launch, self.header, self.row = Record(LAUNCH, launch), Record(WAVE, wave), Record(ROW, row)
        self.reads: set[Operand] = set()
        self.writes: set[Operand] = set()
        self.constants: dict[int, str] = {}  # the kind of value that the constant in each slot is read as
        self._exec = join(*(load(wave + register_offset(EXEC + half), np.uint32) for half in (0, 1)))

    @property
    def exec(self) -> Value:
        """As it was when the instruction began."""
        self.reads.add(EXEC_PAIR)
        return self._exec

    @property
    def enabled(self) -> Value:
        return self.exec.view(bool)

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

    def words(self, operand: Operand, count: int, lanes: int = WAVE_SIZE) -> list[Value]:
        operand.check_count(count)
        first = self.source(operand)
        return [load(first + index * REGISTER_BYTES, np.uint32, lanes) for index in range(count)]

    def bits(self, operand: Operand, kind: str, lanes: int = WAVE_SIZE) -> Value:
        """64 bits, or 32 for a `kind` of 16 or 32 bits. With one lane, a scalar register's value."""
        is_wide = width_of(kind) == 64
        if operand.constant is None and operand.count != 1 + is_wide:
            raise Unsupported(f"{operand.text} as a {width_of(kind)}-bit value")
        first = self.source(operand, kind)
        low = load(first, np.uint32, lanes)
        return join(low, load(first + REGISTER_BYTES, np.uint32, lanes)) if is_wide else low

    def set_words(self, operand: Operand, words: Sequence[Value], lanes: Value | None = None) -> None:
        """A vector register changes in the given lanes, which by default are the enabled ones."""
        first = self.destination(operand, len(words))
        for index, word in enumerate(words):
            address = first + index * REGISTER_BYTES
            if operand.is_vector:
                old = load(address, np.uint32, WAVE_SIZE)
                word = ops.where(self.enabled if lanes is None else lanes, word, old)
            store(address, word.spread(WAVE_SIZE))

    def immediate(self, index: int) -> Value:
        return load(self.row.at("immediates") + 8 * index, np.int64)

    def call(self, function: NativeFunction, *arguments: Like) -> Value:
        """Of one that `shared` has made."""
        return call(function, self.launch.address, self.header.address, self.row.address, *arguments)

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


def handler(body: Callable[[Wave], object]) -> NativeFunction:
    """The code of a row. It goes on into the next row's, and returns only when the wave stops."""

    def execute(launch: Value, header: Value, row: Value) -> None:
        wave = Wave(launch, header, row)
        body(wave)
        wave.finish()

    return generate(execute)


def shared(body: Callable[..., None]) -> Callable[..., NativeFunction]:
    """Code that many instructions call, made once for each choice of its settings.

    `body` takes the wave, one number that the caller passes when it runs, and then the settings.
    """

    @functools.cache
    def make(*settings: Any) -> NativeFunction:
        return generate(lambda launch, wave, row, number: body(Wave(launch, wave, row), number, *settings))

    return make
