"""Branches, barriers and waits."""

import re
from collections.abc import Callable

from gemmcheck.emulator.arrays import Array, uniform
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Decoder, Instruction, Statement, needing
from gemmcheck.emulator.waves import EXEC, VCC, Waves

_CONDITIONS: dict[str, Callable[[Waves], Array]] = {
    "s_branch": lambda waves: uniform(True, bool),
    "s_cbranch_scc0": lambda waves: ~waves.scc,
    "s_cbranch_scc1": lambda waves: waves.scc,
    "s_cbranch_vccz": lambda waves: waves.scalar_pair(VCC) == 0,
    "s_cbranch_vccnz": lambda waves: waves.scalar_pair(VCC) != 0,
    "s_cbranch_execz": lambda waves: waves.scalar_pair(EXEC) == 0,
    "s_cbranch_execnz": lambda waves: waves.scalar_pair(EXEC) != 0,
}


def _branch(statement: Statement) -> Instruction:
    return Instruction(flow="branch", label=statement.rest, condition=_CONDITIONS[statement.mnemonic])


def _without_effect(statement: Statement) -> Instruction:
    """These affect timing or caches only."""
    return Instruction()


def _wait(statement: Statement) -> Instruction:
    counters = [re.fullmatch(r"(vmcnt|lgkmcnt|expcnt)\((\d+)\)", word) for word in statement.rest.split()]
    if not all(counters):
        raise Unsupported("an unknown counter")
    return Instruction(waits={counter[1]: int(counter[2]) for counter in counters if counter})


DECODERS: dict[str, Decoder] = {
    **dict.fromkeys(_CONDITIONS, _branch),
    **dict.fromkeys(("s_nop", "s_setprio", "s_sleep", "s_icache_inv", "buffer_wbl2"), _without_effect),
    **needing("cdna3", {"buffer_inv": _without_effect}),
    **needing("cdna3", dict.fromkeys(("buffer_invl2", "buffer_wbinvl1_vol"), _without_effect), present=False),
    "s_waitcnt": _wait,
    "s_barrier": lambda statement: Instruction(flow="barrier"),
    "s_endpgm": lambda statement: Instruction(flow="end"),
    "s_trap": lambda statement: Instruction(flow="trap"),
}
