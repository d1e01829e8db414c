"""The function around a GEMM: how it is written, what it is given, and how its result is judged."""
