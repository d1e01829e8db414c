"""The worker's side: run the functions that arrive, one at a time."""

import gc
import os
import subprocess
import sys
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection

from gemmcheck.support.errors import place_of

_connection: Connection | None = None
_retiring = False

# Standard input closes when the parent ends, however it ends. A separate process watches for that,
# since a compiler that hangs would keep any thread of this one from running.
_WATCHDOG = 'read _; rm -rf "$PWD"; kill -9 0'


def announce(stage: str) -> None:
    """Tell the parent what is being done, in case this process dies of it."""
    if _connection is not None:
        _connection.send(("stage", stage, False))


def retire() -> None:
    """Have this process replaced after the current job, since its state can no longer be trusted."""
    global _retiring
    _retiring = True


def listen() -> Callable[[], str]:
    """A function that returns what has been printed from now on, by Python or by a compiler's own code."""
    start = os.fstat(2).st_size

    def printed() -> str:
        if _connection is None:  # only a worker's output is a file
            return ""
        with open("/proc/self/fd/2", errors="replace") as log:
            log.seek(start)
            return log.read()

    return printed


def set_up(prepare: Callable[[], object]) -> None:
    """The first job. Importing torch makes a million lasting objects, which the collector can skip."""
    gc.disable()
    prepare()
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


def main() -> None:
    global _connection
    subprocess.Popen(["sh", "-c", _WATCHDOG])
    _connection = Connection(int(sys.argv[1]))
    while True:
        try:
            function, arguments = _connection.recv()
            _connection.send(("result", function(*arguments), _retiring))
        except EOFError:
            return
        except Exception as error:
            _connection.send(("error", (_portable(error), traceback.format_exc()), _retiring))


def _portable(error: Exception) -> Exception:
    """Other libraries' exceptions may not unpickle, or would import torch into the parent."""
    own = type(error).__module__.partition(".")[0] in ("builtins", "gemmcheck")
    portable = error if own else RuntimeError(f"{type(error).__name__}: {error}")
    vars(portable)["remote_place"] = place_of(error)
    return portable
