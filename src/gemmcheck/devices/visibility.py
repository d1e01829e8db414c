"""Which GPUs a process sees. These variables take effect only before HIP or CUDA starts."""

import os
import re
from collections.abc import Mapping

_VARIABLES = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
NO_GPU = dict.fromkeys(_VARIABLES, "-1")


def one_gpu(count: int, environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The variables that give this xdist worker its own GPU, of the `count` that are visible.

    ROCR_VISIBLE_DEVICES filters first and renumbers, so it is left alone. HIP_VISIBLE_DEVICES indexes
    what remains, and CUDA_VISIBLE_DEVICES counts only in its absence.
    """
    worker = int(re.sub(r"\D", "", environment.get("PYTEST_XDIST_WORKER", "")) or 0)
    inherited = next((environment[name] for name in _VARIABLES if environment.get(name)), "")
    entries = [entry.strip() for entry in inherited.split(",")] if inherited else list(map(str, range(count)))
    return dict.fromkeys(_VARIABLES, entries[worker % count])
