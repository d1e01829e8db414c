import itertools

from gemmcheck.cases.covering import covering_array
from gemmcheck.cases.subset import covering_subset
from gemmcheck.cases.survey import around

FACTORS = {"a": range(4), "b": range(3), "c": range(3), "d": range(2)}


def test_every_allowed_pair_occurs_in_far_fewer_rows_than_the_product():
    rows = covering_array(FACTORS, lambda row: (row.get("a"), row.get("b")) != (0, 0))
    for one, other in itertools.combinations(FACTORS, 2):
        wanted = set(itertools.product(FACTORS[one], FACTORS[other]))
        forbidden = {(0, 0)} if (one, other) == ("a", "b") else set()
        assert {(row[one], row[other]) for row in rows} == wanted - forbidden
    assert len(rows) <= 18


def test_a_subset_has_every_trait_and_prefers_what_is_cheap():
    traits = {"all": "xyz", "first": "xy", "last": "z", "met": "w"}
    costs = {"all": 10, "first": 1, "last": 1, "met": 1}
    assert covering_subset(traits, costs, met="w") == ["first", "last"]


def test_a_number_in_a_change_is_tried_from_both_sides_on_every_axis():
    problems = [each.problem for each in around([777])]
    for axis in "mnk":
        assert {getattr(problem, axis) for problem in problems} >= {776, 777, 778}
