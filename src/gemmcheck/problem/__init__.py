"""What is computed: one GEMM call, and the function that may surround it. This loads without torch."""

from gemmcheck.problem.dtypes import DTYPES
from gemmcheck.problem.ops import OPS, PLAIN_OPS
from gemmcheck.problem.problem import Layout, Problem, parse_bias, parse_integers

__all__ = ["DTYPES", "OPS", "PLAIN_OPS", "Layout", "Problem", "parse_bias", "parse_integers"]
