"""An editable copy of an installed package, made of links so that it costs nothing."""

import importlib.util
import os
import shutil
from pathlib import Path


def linked_copy(package: str, folder: Path) -> Path:
    """Put `folder` on PYTHONPATH to use it."""
    original = Path(importlib.util.find_spec(package).origin).parent
    shutil.copytree(original, folder / package, copy_function=os.symlink)
    return folder / package


def rewrite(path: Path, text: str) -> None:
    path.unlink()  # never write through the link
    path.write_text(text)
