"""Conformance and regression suite for PyTorch's GEMMs on AMD MI GPUs.

The names in `__all__` are the whole public Python API. Every submodule is private.
"""

__version__ = "0.1.0"
__all__ = ["__version__", "enable_mfma_knob"]


def enable_mfma_knob() -> str:
    """Provide `torch._inductor.config.rocm.mfma_nonkdim`, read from `TORCHINDUCTOR_MFMA_NONKDIM`.

    Call it before compiling. Returns "torch" if torch has the knob itself, in which case nothing is
    changed, and "gemmcheck" otherwise. Further calls do nothing.
    """
    from gemmcheck.inductor.triton import mfma_knob

    return mfma_knob.enable()
