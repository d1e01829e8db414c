"""Where the shipped data is, and how users' files are read and written."""

import json
import os
import sys
import tempfile
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gemmcheck.support.errors import BadInput

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the suites and fixtures inside the package; a checkout has them at its root.
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parents[1]
SUITES = _ROOT / "suites"
FIXTURES = _ROOT / "fixtures"


def read_text(path: Path, *, limit: int) -> str:
    """The text of a UTF-8 file of at most `limit` bytes."""
    try:
        if path.stat().st_size > limit:
            raise BadInput(f"{path}: larger than the limit of {limit >> 20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path}: not UTF-8 text; save it as UTF-8") from None


def read_toml(path: Path, *, limit: int = 4 << 20) -> dict[str, Any]:
    text = read_text(path, limit=limit)
    try:
        document = tomllib.loads(text)
        _refuse_huge_integers(document, "a value")
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path}: not valid TOML: {error}") from None
    return document


def _refuse_huge_integers(value: Any, key: str) -> None:
    """TOML's integers have 64 bits. Python reads longer ones, and then cannot print them."""
    if isinstance(value, dict | list):
        for name, each in value.items() if isinstance(value, dict) else ((key, each) for each in value):
            _refuse_huge_integers(each, name)
    elif isinstance(value, int) and value.bit_length() > 64:
        raise ValueError(f"{key} is an integer of more than 64 bits")


def read_versioned_json(path: Path, *, kind: str, newest: int, limit: int) -> dict[str, Any]:
    """A document that `write_versioned_json` wrote, in any format version up to `newest`."""
    text = read_text(path, limit=limit)
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path}: not a {kind}, or damaged: {error}") from None
    if not isinstance(document, dict) or document.get("format") != kind:
        raise BadInput(f"{path}: not a {kind}")
    version = document.get("format_version")
    if version not in range(1, newest + 1):
        raise BadInput(f"{path}: has format version {version!r}; this gemmcheck reads up to {newest}")
    return document


def write_versioned_json(path: Path, body: dict[str, Any], *, kind: str, version: int) -> None:
    document = {"format": kind, "format_version": version, **body}
    write_atomically(path, json.dumps(document, indent=1, allow_nan=False).encode() + b"\n")


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` in one step, so that a reader or a crash never meets half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def prepare_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuses an unusable output file before the work is done, and makes the folders of the others."""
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


def prepare_folder(option: str, folder: Path) -> None:
    """Makes an output folder, or refuses it before the work is done."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except FileExistsError:
        raise BadInput(f"{option} {folder}: is a file, not a folder") from None
    except OSError as error:
        raise BadInput(f"{option} {folder}: cannot be written: {error.strerror}") from None
