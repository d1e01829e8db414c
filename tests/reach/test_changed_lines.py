import pytest

from gemmcheck.reach.changed_lines import changes, is_reached, statements_of
from gemmcheck.reach.measurement import FileReach

OLD = """\
def pick(m):
    'Says which.'
    if m > 16:
        m += 1
    return m
"""


def lines(statements):
    return [line for each in statements for line in each.lines]


@pytest.mark.parametrize(
    ("old", "new"),
    [("Says which.", "Other words."), ("m += 1", "m += (\n1)  # one more"), ("def", "\n\ndef")],
)
def test_comments_and_layout_are_no_change(old, new):
    assert changes("a.py", OLD, OLD.replace(old, new)) == ([], [])


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [("rows", "columns", []), ("size(1)", "size(2)", [2]), ("if A", "if B", [3]), ("'#a'", "'#b'", [4])],
)
def test_what_jinja_evaluates_in_a_comment_counts(old, new, changed):
    template = (
        "{{def_kernel()}}\n    # rows: {{size(1)}}\n    x = 1  # {% if A %}{% endif %}\n    {{f('#a')}}\n"
    )
    assert lines(changes("a.jinja", template, template.replace(old, new))[0]) == changed


def test_an_edit_has_its_line_and_its_numbers():
    added, removed = changes("a.py", OLD, OLD.replace("m > 16", "m > 2**12 or m == 1_000"))
    assert (lines(added), lines(removed)) == ([3], [3])
    assert added[0].numbers == {4096, 1000}


def test_a_statement_that_moves_into_a_branch_is_changed():
    added, _ = changes("a.py", OLD, OLD.replace("    return", "        return"))
    assert lines(added) == [5]


@pytest.mark.parametrize(("taken", "reached"), [(1, False), (2, True)])
def test_a_condition_must_go_both_ways(taken, reached):
    statements = statements_of("a.py", OLD)
    reach = FileReach(reached={3: True}, branches={3: (taken, 2)})
    assert is_reached(statements[1], reach, statements) is reached
