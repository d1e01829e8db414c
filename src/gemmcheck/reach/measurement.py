"""Asks workers to record what they execute, and reads their records."""

import ast
import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import coverage

from gemmcheck.inductor import recorder
from gemmcheck.reach import templates
from gemmcheck.reach.templates import Branch


@dataclass
class FileReach:
    """Of the statements in a file's functions, and of the lines of its templates. Imports are not traced."""

    reached: dict[int, bool] = field(default_factory=dict)  # by the first line
    branches: dict[int, tuple[int, int]] = field(default_factory=dict)  # the ways taken, and all ways
    owners: dict[int, str] = field(default_factory=dict)  # the function or template of each line

    def was_entered(self, owner: str) -> bool:
        return any(reached and self.owners[line] == owner for line, reached in self.reached.items())


def environment(folder: Path, files: Collection[str]) -> dict[str, str]:
    """For workers that are to record into this folder."""
    return {recorder.FOLDER_VARIABLE: str(folder), recorder.FILES_VARIABLE: os.pathsep.join(files)}


def stop(folder: Path) -> None:
    """Spares the workers the tracer, which about doubles the time of a lowering."""
    (folder / recorder.STOP_FILE).touch()


def read(folder: Path, paths: Collection[Path]) -> dict[Path, FileReach]:
    taken: dict[str, set[Branch]] = defaultdict(set)
    for record in folder.glob("templates.*"):
        for template, condition, way in map(json.loads, record.read_text().splitlines()):
            taken[template].add((condition, way))
    python = _python_report(folder, [path for path in paths if path.suffix == ".py"])
    found = {
        path: _of_python(python[path.resolve()]) if path.suffix == ".py" else FileReach() for path in paths
    }
    for path, reach in found.items():
        for name, offset, source in templates_in(path.name, path.read_text()):
            seen = taken[recorder.template_key(source)]
            for line in templates.lines_of(source):
                number = offset + line.number
                reach.reached[number], reach.owners[number] = line.is_reached(seen), name
                if line.condition is not None:
                    reach.branches[number] = (2 - len(line.untaken(seen))) * reach.reached[number], 2
    return found


def templates_in(name: str, text: str) -> Iterator[tuple[str, int, str]]:
    """The name, the number of lines before it and the source of each: a whole file, or a string in Python."""
    if name.endswith(".jinja"):
        yield name, 0, text
    elif name.endswith(".py") and templates.is_template(text):
        for statement in ast.parse(text).body:
            for node in ast.walk(statement):
                if (
                    isinstance(node, ast.Constant)
                    and isinstance(node.value, str)
                    and templates.is_template(node.value)
                ):
                    yield ast.unparse(statement).partition(" ")[0], node.lineno - 1, node.value


def _python_report(folder: Path, paths: list[Path]) -> dict[Path, Any]:
    if not paths:
        return {}
    measured = coverage.Coverage(data_file=None, branch=True, config_file=False)
    measured.set_option("report:exclude_lines", [])
    measured.get_data().add_arcs({str(path.resolve()): [] for path in paths})
    for record in folder.glob("python.*[0-9]"):
        data = coverage.CoverageData(str(record))
        data.read()
        measured.get_data().add_arcs(
            {name: data.arcs(name) or [] for name in (str(each.resolve()) for each in paths)}
        )
    with tempfile.NamedTemporaryFile("r") as report:
        measured.json_report([str(path.resolve()) for path in paths], outfile=report.name)
        return {Path(name).resolve(): each for name, each in json.load(report)["files"].items()}


def _of_python(report: dict[str, Any]) -> FileReach:
    reach = FileReach()
    for owner, region in report["functions"].items():
        if not owner:
            continue
        for key, reached in (("executed_lines", True), ("missing_lines", False)):
            reach.reached |= dict.fromkeys(region[key], reached)
            reach.owners |= dict.fromkeys(region[key], owner)
        for key, taken in (("executed_branches", 1), ("missing_branches", 0)):
            for line, _ in region[key]:
                before = reach.branches.get(line, (0, 0))
                reach.branches[line] = before[0] + taken, before[1] + 1
    return reach
