"""The part of a generated Triton kernel that is compiled. Sizes and strides are constants in its source."""

import ast
from dataclasses import dataclass, field
from typing import Any

_UNKNOWN = object()
_PURE = (ast.Name, ast.Constant, ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.Compare, ast.IfExp)


@dataclass
class LiveCode:
    tree: ast.Module  # without the branches that constants rule out
    # The first line of each `if` that was met, with each way that it can go.
    branches: set[tuple[str, bool]] = field(default_factory=set)

    @property
    def text(self) -> str:
        for node in self.tree.body:
            if isinstance(node, ast.FunctionDef):
                _number_locals(node)
        return ast.unparse(self.tree)


def live_code(source: str) -> LiveCode:
    tree, lines = ast.parse(source), source.splitlines()
    found = LiveCode(tree)

    def prune(body: list[ast.stmt], constants: dict[str, Any]) -> list[ast.stmt]:
        kept: list[ast.stmt] = []
        for node in body:
            if isinstance(node, ast.If):
                test = _value(node.test, constants)
                ways = (True, False) if test is _UNKNOWN else (bool(test),)
                found.branches |= {(without_comment(lines[node.lineno - 1]), way) for way in ways}
                if test is not _UNKNOWN:
                    kept += prune(node.body if test else node.orelse, constants)
                    continue
            kept.append(node)
            value = (
                _value(node.value, constants) if isinstance(node, ast.Assign | ast.AnnAssign) else _UNKNOWN
            )
            stored = [each for each in ast.walk(node) if isinstance(getattr(each, "ctx", None), ast.Store)]
            for name in stored:
                constants.pop(getattr(name, "id", ""), None)
            if value is not _UNKNOWN and len(stored) == 1 and isinstance(stored[0], ast.Name):
                constants[stored[0].id] = value
            if isinstance(node, ast.If | ast.For | ast.While):
                node.body = prune(node.body, dict(constants)) or [ast.Pass()]
                node.orelse = prune(node.orelse, dict(constants))
        return kept

    for node in tree.body:
        if isinstance(node, ast.FunctionDef):
            node.body = prune(node.body, {}) or [ast.Pass()]
    return found


def _number_locals(function: ast.FunctionDef) -> None:
    """Renaming a variable is no change."""
    names = [each for each in ast.walk(function) if isinstance(each, ast.Name)]
    parameters = {each.arg for each in function.args.args}
    stored = (each.id for each in names if isinstance(each.ctx, ast.Store) and each.id not in parameters)
    numbers = {name: number for number, name in enumerate(dict.fromkeys(stored))}
    for each in names:
        if each.id in numbers:
            each.id = f"local{numbers[each.id]}"


def without_comment(line: str) -> str:
    return line.partition("#")[0].strip()


def _value(node: ast.expr | None, constants: dict[str, Any]) -> Any:
    if isinstance(node, ast.Constant):
        return node.value
    if node is None or not all(
        isinstance(each, _PURE) for each in ast.walk(node) if isinstance(each, ast.expr)
    ):
        return _UNKNOWN
    try:
        return eval(compile(ast.Expression(node), "", "eval"), {"__builtins__": {}}, dict(constants))
    except (NameError, ArithmeticError, TypeError):
        return _UNKNOWN
