"""The backends that `gemmcheck check --backend` can name. A new one is one class, added here."""

from collections.abc import Mapping
from typing import Any

from gemmcheck.backends.aten import Aten
from gemmcheck.backends.ck import Ck, CkTile
from gemmcheck.backends.function import MaxAutotune
from gemmcheck.backends.triton import Triton
from gemmcheck.core.candidate import Backend
from gemmcheck.problem.function.options import PLAIN, Function
from gemmcheck.support.errors import BadInput

DEFAULT = Triton()
BACKENDS: dict[str, Backend] = {backend.name: backend for backend in (DEFAULT, Ck(), CkTile(), Aten())}


def configured(name: str, given: Mapping[str, Any], function: Function | None) -> Backend:
    """The backend that the command line asks for. `given` has the backend options that the user gave."""
    for owner in BACKENDS.values():
        for option in owner.options:
            if option.name in given and option not in BACKENDS[name].options:
                raise BadInput(f"--{option.name} is for --backend {owner.name}, not {name}")
    backend = BACKENDS[name].from_options(given)
    if function is None:
        return backend
    if function.mode == "unforced":
        if backend != DEFAULT:
            raise BadInput("function mode=unforced leaves the choice to autotuning, so nothing can narrow it")
        return MaxAutotune(function)
    if inside := backend.in_function(function):
        return inside
    able = ", ".join(each.name for each in BACKENDS.values() if each.in_function(PLAIN))
    raise BadInput(f"--whole and --function are for the backends {able}, and not for {name}")
