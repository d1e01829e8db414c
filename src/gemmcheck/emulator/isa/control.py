"""Branches, barriers and waits, and the rows that a program has beside its instructions."""

import functools
import re
from collections.abc import Callable

import numpy as np

from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Statement, needing
from gemmcheck.emulator.state import WAVE_LOG, Service, State
from gemmcheck.emulator.waves import VCC_PAIR, Wave, handler
from gemmcheck.native.function import NativeFunction
from gemmcheck.native.statements import Record, load, store, when
from gemmcheck.native.values import Value, value_of

BRANCHES: dict[str, Callable[[Wave], Value]] = {
    "s_branch": lambda wave: value_of(True),
    "s_cbranch_scc0": lambda wave: ~wave.scc,
    "s_cbranch_scc1": lambda wave: wave.scc,
    "s_cbranch_vccz": lambda wave: wave.bits(VCC_PAIR, "u64", 1) == 0,
    "s_cbranch_vccnz": lambda wave: wave.bits(VCC_PAIR, "u64", 1) != 0,
    "s_cbranch_execz": lambda wave: wave.exec == 0,
    "s_cbranch_execnz": lambda wave: wave.exec != 0,
}


def _operand(wave: Wave) -> Value:
    return load(wave.row.at("operands"), np.int64)


def _branch(statement: Statement, wave: Wave) -> None:
    statement.form.flow = "jump" if statement.mnemonic == "s_branch" else "branch"
    with when(BRANCHES[statement.mnemonic](wave)):
        wave.go_to(_operand(wave))


def _without_effect(statement: Statement, wave: Wave) -> None:
    """These affect timing or caches only."""
    statement.modifiers.clear()
    statement.form.has_effect = False


def _wait(statement: Statement, wave: Wave) -> None:
    counters = [re.fullmatch(r"(vmcnt|lgkmcnt|expcnt)\((\d+)\)", word) for word in statement.modifiers]
    if not all(counters):
        raise Unsupported("an unknown counter")
    statement.form.waits = {counter[1]: int(counter[2]) for counter in counters if counter}
    _without_effect(statement, wave)


def _set_mode(statement: Statement, wave: Wave) -> None:
    """Only the bit that makes conversions to 8 bits saturate. It does the same to 16 bits; see `Program`."""
    words = " ".join(statement.modifiers)
    if not (match := re.fullmatch(r"hwreg\(HW_REG_MODE, 23, 1\), ([01])", words)):
        raise Unsupported("this hardware register")
    statement.modifiers.clear()
    wave.header["saturates"] = int(match[1])


def _barrier(statement: Statement, wave: Wave) -> None:
    statement.form.flow = "barrier"
    wave.stop(State.AT_BARRIER)


def _end(statement: Statement, wave: Wave) -> None:
    statement.form.flow = "end"
    log = Record(WAVE_LOG, wave.header["log"])
    with when(log.address):
        log["has_ended"] = 1
    wave.stop(State.ENDED)


def _trap(statement: Statement, wave: Wave) -> None:
    statement.modifiers.clear()
    statement.form.flow = "trap"
    _abort(wave, Service.TRAP)


def _abort(wave: Wave, service: Service) -> None:
    wave.ask(service)
    wave.stop(State.ENDED)


def _enter_block(wave: Wave) -> None:
    """Counts the visit, and notes it if the wave is watched."""
    launch, block = wave.launch, _operand(wave)
    executions, visits = (
        launch["executions"] + 8 * block,
        wave.header.address + launch["visits_at"] + 8 * block,
    )
    store(executions, load(executions, np.int64) + 1)
    round_ = wave.header["round"] = load(visits, np.int64) + 1
    store(visits, round_)
    with when(round_ > launch["step_limit"]):
        wave.ask(Service.ENDLESS)
    log = Record(WAVE_LOG, wave.header["log"])
    with (
        when(log.address),
        when((log["step_count"] >= log["capacity"]) | (log["access_count"] >= log["capacity"])),
    ):
        wave.ask(Service.WAVE_LOG_FULL, log.address)
    with when(launch["has_failed"]):
        wave.stop(State.ENDED)
    with when(log.address):
        store(log["steps"] + 4 * log["step_count"], block.astype(np.int32))
        log["step_count"] += 1


def _own_row(body: Callable[[Wave], None]) -> Callable[[], NativeFunction]:
    return functools.cache(lambda: handler(body))


enter_block = _own_row(_enter_block)
jump = _own_row(lambda wave: wave.go_to(_operand(wave)))
rest = _own_row(lambda wave: wave.stop(State.RESTING))
past_the_end = _own_row(lambda wave: _abort(wave, Service.PAST_THE_END))

DECODERS: dict[str, Decoder] = {
    **dict.fromkeys(BRANCHES, _branch),
    **dict.fromkeys(("s_nop", "s_setprio", "s_sleep", "s_icache_inv", "buffer_wbl2"), _without_effect),
    **needing("cdna3", {"buffer_inv": _without_effect}),
    **needing("cdna3", dict.fromkeys(("buffer_invl2", "buffer_wbinvl1_vol"), _without_effect), present=False),
    "s_waitcnt": _wait,
    "s_setreg_imm32_b32": _set_mode,
    "s_barrier": _barrier,
    "s_endpgm": _end,
    "s_trap": _trap,
}
