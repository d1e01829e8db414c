import argparse

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gemmcheck.cases.special import grouped_problems, scaled_problems
from gemmcheck.cases.strategies import problems
from gemmcheck.commands import check_options
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.problem import PLAIN_OPS, Layout, Problem
from gemmcheck.support.errors import BadInput

any_problem = st.one_of(
    *(problems(op.name, dtype) for op in PLAIN_OPS.values() for dtype in op.dtypes),
    scaled_problems(("e4m3fn", "e5m2")),
    grouped_problems(),
)
seeded = settings(derandomize=True, deadline=None, database=None)


@seeded
@given(any_problem)
def test_an_id_parses_back_to_its_problem(problem):
    assert Problem.parse(str(problem)) == problem


@seeded
@given(any_problem)
def test_the_printed_arguments_describe_the_same_problem(problem):
    parser = argparse.ArgumentParser()
    check_options.add_arguments(parser)
    assert check_options.request_of(parser.parse_args(problem.arguments())).problem == problem


@pytest.mark.parametrize("alpha", [-1e-05, 1e30, -3, 0.1])
def test_any_scalar_survives_the_id(alpha):
    assert Problem.parse(str(Problem("addmm", "f16", 2, 3, 4, alpha=alpha, beta=alpha))).alpha == alpha


def test_contiguous_strides_are_the_same_problem_as_none():
    assert Problem("mm", "f16", 2, 3, 4, a_strides=(4, 1)) == Problem("mm", "f16", 2, 3, 4)


@pytest.mark.parametrize(
    ("layout", "extent"),
    [(Layout((3, 4), (10, 2)), 27), (Layout((3, 4), (0, 1)), 4), (Layout((0, 4), (4, 1)), 0)],
)
def test_the_extent_runs_from_the_first_element_to_the_last(layout, extent):
    assert layout.extent == extent


@pytest.mark.parametrize("text", ["mm-f16-4x4x4-bias4", "mm-f16-4x4", "addmm-f16-4x4x4-alpha1.2.3", "mm"])
def test_a_bad_id_is_refused(text):
    with pytest.raises(BadInput):
        Problem.parse(text)


def test_omitted_config_keys_take_rocms_defaults():
    assert TritonConfig.parse(" block_m = 64, BLOCK_N=32,BLOCK_K=16,kpack=2,") == TritonConfig(
        64, 32, 16, GROUP_M=8, num_stages=2, num_warps=4, matrix_instr_nonkdim=16, waves_per_eu=0, kpack=2
    )
