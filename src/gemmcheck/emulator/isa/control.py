"""Branches, barriers and waits, and the rows that a program has beside its instructions."""

import functools
import re
from collections.abc import Callable

import numpy as np

from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Statement, needing
from gemmcheck.emulator.state import WAVE_LOG, Service, State
from gemmcheck.emulator.waves import Shared, Wave, handler
from gemmcheck.native.statements import Record, load, store, when
from gemmcheck.native.values import Value, value_of

BRANCHES: dict[str, Callable[[Wave], Value]] = {
    "s_branch": lambda wave: value_of(True),
    "s_cbranch_scc0": lambda wave: ~wave.scc,
    "s_cbranch_scc1": lambda wave: wave.scc,
    "s_cbranch_vccz": lambda wave: wave.bits(wave.vcc, wave.mask_kind, 1) == 0,
    "s_cbranch_vccnz": lambda wave: wave.bits(wave.vcc, wave.mask_kind, 1) != 0,
    "s_cbranch_execz": lambda wave: wave.exec == 0,
    "s_cbranch_execnz": lambda wave: wave.exec != 0,
}

# Fields of hardware registers, with their first bit and their width. 0 is rounding to nearest.
_SATURATION, _ROUNDING = ("MODE", 23, 1), (("MODE", 0, 2), ("MODE", 2, 2), ("MODE", 0, 4))
# The modes in which the hardware no longer protects some registers; see `races/dependencies.py`.
_LEAVE_WAITS_TO_THE_CODE = (("MODE", 25, 1), ("SCHED_MODE", 0, 2), ("SCHED_MODE", 2, 1))
_COUNTERS = ("load", "store", "ds", "km", "async", "tensor", "x", "loadcnt_ds", "storecnt_ds")
# `banks.py` has applied s_set_vgpr_msb to the instructions after it.
_HINTS = ("s_clause", "s_delay_alu", "s_set_vgpr_msb", "s_setprio_inc_wg", "global_prefetch_b8")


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


def _wait_for_counters(statement: Statement, wave: Wave) -> None:
    """The name has the counters. Where there are two, each has a byte of the number."""
    [word], names = statement.modifiers, statement.mnemonic.split("_")[2:]
    counts = divmod(int(word, 0), 256) if len(names) == 2 else [int(word, 0)]
    statement.form.waits = dict(zip(names, counts, strict=True))
    _without_effect(statement, wave)


def _wait_for_registers(statement: Statement, wave: Wave) -> None:
    counters = [re.fullmatch(r"depctr_(\w+)\((\d+)\)", word) for word in statement.modifiers]
    if not all(counters):
        raise Unsupported("counters that are given as one number")
    statement.form.waits = {counter[1]: int(counter[2]) for counter in counters if counter}
    _without_effect(statement, wave)


def _only(pattern: str, what: str, decoder: Decoder = _without_effect) -> Decoder:
    def decode(statement: Statement, wave: Wave) -> None:
        if not re.fullmatch(pattern, " ".join(statement.modifiers)):
            raise Unsupported(f"this {what}")
        statement.modifiers.clear()
        decoder(statement, wave)

    return decode


def _set_mode(statement: Statement, wave: Wave) -> None:
    """Only the bit that makes conversions to 8 bits saturate. It does the same to 16 bits; see `Program`."""
    match = re.fullmatch(
        r"hwreg\(HW_REG_(?:WAVE_)?(\w+), (\d+), (\d+)\), (\w+)", " ".join(statement.modifiers)
    )
    statement.modifiers.clear()
    field, value = ((match[1], int(match[2]), int(match[3])), int(match[4], 0)) if match else (("", 0, 0), 0)
    value &= (1 << field[2]) - 1
    if field == _SATURATION:
        wave.header["saturates"], statement.form.sets_saturation = value, True
    elif (field in _ROUNDING and not value) or (
        field in _LEAVE_WAITS_TO_THE_CODE and wave.architecture.is_cdna5
    ):
        statement.form.has_effect = False
    else:
        raise Unsupported("this hardware register")


def _cache_operation(sort: str) -> Decoder:
    def decode(statement: Statement, wave: Wave) -> None:
        statement.enqueue(sort)
        _without_effect(statement, wave)

    return decode


def _barrier(statement: Statement, wave: Wave) -> None:
    """Where it is split, the waves meet at the wait. The race rules know that only the signal counts."""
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


def _own_row(body: Callable[[Wave], None]) -> Shared:
    return functools.cache(lambda architecture: handler(architecture, body))


enter_block = _own_row(_enter_block)
jump = _own_row(lambda wave: wave.go_to(_operand(wave)))
rest = _own_row(lambda wave: wave.stop(State.RESTING))
past_the_end = _own_row(lambda wave: _abort(wave, Service.PAST_THE_END))

DECODERS: dict[str, Decoder] = {
    **dict.fromkeys(BRANCHES, _branch),
    **dict.fromkeys(
        ("s_nop", "s_setprio", "s_sleep", "v_nop", "s_icache_inv", "buffer_wbl2"), _without_effect
    ),
    **needing("cdna3", {"buffer_inv": _without_effect}),
    **needing("cdna3", dict.fromkeys(("buffer_invl2", "buffer_wbinvl1_vol"), _without_effect), present=False),
    "s_waitcnt": _wait,
    "s_setreg_imm32_b32": _set_mode,
    "s_barrier": _barrier,
    "s_endpgm": _end,
    "s_trap": _trap,
    "s_sendmsg": _only(r"sendmsg\(MSG_DEALLOC_VGPRS\)", "message"),
    **needing(
        "cdna5",
        {
            **dict.fromkeys(_HINTS, _without_effect),
            **{f"s_wait_{name}cnt": _wait_for_counters for name in _COUNTERS},
            "global_inv": _cache_operation("load"),
            **dict.fromkeys(("global_wb", "global_wbinv"), _cache_operation("store")),
            "s_wait_alu": _wait_for_registers,
            "s_barrier_signal": _only("-1", "barrier"),
            "s_barrier_wait": _only("-1", "barrier", _barrier),
        },
    ),
}
