"""Which statements differ between two versions of a file, and which of them a measurement did not reach."""

import ast
import copy
import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from gemmcheck.reach import templates
from gemmcheck.reach.measurement import FileReach, templates_in

_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_NUMBER = re.compile(r"(?<![\w.])(\d+)\s*(\*\*|<<)\s*(\d\d?)\b|(?<![\w.])(\d[\d_]*(?:\.\d+)?(?:e-?\d\d?)?)\b")


@dataclass(frozen=True)
class SourceStatement:
    """A simple statement, the header of a compound one, or a line of a template."""

    text: str  # without comments and layout, but with its nesting
    first: int
    last: int
    scope: str  # the classes and functions that hold it or that it defines, joined by dots
    defines: bool = False  # whether it is a function's header
    stores: str | None = None  # the global, attribute or class variable that it assigns to
    loads: frozenset[str] = frozenset()


@dataclass(frozen=True)
class ChangedStatement:
    statement: SourceStatement
    lines: tuple[int, ...]  # those of its lines that are new
    numbers: frozenset[float]  # in those lines


def statements_of(name: str, text: str) -> list[SourceStatement]:
    """Raises `SyntaxError` for broken Python. A file of another kind has a statement for each line."""
    found = [
        SourceStatement(line.text, offset + line.number, offset + line.number, owner)
        for owner, offset, source in templates_in(name, text)
        for line in templates.lines_of(source)
    ]
    if name.endswith(".py"):
        found += _statements(ast.parse(text), "", "", in_function=False)
    elif not name.endswith(".jinja"):
        found += [
            SourceStatement(line, number, number, "") for number, line in enumerate(text.splitlines(), 1)
        ]
    return sorted(found, key=lambda each: each.first)


def _statements(parent: ast.AST, path: str, scope: str, *, in_function: bool) -> Iterator[SourceStatement]:
    for block in _BLOCKS:
        for node in getattr(parent, block, ()):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                continue  # a docstring
            header = copy.copy(node)
            for inner in _BLOCKS:
                if hasattr(header, inner):
                    setattr(header, inner, [])
            parts = list(ast.walk(header))
            defines = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
            own = f"{scope}.{node.name}".lstrip(".") if defines or isinstance(node, ast.ClassDef) else scope
            lines = [
                number
                for each in parts
                if each is not header or not any(hasattr(node, inner) for inner in _BLOCKS)
                for number in (getattr(each, "lineno", None), getattr(each, "end_lineno", None))
                if number
            ]
            first = getattr(node, "lineno", None) or min(lines)
            # Its templates are compared line by line.
            text = re.sub(
                r"Constant\(value=(['\"])(?:(?!\1)[^\\]|\\.)*def_kernel\((?:(?!\1)[^\\]|\\.)*\1",
                "",
                ast.dump(header),
            )
            yield SourceStatement(
                f"{path}/{block} {text}",
                first,
                max([first, *lines]),
                own,
                defines,
                _stored(node, in_function=in_function),
                frozenset(_name(each) for each in parts if isinstance(getattr(each, "ctx", None), ast.Load)),
            )
            yield from _statements(node, f"{path}/{block}", own, in_function=in_function or defines)


def _stored(node: ast.AST, *, in_function: bool) -> str | None:
    if not isinstance(node, ast.Assign | ast.AnnAssign):
        return None
    target = node.targets[0] if isinstance(node, ast.Assign) else node.target
    return _name(target) if isinstance(target, ast.Attribute) or not in_function else None


def _name(node: ast.AST) -> str:
    return getattr(node, "attr", "") or getattr(node, "id", "")


def changes(name: str, old: str, new: str) -> tuple[list[ChangedStatement], list[ChangedStatement]]:
    """The statements of `new` that were added or edited, and those of `old` that were edited or removed."""
    before, after = statements_of(name, old), statements_of(name, new)
    matcher = difflib.SequenceMatcher(
        None, [each.text for each in before], [each.text for each in after], autojunk=False
    )
    added: list[ChangedStatement] = []
    removed: list[ChangedStatement] = []
    old_lines, new_lines = old.split("\n"), new.split("\n")
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            gone, come = before[start:end], after[new_start:new_end]
            added += _with_new_lines(come, new_lines, gone, old_lines)
            removed += _with_new_lines(gone, old_lines, come, new_lines)
    return added, removed


def _with_new_lines(
    statements: list[SourceStatement], lines: list[str], others: list[SourceStatement], other_lines: list[str]
) -> Iterator[ChangedStatement]:
    def code(line: str) -> str:
        return line.partition("#")[0].strip()

    shared = {"", *(code(line) for each in others for line in other_lines[each.first - 1 : each.last])}
    for statement in statements:
        span = range(statement.first, statement.last + 1)
        new = tuple(number for number in span if code(lines[number - 1]) not in shared) or (statement.first,)
        yield ChangedStatement(
            statement, new, frozenset(_numbers(" ".join(code(lines[each - 1]) for each in new)))
        )


def _numbers(code: str) -> Iterator[float]:
    for base, operator, exponent, plain in _NUMBER.findall(code):
        if plain:
            yield float(plain.replace("_", ""))
        elif operator == "**":
            yield int(base) ** int(exponent)
        else:
            yield int(base) << int(exponent)


def is_reached(statement: SourceStatement, reach: FileReach, statements: list[SourceStatement]) -> bool:
    """Whether it was executed and went every way that it can go.

    What an assignment stores must also have been read, if the file reads it anywhere: a config list that
    is built but never offered has not been tested.
    """
    if statement.defines:
        return reach.was_entered(statement.scope)
    taken, ways = reach.branches.get(statement.first, (0, 0))
    if not reach.reached.get(statement.first, True) or taken < ways:
        return False
    readers = [each for each in statements if statement.stores and statement.stores in each.loads]
    in_functions = [reach.reached[each.first] for each in readers if each.first in reach.reached]
    return any(in_functions) or len(in_functions) < len(readers) or not readers
