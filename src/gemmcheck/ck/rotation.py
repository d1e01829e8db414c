"""The nightly tier's walk through the pool of instances, and how far it has come."""

import functools
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from gemmcheck.ck import package
from gemmcheck.ck.folders import root
from gemmcheck.ck.instances import Instance
from gemmcheck.ck.toolchain import Toolchain
from gemmcheck.support import cache

_HEADER = "gemmcheck executed CK instances, format version 1"

PoolEntry = tuple[str, Instance]  # an op, and an instance built for it


@functools.cache
def pool(ck: Toolchain) -> list[PoolEntry]:
    """Every instance for every op, in a fixed order that mixes ops, dtypes, layouts and tiles."""
    plain, batched = package.pool(ck.package, "mm"), package.pool(ck.package, "bmm")
    entries = [
        (op, each) for op, listed in (("mm", plain), ("addmm", plain), ("bmm", batched)) for each in listed
    ]
    return sorted(entries, key=lambda entry: cache.digest(_label(entry)))


def turn(entries: Sequence[PoolEntry], seed: int, count: int) -> list[PoolEntry]:
    """Consecutive seeds take consecutive stretches, so they repeat nothing until the pool is exhausted."""
    return [entries[(seed * count + step) % len(entries)] for step in range(min(count, len(entries)))]


def record(entry: PoolEntry, ck: Toolchain, target: str) -> None:
    """Note that an instance was executed. The verdict is not kept."""
    record_file = _record_file(ck, target)
    with FileLock(record_file.with_suffix(".lock")), record_file.open("a") as file:
        file.write(("" if file.tell() else _HEADER + "\n") + _label(entry) + "\n")


def progress(ck: Toolchain, target: str, seed: int) -> str:
    """How much of the pool this cache has seen executed on the target, with this CK and compiler."""
    record_file, entries = _record_file(ck, target), pool(ck)
    executed = set(record_file.read_text(errors="replace").splitlines()) if record_file.exists() else set()
    covered = sum(_label(entry) in executed for entry in entries)
    return (
        f"CK rotation, seed {seed}: {covered} of {len(entries)} instances ({covered / len(entries):.1%}) "
        "have been executed by this and earlier runs"
    )


def _label(entry: PoolEntry) -> str:
    return f"{entry[0]} {entry[1].name}"


def _record_file(ck: Toolchain, target: str) -> Path:
    root().mkdir(parents=True, exist_ok=True)
    return root() / f"executed-{cache.digest(ck.fingerprint, target)[:16]}.txt"
