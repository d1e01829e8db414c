"""Six measures of speed, each beside the first release in the same run. It needs the git history."""

import argparse
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

RELEASE = "1b15832"
HERE = Path(__file__).parent
_LONG_K = "mm --shape 2048x4096x128256 --dtype bf16 --target gfx942"
_LONG_K += " --config BLOCK_M=256,BLOCK_N=256,BLOCK_K=64,num_warps=8,GROUP_M=4"
_PATIENCE = 300  # seconds


def python(tree: Path, *arguments: object, timeout: float | None = None) -> str:
    environment = os.environ | {"PYTHONPATH": str(tree / "src")}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, cwd=tree, env=environment, text=True, timeout=timeout)


def one_tile(tree: Path, problem: str, side: int) -> dict:
    spent = json.loads(python(tree, HERE / "_one_tile.py", problem, side))
    assert spent["status"] == "passed", spent
    return spent


def instructions(tree: Path) -> str:
    return re.search(r"[\d.]+ million per CPU second", python(tree, "-m", "benchmarks", "emulator"))[0]


def workgroup(tree: Path) -> str:
    runs = [one_tile(tree, "mm-bf16-2048x4096x3200", 256) for _ in range(3)]  # the first also compiles
    seconds, count = min(each["seconds"] for each in runs), runs[0]["workgroups"]
    return f"{seconds / count:.3f} s of CPU for each of {count} workgroups"


def long_k(tree: Path) -> str:
    start = time.monotonic()
    try:
        python(tree, "-m", "gemmcheck", "check", *_LONG_K.split(), timeout=_PATIENCE)
    except subprocess.TimeoutExpired:
        return f"does not finish in {_PATIENCE} s"
    return f"passes in {time.monotonic() - start:.0f} s"


def memory(tree: Path) -> str:
    _, short, long = (one_tile(tree, f"mm-bf16-64x64x{k}", 64)["mib"] for k in (2**14, 2**14, 2**20))
    return f"{long} MiB against {short} MiB, or {long / short:.2f} times"


def cold_check(tree: Path) -> str:
    return python(tree, "-m", "benchmarks", "cold_check").splitlines()[-1]


def main_job(tree: Path) -> str:
    output = python(tree, "-m", "benchmarks", "main_job")
    runs = re.findall(r"(\w+): (\d+) distinct kernels in (\d+) s", output)
    return "; ".join(
        f"{label} {int(s) / int(count):.3f} s for each of {count} kernels" for label, count, s in runs
    )


MEASURES = {each.__name__: each for each in (instructions, workgroup, long_k, memory, cold_check, main_job)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "measures", nargs="*", metavar="MEASURE", help=f"of {', '.join(MEASURES)}; all by default"
    )
    names = parser.parse_args().measures or list(MEASURES)
    if unknown := set(names) - set(MEASURES):
        parser.error(f"no such measure: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["git", "archive", "-o", f"{folder}/release.tar", RELEASE], cwd=HERE.parent, check=True
        )
        with tarfile.open(f"{folder}/release.tar") as archive:
            archive.extractall(folder, filter="data")
        for name in names:
            for label, tree in ((RELEASE, Path(folder)), ("this tree", HERE.parent)):
                print(f"{name}, {label}: {MEASURES[name](tree)}", flush=True)
