"""Refuses an output file before the work is done, so that no result is lost to it."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from gemmcheck.support.errors import BadInput


def prepare(outputs: Mapping[str, Path | None], inputs: Iterable[Path | None]) -> None:
    """`outputs` has each option's value. Their folders are made."""
    taken = {path.resolve() for path in inputs if path}
    for option, path in outputs.items():
        if path is None:
            continue
        if path.is_dir() or path.resolve() in taken:
            raise BadInput(f"{option} {path} is a folder, or a file that another argument names")
        taken.add(path.resolve())
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(f"{option} {path}: its folder cannot be made: {error.strerror}") from None
