"""Compares one vector instruction with a Python function of one lane's values."""

from isa_values import CASES, canonical, decode, encode, masks, operands, register
from tiny_kernels import run

BEFORE = 0x5A5A_A5A5_1234_4321  # in the destination


def check(mnemonic, signature, function, *, on="gfx950", suffix="", kept=0, template=None, **kernel):
    """`signature` is "results < sources", with u1 for a lane mask. `kept` bits of the destination stay."""
    results, sources = (side.split() for side in signature.split("<"))
    lanes = 32 if on == "gfx1250" else 64
    if lanes == 32 and results[0].endswith("16"):
        kept = 0xFFFF0000
    written = [_name(2 * index + 4, kind, lanes) for index, kind in enumerate(results)]
    read = [_name(2 * index + 10, kind, lanes) for index, kind in enumerate(sources)]
    columns = operands(*sources)
    inputs = {"v[4:5]": BEFORE} | {
        name: masks(column, lanes) if kind == "u1" else column
        for name, kind, column in zip(read, sources, columns, strict=True)
    }
    code = (
        template.format(*written, *read) if template else f"{mnemonic} {', '.join(written + read)} {suffix}"
    )
    outcome = run(code, inputs, written, on=on, threads=CASES, **kernel)

    for thread, row in enumerate(zip(*columns, strict=True)):
        values = function(*map(decode, sources, row))
        for name, kind, value in zip(written, results, values if len(results) > 1 else [values], strict=True):
            seen = (
                outcome[name][thread // lanes] >> thread % lanes & 1
                if kind == "u1"
                else outcome[name][thread]
            )
            due = encode(kind, value) | BEFORE & kept
            assert canonical(kind, seen) == canonical(kind, due), f"{code} of {[*map(hex, row)]}"


def _name(first, kind, lanes):
    return register("s", first, f"u{lanes}") if kind == "u1" else register("v", first, kind)
