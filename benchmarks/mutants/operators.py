"""Every one-place edit of an operator, a constant or a condition, in Python or in a Jinja template of it."""

import ast
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

_REPLACED = {
    ast.Add: ("+", "-"),
    ast.Sub: ("-", "+"),
    ast.Mult: ("*", "+"),
    ast.FloorDiv: ("//", "%"),
    ast.Mod: ("%", "//"),
    ast.BitAnd: ("&", "|"),
    ast.And: ("and", "or"),
    ast.Or: ("or", "and"),
    ast.Lt: ("<", "<="),
    ast.LtE: ("<=", "<"),
    ast.Gt: (">", ">="),
    ast.GtE: (">=", ">"),
    ast.Eq: ("==", "!="),
    ast.NotEq: ("!=", "=="),
    ast.Is: ("is", "is not"),
    ast.IsNot: ("is not", "is"),
    ast.In: ("in", "not in"),
    ast.NotIn: ("not in", "in"),
}
# Operators that are spelled as calls.
_CALLS = {"min": "max", "max": "min", "add": "sub", "mul": "add", "Ge": "Gt", "Eq": "Ne"}
_TAG = re.compile(r"\{\{(.*?)\}\}|\{%\s*(?:el)?if (.*?)%\}|\{%.*?%\}", re.DOTALL)


@dataclass(frozen=True)
class Edit:
    kind: str  # operator, constant or condition
    start: int  # in characters
    end: int
    new: str


def in_python(node: ast.AST, text: str, shift: int = 0) -> Iterator[Edit]:
    """`node` was parsed from `text`. Edits are placed as if `shift` characters came before that."""
    lines = text.splitlines(keepends=True)

    def span(each: ast.AST) -> tuple[int, int]:
        places = ((each.lineno, each.col_offset), (each.end_lineno, each.end_col_offset))
        return tuple(
            sum(map(len, lines[: line - 1])) + len(lines[line - 1].encode()[:column].decode())
            for line, column in places
        )

    def between(left: ast.AST, operator: ast.AST, right: ast.AST) -> Iterator[Edit]:
        if type(operator) in _REPLACED:
            old, new = _REPLACED[type(operator)]
            gap = re.sub(r"#.*", lambda comment: " " * len(comment[0]), text[span(left)[1] : span(right)[0]])
            start = span(left)[1] + gap.index(old)
            yield Edit("operator", start, start + len(old), new)

    def visit(each: ast.AST) -> Iterator[Edit]:
        match each:
            case ast.BinOp(left, operator, right) | ast.AugAssign(left, operator, right):
                yield from between(left, operator, right)
            case ast.BoolOp(operator, values):
                for left, right in itertools.pairwise(values):
                    yield from between(left, operator, right)
            case ast.Compare(first, operators, rest):
                for parts in zip([first, *rest], operators, rest, strict=False):
                    yield from between(*parts)
            case ast.UnaryOp(ast.Not() | ast.USub() as operator):
                start = span(each)[0]
                yield Edit(
                    "operator", start, start + len("not " if isinstance(operator, ast.Not) else "-"), ""
                )
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name) as called) if name in _CALLS:
                yield Edit("operator", span(called)[1] - len(name), span(called)[1], _CALLS[name])
            case ast.Constant(bool(value)):
                yield Edit("constant", *span(each), str(not value))
            case ast.Constant(int(value) | float(value)):
                yield Edit("constant", *span(each), str(value + 1))
                if value:
                    yield Edit("constant", *span(each), str(value - 1))
            case ast.If(test) | ast.IfExp(test):
                yield from (Edit("condition", *span(test), forced) for forced in ("True", "False"))
        for child in ast.iter_child_nodes(each):
            if not isinstance(child, ast.arg | ast.JoinedStr):
                yield from visit(child)

    return (Edit(each.kind, each.start + shift, each.end + shift, each.new) for each in visit(node))


def in_template(text: str, shift: int = 0) -> Iterator[Edit]:
    """Edits both the Triton code and the expressions inside Jinja's tags."""

    def as_python(tag: re.Match[str]) -> str:
        stand_in = "def f():" if "def_kernel" in tag[0] else "_" * (tag[1] is not None)
        return stand_in.ljust(len(tag[0]))

    code = _TAG.sub(as_python, text)
    yield from in_python(ast.parse(code), code, shift)
    for tag in _TAG.finditer(text):
        if tag.lastindex:
            wrapped, start = f"({tag[tag.lastindex]})", tag.start(tag.lastindex) + shift
            yield from in_python(ast.parse(wrapped), wrapped, start - 1)
        if tag[2]:
            end = start + len(tag[2].rstrip())
            yield from (Edit("condition", start, end, forced) for forced in ("True", "False"))
