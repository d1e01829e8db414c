"""Each wait-state rule beside LLVM's: the `s_nop` that it inserts must be enough, and one state less not."""

import itertools
import re
import shutil
import subprocess

import pytest
from tiny_kernels import hazards

from gemmcheck.amdgpu.architectures import ARCHITECTURES

COMPILER = shutil.which("llc-22")
pytestmark = pytest.mark.skipif(COMPILER is None, reason="needs llc-22")
DESCRIPTOR = "$sgpr0_sgpr1_sgpr2_sgpr3"
SET_EXEC = "V_CMPX_EQ_I32_e32 0, $vgpr120, implicit-def $exec, implicit-def $vcc, implicit $exec"


def v(first, count=1):
    return "$" + "_".join(f"vgpr{first + each}" for each in range(count))


def mfma(form, *, result=0, a=100, b=108, c=None):
    """In LLVM's machine IR, which keeps the names that the instructions had on gfx90a."""
    size = form.size**2 * form.blocks // 64
    bits = form.size * form.depth * form.blocks * form.item_bits // 64
    suffix = {"tf32": "XF32"}.get(form.dtype, form.dtype.upper())
    if form.formats:
        suffix = "_{}_{}".format(*form.formats).upper()
    elif bits == 256:
        suffix = "_F8F6F4_f8_f8"
    elif bits == 128:
        suffix = f"_{suffix}"
    elif form.dtype == "bf16" and bits == 64:
        suffix += "_1K"
    sources = f"{v(a, bits // 32)}, {v(b, bits // 32)}, {v(result if c is None else c, size)}"
    kind = "I32" if form.dtype == "i8" else "F32"
    name = f"V_MFMA_{kind}_{form.size}X{form.size}X{form.depth}{suffix}_vgprcd_e64"
    modifiers = "0, 0" if bits == 256 else "0, 0, 0"
    return f"{v(result, size)} = {name} {sources}, {modifiers}, implicit $mode, implicit $exec"


def move(to, source=120):
    return f"{v(to)} = V_MOV_B32_e32 {v(source)}, implicit $exec"


def load(to):
    return f"{v(to)} = DS_READ_B32_gfx9 {v(120)}, 0, 0, implicit $exec"


def pairs_around_mfma(architecture):
    for each in architecture.mfma.values():
        yield mfma(each), move(121, source=1)
        yield mfma(each), move(1)
        yield mfma(each), f"GLOBAL_STORE_DWORD {v(120, 2)}, {v(1)}, 0, 0, implicit $exec"
        yield mfma(each), f"DS_WRITE_B32_gfx9 {v(120)}, {v(1)}, 0, 0, implicit $exec"
        for register in (33, 100, 108, 121):
            yield mfma(each, c=32), move(register)
            yield move(register), mfma(each, c=32)
        yield move(1), mfma(each, c=32)
        yield mfma(each, c=32), load(1)
        yield mfma(each, c=32), load(33)
        yield SET_EXEC, mfma(each)
    for first, second in itertools.product(architecture.mfma.values(), repeat=2):
        for registers in ({"a": 0}, {"b": 0}, {"c": 0}, {"c": 2}, {}):
            yield mfma(first), mfma(second, result=32, **registers)


def pairs_around_stores():
    """Without an SGPR offset, whose rule is newer than LLVM 22."""
    for words, register in itertools.product((2, 3, 4), (1, 120, 121)):
        data = v(0, words)
        yield f"GLOBAL_STORE_DWORDX{words} {v(120, 2)}, {data}, 0, 0, implicit $exec", move(register, 122)
        buffer = f"BUFFER_STORE_DWORDX{words}_OFFEN_exact {data}, {v(120)}, {DESCRIPTOR}, 0, 0, 0, 0"
        yield f"{buffer}, implicit $exec", move(register, 122)
        yield f"{buffer}, implicit $exec", load(register)


def compiled(pairs, architecture):
    """For each pair: the two instructions as assembly, and the wait states that LLVM puts between them."""
    functions = [
        f"---\nname: f{number}\nbody: |\n  bb.0:\n    {first}\n    {second}\n    S_ENDPGM 0\n...\n"
        for number, (first, second) in enumerate(pairs)
    ]
    command = [COMPILER, "-x=mir", "-mtriple=amdgcn", f"-mcpu={architecture}", "-mattr=-xnack"]
    command += ["-start-before=post-RA-hazard-rec"]
    done = subprocess.run(command, input="".join(functions), text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    bodies = re.findall(r"^f\d+:.*?s_endpgm", done.stdout, re.MULTILINE | re.DOTALL)
    assert len(bodies) == len(functions)
    for body in bodies:
        first, *nops, second, _ = re.findall(r"^\t([a-z].*)", body, re.MULTILINE)
        yield first, second, sum(int(each.removeprefix("s_nop ")) + 1 for each in nops)


@pytest.mark.parametrize("name", [name for name, each in ARCHITECTURES.items() if not each.is_cdna5])
def test_the_rules_ask_for_exactly_the_wait_states_that_llvm_inserts(name):
    pairs = [*pairs_around_mfma(ARCHITECTURES[name]), *pairs_around_stores()]
    inserted = set()
    for first, second, states in compiled(pairs, name):
        inserted.add(states)
        assert not hazards([first, *["s_nop 0"] * states, second], on=name), (first, second, states)
        if states:
            assert hazards([first, *["s_nop 0"] * (states - 1), second], on=name), (first, second, states)
    assert {0, 1, 2, 4, 16} < inserted
