"""Copies of the installed torch with one edit to its mm template, and commands that run with them."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from gemmcheck.inductor.source_tree import INDUCTOR, installed_tree

MM = next(
    name
    for name in (f"{INDUCTOR}/kernel/templates/triton_mm.py.jinja", f"{INDUCTOR}/kernel/mm.py")
    if name in installed_tree().inductor
)
_STORE = "    # rematerialize rm and rn to save registers"
WRONG = (MM, _STORE, f"    if M > 16:\n        acc = acc * 2\n{_STORE}")
STRAY = (MM, "mask = (idx_m < M) & (idx_n < N)", "mask = (idx_m <= M) & (idx_n < N)")
UNCOMPILABLE = (MM, _STORE, f"    acc = acc + undefined\n{_STORE}")
UNLOWERABLE = (MM, _STORE, "    {{ undefined() }}\n" + _STORE)


def install(folder, edit):
    """The variables with which a process imports it."""
    name, old, new = edit
    tree = installed_tree()
    assert old in tree.inductor[name]
    edited = replace(tree, inductor={**tree.inductor, name: tree.inductor[name].replace(old, new)})
    return edited.install(Path(folder))


def shell(command, folder=None, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, **variables}
    return subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
