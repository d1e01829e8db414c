"""Conformance and regression suite for PyTorch's GEMMs on AMD MI GPUs.

The names in `__all__` are the public Python API, which docs/python.md describes. They load on first use,
because every pytest run on the machine imports this package.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gemmcheck.api.checking import Result, check
    from gemmcheck.api.kernel_fault import KernelFault
    from gemmcheck.api.models import ModelResult, check_model
    from gemmcheck.api.user_kernels import emulated
    from gemmcheck.core.results import Finding
    from gemmcheck.problem import Problem
    from gemmcheck.support.errors import CannotCheck

__version__ = "0.1.0"
__all__ = [
    "CannotCheck",
    "Finding",
    "KernelFault",
    "ModelResult",
    "Problem",
    "Result",
    "__version__",
    "check",
    "check_model",
    "emulated",
    "enable_mfma_knob",
]
_MODULES = {
    "CannotCheck": "support.errors",
    "Finding": "core.results",
    "KernelFault": "api.kernel_fault",
    "ModelResult": "api.models",
    "Problem": "problem",
    "Result": "api.checking",
    "check": "api.checking",
    "check_model": "api.models",
    "emulated": "api.user_kernels",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'gemmcheck' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gemmcheck.{_MODULES[name]}"), name)


def enable_mfma_knob() -> str:
    """Provide `torch._inductor.config.rocm.mfma_nonkdim`, read from `TORCHINDUCTOR_MFMA_NONKDIM`.

    Call it before compiling. Returns "torch" if torch has the knob itself, in which case nothing is
    changed, and "gemmcheck" otherwise. Further calls do nothing.
    """
    from gemmcheck.inductor.triton import mfma_knob

    return mfma_knob.enable()
