"""What is computed: one GEMM call, and the function that may surround it. This loads without torch."""

from gemmcheck.problem.problem import DTYPES, ITEM_SIZES, OPS, Layout, Problem, parse_bias, parse_integers

__all__ = ["DTYPES", "ITEM_SIZES", "OPS", "Layout", "Problem", "parse_bias", "parse_integers"]
