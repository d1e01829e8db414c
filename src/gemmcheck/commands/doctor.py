"""`gemmcheck doctor`: what can run here, and how to get the rest."""

import argparse
import json
from collections.abc import Callable

from gemmcheck.amdgpu.architectures import ARCHITECTURES
from gemmcheck.checker import Checker, Request, find_gpus
from gemmcheck.checker.text import describe_target, describe_trouble
from gemmcheck.ck import toolchain
from gemmcheck.problem import Problem
from gemmcheck.support import cache
from gemmcheck.support.errors import CannotCheck, Exit

_PROBE = Request(Problem.parse("mm-f16-32x32x32"), max_candidates=1)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true")


def run(arguments: argparse.Namespace) -> int:
    """Exits with 0 if Triton kernels can be checked on some target."""
    parts = {
        "emulator": _attempt(_emulator),
        "gpu": _attempt(_gpu),
        "ck": _attempt(_ck),
        "cache": _attempt(cache.describe),
    }
    if arguments.json:
        print(json.dumps({name: {"available": ok, "detail": detail} for name, (ok, detail) in parts.items()}))
    else:
        print(
            "\n".join(
                f"{name:9}{'ok' if ok else 'missing':9}{detail}" for name, (ok, detail) in parts.items()
            )
        )
    return Exit.OK if parts["emulator"][0] or parts["gpu"][0] else Exit.CANNOT_CHECK


def _attempt(describe: Callable[[], str]) -> tuple[bool, str]:
    try:
        return True, describe()
    except (CannotCheck, OSError) as error:
        return False, str(error)


def _probe(target: str) -> str:
    with Checker(target) as checker:
        result = checker.check(_PROBE)
    if result.exit_status(strict=False) != Exit.OK:
        raise CannotCheck(f"a first kernel did not pass: {describe_trouble(result, with_known=True)}")
    return f"built and checked a kernel for {describe_target(checker.target)}"


def _emulator() -> str:
    return f"{_probe('gfx942')}. The emulated targets are {', '.join(ARCHITECTURES)}"


def _gpu() -> str:
    count, _ = find_gpus()
    if not count:
        raise CannotCheck(
            "torch sees no GPU; timings, ATen and live TunableOp need one, and a torch built for it"
        )
    return f"{count} visible; {_probe('gpu')}"


def _ck() -> str:
    _, gpu = find_gpus()
    return str(toolchain.find(emulated=not (gpu and gpu.architecture)))
