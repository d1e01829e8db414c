"""Note what Inductor asks Triton to compile; later, under any torch, ask for the same."""

from collections.abc import Mapping
from typing import Any
from unittest.mock import patch

import triton

from gemmcheck.inductor import recorder
from gemmcheck.inductor.triton.kernel import load_autotuner
from gemmcheck.support.errors import CannotCheck


class _Asked(BaseException):
    """Carries the request out of Inductor, which would log an `Exception`."""


def note(source: str, name: str) -> tuple[str, dict[str, Any]]:
    """Triton's hash of the kernel with its signature and helpers, and the options that go with it."""

    def stop(kernel: Any, target: Any, options: Mapping[str, Any]) -> None:
        raise _Asked(kernel.hash(), dict(options))

    with recorder.measuring():
        autotuner = load_autotuner(source, name)
    with recorder.measuring(), patch.object(triton, "compile", stop):
        try:
            autotuner._precompile_config(autotuner.configs[0])
        except _Asked as asked:
            return asked.args
    raise CannotCheck("this torch does not compile its templates through triton.compile")


def replaying(source: str, name: str, noted_hash: str, options: Mapping[str, Any]) -> Any:
    """An autotuner that compiles with exactly these options, whichever the installed torch would pass."""
    autotuner = load_autotuner(source, name)
    precompile = autotuner._precompile_config

    def precompile_as_noted(config: Any) -> Any:
        compile_kernel = triton.compile

        def compile_as_noted(kernel: Any, target: Any, **_ignored: Any) -> Any:
            if kernel.hash() != noted_hash:
                raise CannotCheck(
                    "the installed torch makes another kernel of this source; "
                    "run the gate with the torch that took the snapshot"
                )
            return compile_kernel(kernel, target=target, options=options)

        with patch.object(triton, "compile", compile_as_noted):
            return precompile(config)

    autotuner._precompile_config = precompile_as_noted
    return autotuner
