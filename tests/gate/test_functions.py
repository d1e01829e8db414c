import functools
from dataclasses import replace

from edited_wrappers import configured

from gemmcheck.backends.function import WholeFunction
from gemmcheck.gate.functions import _ONE_CONFIG, _PASSED, _generate, without_needless_giants
from gemmcheck.problem import Problem

SMALL, GIANT = "mm-f16-32x32x32", "mm-f16-32768x66000x32"


def kept(of_small, of_giant):
    return without_needless_giants({SMALL: frozenset(of_small), GIANT: frozenset(of_giant)}, Problem.parse)


def test_a_function_too_large_to_emulate_is_left_out_if_a_smaller_one_has_its_edit():
    assert kept({"acc = -acc"}, {"acc = -acc"}) == [SMALL]


def test_it_stays_if_it_has_an_edit_of_its_own_or_differs_in_numbers_alone():
    assert kept({"acc = -acc"}, {"acc = -acc", "x = x.to(tl.int)"}) == [SMALL, GIANT]
    assert kept({"acc = -acc"}, set()) == [SMALL, GIANT]


def test_decompose_k_is_compared_although_the_config_is_fixed(checker):
    splitting = functools.partial(configured, {"triton.num_decompose_k_splits": 1})
    backend = WholeFunction(replace(_ONE_CONFIG, context=splitting), _PASSED)
    generated = checker.pool.submit(_generate, Problem.parse("mm-f16-16x16x1024"), backend).result()
    assert any(name.startswith("decompose_k") for name in generated.choices)
