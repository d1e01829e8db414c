import pytest

from gemmcheck.cases.survey import large_and_dense, past_a_limit
from gemmcheck.problem import PLAIN_OPS


@pytest.mark.parametrize("op", PLAIN_OPS)
def test_each_op_is_large_in_every_dimension_in_every_dtype_and_dense_layout(op):
    problems = [each.problem for each in large_and_dense() if each.problem.op == op]
    large = [each for each in problems if min(each.m, each.n, each.k) > 1024]
    assert {each.dtype for each in large} == set(PLAIN_OPS[op].dtypes)
    assert len({tuple(each.operands[name].strides for name in "ab") for each in large}) == 4


@pytest.mark.parametrize("op", ["mm", "bmm"])
def test_each_tensor_passes_32_bits(op):
    problems = [each.problem for each in past_a_limit() if each.problem.op == op]
    tensors = [(each.operands["a"], each.operands["b"], each.out) for each in problems]
    assert all(max(each.extent for each in one) > 2**31 for one in zip(*tensors, strict=True))
