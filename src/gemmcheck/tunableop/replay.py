"""Runs torch's offline tuner on one untuned row at a time, on the GPU or on meta tensors.

It changes process-wide state, so only a child process may use it.
"""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.cuda import tunable
from torch.overrides import TorchFunctionMode

from gemmcheck.problem import Problem
from gemmcheck.tunableop.calls import Call
from gemmcheck.tunableop.offline import Replay
from gemmcheck.tunableop.prediction import predict
from gemmcheck.tunableop.rows import LogRow

_DTYPES = {torch.float16: "f16", torch.bfloat16: "bf16", torch.float32: "f32", torch.float64: "f32"}


def solutions() -> dict[str, str]:
    """What TunableOp has tuned or loaded, by key."""
    return {f"{op},{parameters}": solution for op, parameters, solution, _ in tunable.get_results()}


def on_gpu(line: str) -> Replay:
    before = solutions().keys()
    with _Watcher(on_meta=False) as watcher:
        replay = _tune(line)
    after = solutions().keys()
    # Nothing is new if an earlier row led to the same GEMM.
    return replace(replay, tuned=sorted(after - before or after & set(watcher.keys)))


def on_meta(line: str) -> Replay:
    """What would be tuned: the predicted keys of the calls that the tuner makes."""
    with _without_gpu(), _Watcher(on_meta=True) as watcher:
        replay = _tune(line)
    return replace(replay, tuned=watcher.keys)


def _tune(line: str) -> Replay:
    error = None
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        path = Path(folder) / "untuned.csv"
        path.write_text(line + "\n")
        try:
            tunable.tune_gemm_in_file(str(path))
        except Exception as raised:
            error = f"{type(raised).__name__}: {raised}"
    return Replay(LogRow.parse(line).key, [], error, [str(warning.message) for warning in caught])


@contextmanager
def _without_gpu() -> Iterator[None]:
    with (
        mock.patch.multiple(tunable, is_enabled=lambda: True, tuning_is_enabled=lambda: True),
        mock.patch.multiple(torch.cuda, current_device=lambda: 0, set_device=lambda device: None),
        mock.patch.object(torch.version, "hip", torch.version.hip or "7.0"),  # the keys are ROCm's
    ):
        yield


class _Watcher(TorchFunctionMode):  # type: ignore[misc]
    """Notes the GEMMs that are called, and may make every new tensor a meta tensor."""

    def __init__(self, *, on_meta: bool) -> None:
        super().__init__()
        self._on_meta = on_meta
        self._calls: list[Call] = []

    @property
    def keys(self) -> list[str]:
        return [str(rows[0].key) for rows in map(predict, self._calls) if rows]

    def __torch_function__(
        self, function: Callable[..., Any], _: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        options = dict(kwargs or {})
        if self._on_meta and "device" in options:
            options["device"] = "meta"
        result = function(*args, **options)
        name = getattr(function, "__name__", "")
        if name in ("mm", "bmm"):
            self._calls.append(_call(args[0], args[1], None, result))
        elif name == "linear":
            self._calls.append(_call(args[0], args[1].t(), args[2], result))
        elif name == "addmm":
            self._calls.append(_call(args[1], args[2], args[0], result))
        elif name.startswith("_scaled_mm"):
            # The newer entry point takes lists of scales, and everything by position.
            scale, bias = (args[2][0], args[8]) if args[2:] else (options["scale_a"], options.get("bias"))
            problem = _call(args[0], args[1], bias, result).problem
            fp8 = tuple(str(operand.dtype).removeprefix("torch.") for operand in args[:2])
            self._calls.append(Call(problem, "rowwise" if scale.dim() else "tensorwise", fp8))
        return result


def _call(a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None, result: torch.Tensor) -> Call:
    *batch, m, n = result.shape
    is_tf32 = result.dtype == torch.float32 and torch.backends.cuda.matmul.allow_tf32
    problem = Problem(
        "bmm" if batch else "mm" if bias is None else "addmm",
        "tf32" if is_tf32 else _DTYPES[result.dtype],
        *(m, n, a.shape[-1], batch[0] if batch else None),
        a_strides=a.stride(),
        b_strides=b.stride(),
        bias=None if bias is None else tuple(bias.shape),
    )
    return Call(problem, "double" if result.dtype == torch.float64 else "")
