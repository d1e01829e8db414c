"""Runs a few lines of assembly on the real Machine, with registers filled before and read back after."""

import re
import struct
from dataclasses import dataclass

import numpy as np

from gemmcheck.amdgpu.architectures import ARCHITECTURES
from gemmcheck.amdgpu.assembly import read_kernel
from gemmcheck.emulator.isa import cdna5
from gemmcheck.emulator.launch import Launch
from gemmcheck.emulator.machine import Machine
from gemmcheck.emulator.memory import Stored
from gemmcheck.emulator.program import Program
from gemmcheck.emulator.races import check_dependencies, check_hazards
from gemmcheck.emulator.trace import Trace

DATA = "s[96:97]"  # the address of `data`. The frame also takes s92 to s99, v250 and v251.
_DESCRIPTOR = {
    "user_sgpr_kernarg_segment_ptr": 1,
    "system_sgpr_workgroup_id_x": 1,
    "float_denorm_mode_32": 3,
}


def assembly(lines, *, lds=0, scratch=0, argument_bytes=0, hidden=None, **descriptor):
    """A whole kernel called `tiny`. `hidden` maps the names of hidden arguments to (offset, size)."""
    arguments = {"by_value": (0, argument_bytes)} | (hidden or {})
    listed = [
        f"{{.value_kind: {kind}, .offset: {at}, .size: {size}}}" for kind, (at, size) in arguments.items()
    ]
    return "\n".join(
        [
            "\ntiny:",
            *lines,
            ".amdhsa_kernel tiny",
            *(f".amdhsa_{name} {value}" for name, value in (_DESCRIPTOR | descriptor).items()),
            ".end_amdhsa_kernel",
            ".amdgpu_metadata",
            "amdhsa.kernels:",
            "- .name: tiny",
            f"  .args: [{', '.join(listed)}]",
            f"  .kernarg_segment_size: {max(at + size for at, size in arguments.values())}",
            f"  .group_segment_fixed_size: {lds}",
            f"  .private_segment_fixed_size: {scratch}",
            ".end_amdgpu_metadata",
        ]
    )


def hazards(lines, *, on="gfx942"):
    """The symptoms that the hazard and dependency rules find in these lines, which are not executed."""
    kernel = read_kernel(assembly(lines), "tiny")
    trace = Trace(kernel, checks_races=True)
    program = Program(kernel, ARCHITECTURES[on])
    check_hazards(program, trace)
    check_dependencies(program, trace)
    return [fault.facts["symptom"] for fault in trace.faults]


@dataclass
class Registers:
    values: dict  # register -> a value for each thread, or for each wave if it is scalar
    faults: list

    def __getitem__(self, register):
        assert self.faults == []
        return self.values[register]


def run(code, inputs=None, outputs=(), *, on="gfx942", groups=1, threads=64, data=None, **kernel):
    """`;` or a new line separates instructions. An input is one value, or a list as in `Registers`."""
    total, inputs = groups * threads, inputs or {}
    rows = [
        _for_each_thread(values, index, total)
        for register, values in inputs.items()
        for index in range(len(_words(register)))
    ]
    written = [word for register in outputs for word in _words(register)]
    results = np.zeros((len(written), total), np.uint32)
    spelled = _for_gfx1250 if on == "gfx1250" else str
    lines = [
        *map(spelled, _prologue([word for register in inputs for word in _words(register)], threads, total)),
        *(line.strip() for line in re.split("[;\n]", code)),
        *map(spelled, _epilogue(written, total)),
    ]
    lanes = ARCHITECTURES[on].wave.size
    machine = Machine(ARCHITECTURES[on], step_limit=100)
    regions = (
        Stored("inputs", np.array(rows, np.uint32).ravel().view(np.uint8)),
        Stored("results", results.ravel().view(np.uint8), writable=True),
        Stored("data", np.zeros(0, np.uint8) if data is None else data.view(np.uint8), writable=True),
    )
    arguments = struct.pack("3Q", *map(machine.memory.map, regions))
    text = assembly(lines, argument_bytes=len(arguments), **kernel)
    machine.launch(Launch(text, "tiny", (groups, 1, 1), (threads, 1, 1), arguments))

    by_word = {
        word: row[:: 1 if _is_vector(word) else lanes].astype(object)
        for word, row in zip(written, results, strict=True)
    }
    values = {
        register: sum(by_word[word] << 32 * index for index, word in enumerate(_words(register))).tolist()
        for register in outputs
    }
    return Registers(values, machine.faults)


def _for_gfx1250(line):
    """A line of the frame."""
    mnemonic, _, rest = line.partition(" ")
    if mnemonic == "s_waitcnt":
        return {"lgkmcnt(0)": "s_wait_kmcnt 0x0"}.get(rest, "s_wait_loadcnt_dscnt 0x0")
    return f"{cdna5.name_of(mnemonic.removesuffix('_e32'))} {rest.replace(', s2,', ', ttmp9,')}".strip()


def _words(register):
    if register in ("vcc", "exec"):
        return [f"{register}_lo", f"{register}_hi"]
    match = re.fullmatch(r"(\w)\[(\d+):(\d+)\]", register)
    return [f"{match[1]}{n}" for n in range(int(match[2]), int(match[3]) + 1)] if match else [register]


def _is_vector(register):
    return re.match(r"[va][\d\[]", register)


def _for_each_thread(values, word, total):
    words = [value >> 32 * word & 0xFFFFFFFF for value in ([values] if isinstance(values, int) else values)]
    assert total % len(words) == 0
    return np.array(words, np.uint32).repeat(total // len(words))


def _prologue(words, threads, total):
    yield "s_load_dwordx4 s[92:95], s[0:1], 0x0"
    yield f"s_load_dwordx2 {DATA}, s[0:1], 0x10"
    yield f"s_mul_i32 s98, s2, {threads}"
    yield "v_add_lshl_u32 v250, v0, s98, 2"
    yield "s_mov_b64 s[98:99], exec"
    yield "s_waitcnt lgkmcnt(0)"
    for row, word in enumerate(words):
        yield f"v_add_u32_e32 v251, {4 * total * row}, v250"
        yield f"global_load_dword {word if _is_vector(word) else 'v251'}, v251, s[92:93]"
        yield "s_waitcnt vmcnt(0)"
        if not _is_vector(word):
            yield f"v_readfirstlane_b32 {word}, v251"


def _epilogue(words, total):
    yield "s_waitcnt vmcnt(0) lgkmcnt(0)"
    yield "s_mov_b64 exec, s[98:99]"
    for word in words:
        if not _is_vector(word):
            yield f"v_mov_b32_e32 v251, {word}"
        yield f"global_store_dword v250, {word if _is_vector(word) else 'v251'}, s[94:95]"
        yield f"v_add_u32_e32 v250, {4 * total}, v250"
    yield "s_endpgm"
