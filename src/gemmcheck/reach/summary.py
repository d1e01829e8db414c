"""The share of Inductor's GEMM code, and of the kernels' basic blocks, that a run of the suites executed."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from gemmcheck.inductor.source_tree import GEMM_FILES, GROUPED_FOR_ROCM, installed_root, serves_something_else
from gemmcheck.reach import measurement, out_of_reach


def environment(folder: Path) -> dict[str, str]:
    """For workers that are to record their reach into this folder."""
    return measurement.environment(folder, [str(path.resolve()) for path in _files()])


def of_inductor(folder: Path, *, amd: bool) -> dict[str, Any]:
    """Code that is for another device or another kind of kernel does not count."""
    lines, branches = (dict.fromkeys(("reached", "total", "out_of_reach"), 0) for _ in range(2))
    unreached: list[dict[str, Any]] = []
    one_way: list[dict[str, Any]] = []
    files = _files()
    texts = {path: path.read_text() for path in files}
    has_grouped = any(GROUPED_FOR_ROCM in text for text in texts.values())
    for path, reach in measurement.read(folder, files).items():
        reasons = out_of_reach.reasons(path.name, texts[path], reach, has_grouped=has_grouped) if amd else {}
        for line, reached in sorted(reach.reached.items()):
            if serves_something_else(f"{path.name} {reach.owners[line]}", amd=amd):
                continue
            taken, ways = reach.branches.get(line, (0, 0))
            lines["reached"] += reached
            lines["total"] += 1
            branches["reached"] += taken
            branches["total"] += ways
            if not reached or taken < ways:
                place = {
                    "file": files[path],
                    "line": line,
                    "in": reach.owners[line],
                    "why": reasons.get(line),
                }
                (one_way if reached else unreached).append(place)
                if line in reasons:
                    lines["out_of_reach"] += not reached
                    branches["out_of_reach"] += ways - taken
    return {"lines": lines, "branches": branches, "unreached": unreached, "one_way": one_way}


def of_kernels(candidates: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """A block counts if any candidate with the same machine code executed it."""
    counts: dict[str, int] = {}
    missed: dict[str, set[int]] = {}
    for candidate in candidates:
        for code, blocks in candidate["blocks"].items():
            counts[code] = blocks["count"]
            missed[code] = missed.get(code, set(blocks["missed"])) & set(blocks["missed"])
    total = sum(counts.values())
    return {
        "blocks": {"reached": total - sum(map(len, missed.values())), "total": total},
        "missed_blocks": {code: sorted(starts) for code, starts in missed.items() if starts},
    }


def describe(coverage: Mapping[str, Any]) -> Iterator[str]:
    def share(key: str, *, of_all: bool = True) -> str:
        reached, total = coverage[key]["reached"], coverage[key]["total"]
        total -= 0 if of_all else coverage[key]["out_of_reach"]
        return f"{reached} of {total} ({100 * reached // total}%)"

    if coverage["lines"]["total"]:
        yield f"reach in Inductor's GEMM code: {share('lines')} lines, {share('branches')} branches"
    if coverage["lines"]["out_of_reach"]:
        lines, branches = (share(key, of_all=False) for key in ("lines", "branches"))
        yield f"  in what default settings can reach without a GPU: {lines} lines, {branches} branches"
    if coverage["blocks"]["total"]:
        yield f"reach in the executed kernels: {share('blocks')} basic blocks"


def _files() -> dict[Path, str]:
    root = installed_root()
    paths = (path for pattern in GEMM_FILES for path in sorted(root.glob(pattern)))
    return {path: path.relative_to(root).as_posix() for path in paths}
