"""Records in a worker which lines and branches of Inductor's Python and templates are executed.

The caller asks for it through two environment variables, and reads the folder with `reach.measurement`.
"""

import functools
import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gemmcheck.support import cache

FOLDER_VARIABLE = "GEMMCHECK_REACH_FOLDER"
FILES_VARIABLE = "GEMMCHECK_REACH_FILES"  # paths, separated as in PATH
STOP_FILE = "stop"  # once the folder has it, nothing more is recorded
RENDERED = 0  # stands for a template's first line in the place of a condition's line


class _Recorder:
    def __init__(self, folder: Path, patterns: list[str]) -> None:
        import coverage

        self._coverage = coverage.Coverage(
            data_file=str(folder / f"python.{os.getpid()}"), branch=True, include=patterns, config_file=False
        )
        self._coverage.set_option("run:disable_warnings", ["no-data-collected", "already-imported"])
        self._traces_python = any(pattern.endswith(".py") for pattern in patterns)
        self._stop = folder / STOP_FILE
        self._path = folder / f"templates.{os.getpid()}"
        self._seen: set[tuple[str, int | str, bool]] = set()
        self._rendered: set[str] = set()  # the templates of the latest lowering
        self._depth = 0

    @contextmanager
    def measuring(self) -> Iterator[None]:
        traces = not self._depth and self._traces_python and self.is_on()
        if not self._depth:
            self._rendered.clear()
        if traces:
            self._coverage.start()
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            if traces:
                self._coverage.stop()
                self._coverage.save()

    def is_on(self) -> bool:
        return not self._stop.exists()

    def note_kernel(self, branches: Collection[tuple[str, bool]]) -> None:
        for template in self._rendered:
            for line, way in branches:
                self._note(template, line, way)

    def watch_templates(self) -> None:
        """Makes every Jinja condition report its value. The rendered text stays the same."""
        from jinja2 import Environment, defaults, nodes

        parse = Environment._parse

        def reporting(template: str, line: int, test: Any) -> Any:
            arguments = [nodes.Const(template), nodes.Const(line), test]
            return nodes.Call(nodes.Name("_gemmcheck", "load"), arguments, [], None, None).set_lineno(line)

        def parse_and_watch(environment: Any, source: str, *rest: Any) -> Any:
            tree, template = parse(environment, source, *rest), template_key(source)
            for node in list(tree.find_all(nodes.If)):
                node.test = reporting(template, node.lineno, node.test)
            tree.body.insert(
                0, nodes.ExprStmt(reporting(template, RENDERED, nodes.Const(True))).set_lineno(1)
            )
            return tree.set_environment(environment)

        defaults.DEFAULT_NAMESPACE["_gemmcheck"] = self._note_condition
        Environment._parse = parse_and_watch  # type: ignore[assignment]

    def _note_condition(self, template: str, line: int, value: Any) -> bool:
        self._rendered.add(template)
        self._note(template, line, bool(value))
        return bool(value)

    def _note(self, *event: Any) -> None:
        if event not in self._seen:
            self._seen.add(event)
            with self._path.open("a") as file:
                print(json.dumps(event), file=file)


def template_key(source: str) -> str:
    return cache.digest(source)[:16]


@functools.cache
def _recorder() -> _Recorder | None:
    folder = os.environ.get(FOLDER_VARIABLE)
    return _Recorder(Path(folder), os.environ[FILES_VARIABLE].split(os.pathsep)) if folder else None


def prepare() -> None:
    """Must precede the import of Inductor's templates."""
    if recorder := _recorder():
        recorder.watch_templates()


@contextmanager
def measuring() -> Iterator[None]:
    """Only lowering is traced, since a tracer would slow the emulator down."""
    if recorder := _recorder():
        with recorder.measuring():
            yield
    else:
        yield


def is_on() -> bool:
    return (recorder := _recorder()) is not None and recorder.is_on()


def note_kernel(branches: Collection[tuple[str, bool]]) -> None:
    """Records the ways that a kernel of the latest lowering takes at its compile-time conditions."""
    if recorder := _recorder():
        recorder.note_kernel(branches)
