"""The lines of a Jinja template of Triton code, each with the conditions under which it is compiled."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from gemmcheck.inductor.recorder import RENDERED
from gemmcheck.inductor.triton.live_code import without_comment

# Jinja's conditions are known by their line, and Triton's by their text.
Branch = tuple[int | str, bool]

_TAG = re.compile(r"\{%[-+]?\s*(\w+).*?%\}", re.DOTALL)
_JINJA = re.compile(r"\{[{%].*?(?:[}%]\}|$)")
_JINJA_COMMENT = re.compile(r"\{#.*?#\}", re.DOTALL)


@dataclass(frozen=True)
class TemplateLine:
    number: int
    text: str  # with its indentation, and without its comment
    guards: tuple[Branch, ...]
    condition: int | str | None  # if it branches

    def is_reached(self, taken: Collection[Branch]) -> bool:
        return all(_was_taken(guard, taken) for guard in self.guards)

    def untaken(self, taken: Collection[Branch]) -> list[bool]:
        ways = () if self.condition is None else ((self.condition, True), (self.condition, False))
        return [way for condition, way in ways if not _was_taken((condition, way), taken)]


def is_template(text: str) -> bool:
    return re.search(r"\{\{\s*def_kernel\(", text) is not None


def lines_of(source: str) -> Iterator[TemplateLine]:
    """Those that are neither blank nor plain comments."""
    source = _JINJA_COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), source)
    tags: dict[int, list[str]] = {}
    for tag in _TAG.finditer(source):
        tags.setdefault(source.count("\n", 0, tag.start()) + 1, []).append(tag[1])
    literal = _TAG.sub(lambda tag: "\n" * tag[0].count("\n"), source).split("\n")
    jinja: list[list[Branch]] = [[(RENDERED, True)]]
    triton: list[tuple[int, list[Branch]]] = []  # with the indentation of their `if`
    for number, line in enumerate(source.split("\n"), 1):
        condition: int | str | None = None
        if code := without_comment(literal[number - 1]):
            condition, own = _enter(triton, code, len(line) - len(line.lstrip()))
        else:
            own = []
        for word in tags.get(number, []):
            if word in ("elif", "else"):
                jinja[-1] = _otherwise(jinja[-1])
        outer = [branch for level in jinja for branch in level]
        for word in tags.get(number, []):
            if word in ("if", "for"):
                jinja.append([])
            if word in ("if", "elif"):
                jinja[-1].append((number, True))
                condition = number
            elif word in ("endif", "endfor") and len(jinja) > 1:
                outer = [branch for branch in outer if code or branch not in jinja[-1]]
                jinja.pop()
        if text := _evaluated(line):
            yield TemplateLine(number, text, (*outer, *own), condition)


def _evaluated(line: str) -> str:
    """Jinja evaluates its parts of a line even inside Triton's comment."""
    code = line.partition("#")[0]
    return "".join([code, *(each[0] for each in _JINJA.finditer(line) if each.end() > len(code))]).rstrip()


def _enter(levels: list[tuple[int, list[Branch]]], code: str, indent: int) -> tuple[str | None, list[Branch]]:
    """Follows Triton's `if` statements by indentation. Gives the line's own condition, and its guards."""
    word = re.split(r"\W", code)[0]
    earlier: list[Branch] = []
    while levels and levels[-1][0] >= indent and not code.startswith(")"):
        earlier = levels.pop()[1]
    earlier = _otherwise(earlier) if word in ("elif", "else") else []
    guards = [*(branch for _, level in levels for branch in level), *earlier]
    branches = word in ("if", "elif") and code.endswith((":", "("))
    if branches or earlier:
        levels.append((indent, [*earlier, *[(code, True)] * branches]))
    return code if branches else None, guards


def _otherwise(branches: list[Branch]) -> list[Branch]:
    return [(condition, False) for condition, _ in branches]


def _was_taken(branch: Branch, taken: Collection[Branch]) -> bool:
    condition, way = branch
    if isinstance(condition, int) or "{{" not in condition:
        return branch in taken
    pattern = ".*".join(map(re.escape, re.split(r"\{\{.*?\}\}", condition)))
    return any(way == seen and re.fullmatch(pattern, str(text)) for text, seen in taken)
