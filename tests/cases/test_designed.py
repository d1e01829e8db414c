"""The smoke tier reaches each edge and layout by design."""

import pytest

from gemmcheck.cases.designed import DesignedCases
from gemmcheck.cases.survey import SCALARS
from gemmcheck.problem.dtypes import FLOATS
from gemmcheck.problem.layouts import arranged, bias_names, layout_names

pytestmark = pytest.mark.parametrize(
    "design", [DesignedCases("mm", "addmm"), DesignedCases("bmm", "baddbmm")], ids=["mm", "bmm"]
)


def smoke(parameters):
    return [each.values[0] for each in parameters if each.marks[0].args == ("smoke",)]


def test_every_candidate_meets_each_edge_of_its_tile_in_each_dimension(design, checker):
    met = {}
    for case in smoke(design.tile_edges())[:3]:
        for candidate in checker.offer(case).candidates:
            for axis in "mnk":
                tile = getattr(candidate.tile, axis)
                met.setdefault(candidate.name, set()).add(
                    (axis, (getattr(case.problem, axis) + 1) % tile - 1)
                )
    assert len(met) > 20
    assert all(edges == {(axis, step) for axis in "mnk" for step in (-1, 0, 1)} for edges in met.values())


@pytest.mark.parametrize("side", "ab")
def test_every_layout_appears_on_each_side(design, side):
    problems = [case.problem for case in smoke(design.layouts())]
    for name in layout_names(design.ops[0]):
        assert any(
            arranged(each, **{side: name}).operands[side] == each.operands[side] for each in problems
        ), name


def test_every_bias_shape_meets_every_pair_of_scalars(design):
    problems = [case.problem for case in smoke(design.epilogues())]
    for name in bias_names(design.ops[1]):
        met = {(each.alpha, each.beta) for each in problems if arranged(each, bias=name) == each}
        assert met == set(SCALARS), name


def test_zero_and_one_appear_in_each_dimension(design):
    problems = [case.problem for case in smoke(design.degenerate_sizes())]
    assert all({0, 1} <= {getattr(each, axis) for each in problems} for axis in "mnk")


def test_every_op_has_golden_values_in_every_dtype(design):
    pairs = {
        (case.problem.op, case.problem.dtype)
        for case in (each.values[0] for each in design.each_op_and_dtype())
    }
    assert pairs == {(op, dtype) for op in design.ops for dtype in FLOATS}
