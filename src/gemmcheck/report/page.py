"""index.html: one file that loads nothing. Only the grid and the pictures need its script."""

import base64
import hashlib
from pathlib import Path

import jinja2

from gemmcheck.report import matrix
from gemmcheck.report.overview import Overview

_PARTS = Path(__file__).with_name("page_parts")


def render(overview: Overview) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PARTS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = "".join(
        (_PARTS / name).read_text(encoding="utf-8") for name in ("page.js", "filter.js", "matrix.js")
    )
    return environment.get_template("page.html").render(
        overview=overview,
        run=overview.run,
        matrix=matrix.pack(overview.run),
        style=(_PARTS / "page.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
