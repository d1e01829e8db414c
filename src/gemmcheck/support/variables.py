"""The environment variables of torch, Triton and ROCm that change a build, or ask for logs and dumps."""

import os
import re

_OF_TRITON = ("TRITON_", "AMDGCN_", "LLVM_", "MLIR_", "NVPTX_", "DISABLE_", "PTXAS_", "USE_IR_LOC")
_OF_THE_REST = ("TORCHINDUCTOR_", "TORCHDYNAMO_", "TORCH_ALLOW_", "PYTORCH_TUNABLEOP_", "HIPBLASLT_", "ROCM_")
_ASKS_FOR_OUTPUT = re.compile(
    r"TORCH_(LOGS|COMPILE_DEBUG|TRACE)$|(MLIR|LLVM|AMDGCN|NVPTX|TRITON)_.*(DUMP|TIMING|DIAGNOSTICS|LLVM_DEBUG)"
    r"|TRITON_REPRODUCER_PATH|GEMMCHECK_TRACEBACK"
)
# Commands get published in reports, so they hold nothing that could be a secret.
_NOT_REPEATED = re.compile(r"CACHE|TOKEN|SECRET|PASSW|_KEY|_URL|REDIS|^TRITON_HOME$|^DISABLE_(?!.*(OPT|MMA))")
_PATHS = (
    "MLIR_DUMP_PATH",
    "TORCH_COMPILE_DEBUG_DIR",
    "TORCH_LOGS_OUT",
    "TORCH_TRACE",
    "TRITON_DUMP_DIR",
    "TRITON_OVERRIDE_DIR",
    "TRITON_REPRODUCER_PATH",
)


def of_triton() -> dict[str, str]:
    """All that its compiler may read."""
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if name.startswith(_OF_TRITON) and name != "TRITON_CACHE_DIR"
    }


def to_repeat() -> dict[str, str]:
    """Those that a command needs in order to build the same kernels in another shell."""
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if name.startswith(_OF_TRITON + _OF_THE_REST)
        and not (_ASKS_FOR_OUTPUT.match(name) or _NOT_REPEATED.search(name))
    }


def asks_for_output() -> bool:
    return any(_ASKS_FOR_OUTPUT.match(name) and _is_set(name) for name in os.environ)


def needs_a_fresh_build() -> bool:
    """A build from the cache would print and dump nothing, and would miss an edit to an overriding file."""
    dumps = any(_ASKS_FOR_OUTPUT.match(name) and _is_set(name) for name in of_triton())
    return dumps or _is_set("TRITON_ALWAYS_COMPILE") or _is_set("TRITON_KERNEL_OVERRIDE")


def absolute_paths() -> dict[str, str]:
    """For a process that has another working folder."""
    paths = {"TORCH_COMPILE_DEBUG_DIR": "."} if _is_set("TORCH_COMPILE_DEBUG") else {}
    paths |= {name: os.environ[name] for name in _PATHS if os.environ.get(name)}
    return {name: os.path.abspath(path) for name, path in paths.items()}


def _is_set(name: str) -> bool:
    return os.environ.get(name, "").lower() not in ("", "0", "false", "off")
