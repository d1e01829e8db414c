"""The toolchain's folders in the cache, and the programs that fill them."""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from gemmcheck.support import cache
from gemmcheck.support.errors import CannotCheck

TOOL_SECONDS = 1800


def root() -> Path:
    return (cache.folder() / "ck").resolve()


def made_once(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder that appears whole or not at all, even when processes race or are killed."""
    folder = root() / name
    if not folder.is_dir():
        root().mkdir(parents=True, exist_ok=True)
        with FileLock(root() / f"{name}.lock"):
            if not folder.is_dir():
                partial = root() / f"{name}.partial"
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                fill(partial)
                partial.rename(folder)
    return folder


def content_digest(*folders: Path) -> str:
    """A hash of the names and contents of the files under `folders`, wherever those lie."""
    total = hashlib.sha256()
    for index, folder in enumerate(folders):
        for parent, children, names in os.walk(folder, followlinks=True):
            children.sort()
            for name in sorted(names):
                path = Path(parent, name)
                if path.is_file() and path.suffix != ".pyc":
                    content = path.read_bytes()
                    total.update(f"{index}/{path.relative_to(folder)}\0{len(content)}\0".encode() + content)
    return total.hexdigest()


def run_tool(*command: str | Path, purpose: str, stdin: str = "") -> str:
    """The standard output of a program that must succeed."""
    try:
        done = subprocess.run(
            command, input=stdin, capture_output=True, text=True, errors="replace", timeout=TOOL_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CannotCheck(f"{purpose} failed: {error}") from None
    if done.returncode:
        raise CannotCheck(f"{purpose} failed: {first_error(done.stderr) or f'status {done.returncode}'}")
    return done.stdout


def first_error(output: str) -> str:
    """The line of a program's output that best explains its failure."""
    lines = output.strip().splitlines() or [""]
    return next((line for line in lines if "error:" in line.lower() or "fatal:" in line), lines[-1]).strip()
