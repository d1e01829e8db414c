"""Writes a report's files into its folder."""

from pathlib import Path
from typing import Any

from gemmcheck.report import junit, markdown, page
from gemmcheck.report.overview import Overview
from gemmcheck.support.files import write_atomically, write_versioned_json

JUNIT = "junit.xml"
_FORMAT_VERSION = 1


def write(folder: Path, run: dict[str, Any], junit_from_pytest: bytes | None) -> None:
    write_versioned_json(folder / "results.json", run, kind="gemmcheck results", version=_FORMAT_VERSION)
    write_atomically(folder / JUNIT, junit.render(run, junit_from_pytest))
    overview = Overview(run)
    for name, render in {"summary.md": markdown.render, "index.html": page.render}.items():
        write_atomically(folder / name, render(overview).encode(errors="backslashreplace"))
