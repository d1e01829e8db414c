"""A rule may excuse only code that no test could reach."""

import pytest

from gemmcheck.reach.measurement import FileReach
from gemmcheck.reach.out_of_reach import reasons


def excused(condition, *, owner="tuned_mm", file="mm.py", has_grouped=True):
    """Of a function whose one condition never held."""
    text = f"def {owner}():\n    if {condition}:\n        offer()\n    return 1\n"
    reach = FileReach({2: True, 3: False, 4: True}, {2: (1, 2)}, dict.fromkeys((2, 3, 4), owner))
    return set(reasons(file, text, reach, has_grouped=has_grouped))


@pytest.mark.parametrize("condition", ["m > 16", "is_nonzero and use_ck_gemm_template(layout)"])
def test_code_that_a_problem_could_reach_is_a_gap(condition):
    assert excused(condition) == set()


def test_code_for_another_device_is_no_gap():
    assert excused("use_cutlass_template(layout)") == {2, 3}


def test_a_function_behind_a_setting_leaves_no_gap_once_a_test_has_entered_it():
    assert excused("m > 16", owner="use_native_matmul") == {2, 3}


@pytest.mark.parametrize(("has_grouped", "lines"), [(True, set()), (False, {2, 3})])
def test_grouped_code_is_a_gap_only_where_rocm_gets_its_templates(has_grouped, lines):
    assert excused("m > 16", file="mm_grouped.py", has_grouped=has_grouped) == lines
