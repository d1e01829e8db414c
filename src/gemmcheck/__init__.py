"""Conformance and regression suite for PyTorch's GEMMs on AMD MI GPUs.

The names in `__all__` are the whole public Python API. Every submodule is private.
"""

__version__ = "0.1.0"
__all__ = ["__version__"]
