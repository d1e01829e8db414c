"""A candidate's files for `--keep`. In a worker, whatever generates, builds or launches it leaves them here.

Each is written at once, so that a compiler that aborts leaves all that came before.
"""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gemmcheck.support.files import write_atomically

LOG = "compiler.log"
_FORMAT_VERSION = 1
_folder: Path | None = None
_launches: list[dict[str, Any]] = []
_tensors: dict[str, Any] = {}


@contextmanager
def into(folder: Path, tensors: dict[str, Any]) -> Iterator[None]:
    """`tensors` describes what the launches are given."""
    global _folder, _launches, _tensors
    _folder, _launches, _tensors = folder, [], tensors
    try:
        yield
    finally:
        _folder = None


def is_on() -> bool:
    return _folder is not None


def add(name: str, text: str) -> None:
    if _folder is not None:
        write_atomically(_folder / name, stable(text).encode(errors="replace"))


def add_to_log(text: str) -> None:
    if _folder is not None:
        with (_folder / LOG).open("a", errors="replace") as log:
            log.write(stable(text))


def add_launch(**described: Any) -> None:
    if _folder is not None:
        _launches.append(described)
        document = {"format_version": _FORMAT_VERSION, "tensors": _tensors, "launches": _launches}
        add("launch.json", json.dumps(document, indent=1) + "\n")


def stable(text: str) -> str:
    """Without the names of temporary files, the place of the installation and the counts of earlier jobs."""
    text = re.sub(r"[^\s\"'(]*/gemmcheck-\w+/inductor/\w+", ".", text)
    text = re.sub(r"(?:\./)?\bc[a-z2-7]{51}\.py", "generated.py", text)
    text = re.sub(r"(AOT ID: \[')\d+|(_split|contiguous_(?:add)?mm)_\d+", r"\1\2", text)
    for folder in sorted(filter(os.path.isabs, sys.path), key=len, reverse=True):
        text = text.replace(f"{folder.rstrip('/')}/", "") if folder.count("/") > 1 else text
    return text
