"""Gate edits to a copy of torch 2.13 from an empty cache: `python -m benchmarks gate_changes [NAME ...]`.

Exits with status 1 if an edit gets another verdict than it should.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks._linked_copy import linked_copy, rewrite

MM = "kernel/templates/triton_mm.py.jinja"
DOT = "        acc += tl.dot(a, b, allow_tf32=ALLOW_TF32, out_dtype=ACC_TYPE)"
STORE = "    # rematerialize"
ONE_TILE = "BLOCK_M == 64 and BLOCK_N == 64 and BLOCK_K == 16"
BETA = 'beta = kernel_inputs.get_scalar("beta")'
BETA_BUT_FOR_BADDBMM = f'{BETA} * (op_name != "baddbmm")'
EVEN_K = "EVEN_K=even_k_symbolic,"

# name: (the right verdict, a file of Inductor, old text, new text)
EDITS = {
    "comment": ("pass", MM, STORE, f"    # a remark\n{STORE}"),
    "rename": ("pass", MM, "group_size", "rows_in_group"),
    "whole-template": ("needs-timing", MM, "tl.zeros((BLOCK_M, BLOCK_N),", "-tl.zeros((BLOCK_M, BLOCK_N),"),
    "even-k-for-small-m": ("fail", "template_heuristics/triton.py", EVEN_K, f"{EVEN_K[:-1]} or m <= 16,"),
    "aten-loses-alpha": ("fail", "template_heuristics/aten.py", '"alpha": alpha', '"alpha": 1'),
    "baddbmm-drops-its-bias": ("fail", "template_heuristics/triton_addmm.py", BETA, BETA_BUT_FOR_BADDBMM),
    "one-tile-through-f16": (
        "fail",
        MM,
        DOT,
        f"        if {ONE_TILE} and a.dtype == tl.bfloat16:\n"
        f"            a, b = a.to(tl.float16), b.to(tl.float16)\n{DOT}",
    ),
    "scale-of-b-is-lost": (
        "fail",
        "kernel/mm_common.py",
        "mul(inv_a_scale, inv_b_scale)",
        "mul(inv_a_scale, inv_a_scale)",
    ),
    "one-tile-stops-early": ("fail", MM, DOT, f"        if not ({ONE_TILE}) or k_idx < 64:\n    {DOT}"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(EDITS))
    print(f"{len(os.sched_getaffinity(0))} cores, emulated gfx942")
    results = [gate(name) for name in parser.parse_args().names or EDITS]
    sys.exit(not all(results))


def gate(name: str) -> bool:
    expected, file, old, new = EDITS[name]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        path = linked_copy("torch", folder) / "_inductor" / file
        if old not in path.read_text():
            sys.exit(f"{name}: this torch's {file} does not have the text to edit")
        rewrite(path, path.read_text().replace(old, new))
        cache, taken = {"GEMMCHECK_CACHE": str(folder / "cache")}, folder / "change.json"
        search = os.pathsep.join([temporary, *sys.path])
        _, snapshot_seconds = timed("snapshot", "--target", "gfx942", "-o", taken, PYTHONPATH=search, **cache)
        output, seconds = timed("gate", taken, "--safety-only", "--json", **cache)
        size = taken.stat().st_size / 1e6
    report = json.loads(output)
    verdict, coverage = report.get("verdict") or report["error"], report.get("coverage")
    errors = {each["kind"] for each in report.get("findings", ()) if each["severity"] == "error"}
    print(
        f"{name}: {verdict} {sorted(errors)} in {seconds:.0f} s, after a snapshot of {size:.0f} MB in "
        f"{snapshot_seconds:.0f} s\n  {coverage}\n  unchecked: {report.get('unchecked')}",
        flush=True,
    )
    return verdict == expected and not report["unchecked"]


def timed(*words: object, **variables: str) -> tuple[str, float]:
    command, start = [sys.executable, "-m", "gemmcheck", *map(str, words)], time.perf_counter()
    done = subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True, check=False)
    return done.stdout, time.perf_counter() - start
