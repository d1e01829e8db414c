"""Writes a report's files into its folder."""

import tempfile
from pathlib import Path
from typing import Any

from gemmcheck.errors import BadInput
from gemmcheck.files import write_versioned_json

RESULTS = "results.json"
_KIND, _FORMAT_VERSION = "gemmcheck results", 1


def prepare(folder: Path) -> None:
    """Refuses a folder that the report could not be written to."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except FileExistsError:
        raise BadInput(f"{folder}: is a file, not a folder") from None
    except OSError as error:
        raise BadInput(f"{folder}: cannot be written: {error.strerror}") from None


def write(folder: Path, run: dict[str, Any]) -> None:
    write_versioned_json(folder / RESULTS, run, kind=_KIND, version=_FORMAT_VERSION)
