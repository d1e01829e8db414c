"""Which statements of Inductor differ between two sides, and which of them the survey did not reach."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from gemmcheck.inductor.source_tree import INDUCTOR, SourceTree, serves_something_else
from gemmcheck.reach.changed_lines import (
    ChangedStatement,
    SourceStatement,
    changes,
    is_reached,
    statements_of,
)
from gemmcheck.reach.measurement import FileReach
from gemmcheck.support.errors import CannotCheck

# Code in such a file, class or function could affect a GEMM even if no problem of the survey enters it.
_ABOUT_GEMMS = re.compile(
    r"(?<![a-z])(b|add|badd?b)?mm(?![a-z])|gemm|matmul|heuristics|select_algorithm|choices|rocm|subgraph"
    r"|triton_helpers|autotune"
)
_CONFIG_ENTRY = re.compile(r"GemmConfig\(|ConvConfig\(|Flex\w*Config\(")
_SETTINGS = f"{INDUCTOR}/config.py"


@dataclass(frozen=True, order=True)
class Line:
    file: str
    line: int
    removed: bool = False  # it is a line of the base


@dataclass(frozen=True)
class _ChangedFile:
    name: str
    text: str
    statements: list[ChangedStatement]
    removed: bool  # the text and the statements are the base's


class SourceChange:
    """Comments, docstrings and layout are no change."""

    def __init__(self, new: SourceTree, base: SourceTree, *, amd: bool) -> None:
        self._amd = amd
        self._files: list[_ChangedFile] = []
        for name in _differing(new.inductor, base.inductor):
            old, text = base.inductor.get(name, ""), new.inductor.get(name, "")
            try:
                added, removed = changes(name, old, text)
            except SyntaxError as error:
                raise CannotCheck(f"{name} is not valid in one of the two sides: {error}") from None
            sides = (_ChangedFile(name, text, added, False), _ChangedFile(name, old, removed, True))
            self._files += [each for each in sides if each.statements]
        # A snapshot has only a digest of these, so their new text cannot be run.
        self.front_end = _differing(new.others, base.others)

    def __bool__(self) -> bool:
        return bool(self._files)

    def files(self, *, removed: bool) -> list[str]:
        """Those with a changed statement that Python or Jinja runs, in the base or in the new side."""
        names = (each.name for each in self._files if each.removed == removed)
        return [name for name in names if name.endswith((".py", ".jinja"))]

    def lines(self) -> list[Line]:
        return [line for file in self._files for each in file.statements for line in _lines(file, each)]

    def numbers(self) -> list[tuple[float, ...]]:
        """Those of each changed statement. A config's numbers get the problems that are made for it."""
        groups = (
            tuple(sorted(each.numbers - {0, 1}))
            for file in self._files
            for each in file.statements
            if not self._is_foreign(file.name, each.statement)
            and not _CONFIG_ENTRY.search(_text(file, each.statement))
        )
        return [group for group in dict.fromkeys(groups) if group]

    def is_reached_whole(self, reach: Mapping[str, FileReach], *, removed: bool) -> bool:
        """Whether further problems can add nothing to one side's reach."""
        for file in self._files:
            if file.removed == removed and file.name in reach:
                statements = statements_of(file.name, file.text)
                if not all(
                    is_reached(one.statement, reach[file.name], statements) for one in file.statements
                ):
                    return False
        return True

    def unreached(
        self, new: Mapping[str, FileReach], base: Mapping[str, FileReach], *, has_effect: bool
    ) -> Iterator[Line]:
        """The changed lines that could affect a GEMM, and that did not run or did not go every way."""
        for file in self._files:
            reach = (base if file.removed else new).get(file.name)
            statements = statements_of(file.name, file.text)
            for each in file.statements:
                # gemmcheck overrides some settings, so only its effect shows that one was used.
                is_idle_setting = file.name == _SETTINGS and not has_effect
                if reach and not is_idle_setting and is_reached(each.statement, reach, statements):
                    continue
                was_entered = reach is not None and reach.was_entered(each.statement.scope)
                is_named = _ABOUT_GEMMS.search(_place(file.name, each.statement).lower())
                if was_entered or (is_named and not self._is_foreign(file.name, each.statement)):
                    yield from _lines(file, each)
        yield from (Line(name, 1) for name in self.front_end)

    def _is_foreign(self, name: str, statement: SourceStatement) -> bool:
        return serves_something_else(_place(name, statement), amd=self._amd)


def _differing(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    return sorted(name for name in one.keys() | other.keys() if one.get(name) != other.get(name))


def _place(name: str, statement: SourceStatement) -> str:
    return f"{name.removeprefix(INDUCTOR)} {statement.scope} {statement.stores or ''}"


def _text(file: _ChangedFile, statement: SourceStatement) -> str:
    return "".join(file.text.split("\n")[statement.first - 1 : statement.last])


def _lines(file: _ChangedFile, changed: ChangedStatement) -> list[Line]:
    return [Line(file.name, number, file.removed) for number in changed.lines]
