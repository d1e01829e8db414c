"""The code of torch 2.13 that is mutated, and all its mutants."""

import ast
import dataclasses
import re
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.mutants import operators
from gemmcheck.inductor.source_tree import INDUCTOR, SourceTree
from gemmcheck.reach.templates import is_template

# What ROCm runs for today's ops with default settings. A function brings the functions inside it.
TEMPLATES = (
    "kernel/templates/triton_mm.py.jinja",
    "kernel/templates/triton_bmm.py.jinja",
    "kernel/mm_plus_mm.py",
)
FUNCTIONS = {
    "kernel/bmm.py": ("bmm_grid",),
    "kernel/mm_common.py": ("mm_grid", "addmm_epilogue"),
    "template_heuristics/triton_addmm.py": ("AddMMConfigMixin",),
    "template_heuristics/contiguous_mm.py": ("ContiguousMMHeuristics",),
    "template_heuristics/triton.py": (
        "BaseConfigHeuristic._scale_mm_configs",
        "BaseConfigHeuristic.preprocess_mm_configs",
        "ROCmConfigHeuristic._finalize_mm_configs",
        "MMTemplateConfigMixin.get_extra_kwargs",
        "MMTemplateConfigMixin._valid",
        "MMTemplateConfigMixin._get_config_generator",
        "MMTemplateConfigMixin._convert_config_to_template_kwargs",
        "MMTemplateConfigMixin._get_acc_type",
        "MMPlusMMTemplateConfigMixin",
    ),
}


@dataclass(frozen=True)
class Mutant:
    file: str  # below torch/_inductor
    edit: operators.Edit
    name: str

    def applied_to(self, source: SourceTree) -> SourceTree:
        name, edit = f"{INDUCTOR}/{self.file}", self.edit
        text = source.inductor[name]
        mutated = text[: edit.start] + edit.new + text[edit.end :]
        return dataclasses.replace(source, inductor={**source.inductor, name: mutated})


def mutants(source: SourceTree) -> list[Mutant]:
    """In the order of the code. None is dropped as equivalent."""
    found = []
    for file in (*TEMPLATES, *FUNCTIONS):
        text = source.inductor[f"{INDUCTOR}/{file}"]
        for edit in sorted(_edits(file, text), key=dataclasses.astuple):
            before = text[: edit.start].split("\n")
            old = re.sub(r"\s+", " ", text[edit.start : edit.end])
            old = old if len(old) <= 24 else f"{old[:21]}..."
            name = f"{file.rpartition('/')[2]}:{len(before)}:{len(before[-1]) + 1} `{old}` to `{edit.new}`"
            found.append(Mutant(file, edit, name))
    return found


def _edits(file: str, text: str) -> Iterator[operators.Edit]:
    if file.endswith(".jinja"):
        yield from operators.in_template(text)
    elif file in TEMPLATES:
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Constant) and is_template(str(node.value)):
                yield from operators.in_template(node.value, text.index(node.value))
    else:
        tree = ast.parse(text)
        for path in FUNCTIONS[file]:
            node = tree
            for name in path.split("."):
                [node] = [each for each in node.body if getattr(each, "name", None) == name]
            for statement in node.body:
                yield from operators.in_python(statement, text)
