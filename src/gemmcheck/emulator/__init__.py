"""Executes AMD CDNA kernels from their assembly text. It knows nothing of torch, GEMM or pytest."""
