"""Commands that build what this process builds, also in another shell."""

import functools
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from gemmcheck.inductor.source_tree import installed_root
from gemmcheck.support import cache, variables


def variables_to_repeat() -> dict[str, str]:
    return variables.to_repeat() | _finding_torch(os.environ.get("PYTHONPATH", ""))


def with_variables(words: Sequence[str], more: Mapping[str, str], *, with_ck: bool = False) -> str:
    settings = variables_to_repeat()
    if with_ck and os.environ.get("GEMMCHECK_CACHE"):  # it holds the choice of CK
        settings["GEMMCHECK_CACHE"] = str(cache.folder())
    assignments = [f"{name}={shlex.quote(value)}" for name, value in {**settings, **more}.items()]
    return " ".join([*assignments, shlex.join(words)])


@functools.cache
def _finding_torch(path: str) -> dict[str, str]:
    """An edited copy of torch is often put in front of the installed one."""
    root = installed_root()
    is_listed = root in (Path(each).absolute() for each in path.split(os.pathsep) if each)
    return {"PYTHONPATH": str(root)} if is_listed and root.name != "site-packages" else {}
