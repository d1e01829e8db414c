"""How the function around a GEMM is written and compiled: the value of `gemmcheck check --function`."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from gemmcheck.problem.ops import OPERANDS
from gemmcheck.problem.problem import Layout, Problem
from gemmcheck.support.errors import BadInput

VIEWS = ("sliced", "split", "selected", "diagonal", "unfolded", "strided", "passed")
FUSED = ("negate", "add", "relu", "clamp", "widen", "transpose")  # in the order in which they are applied
MODES = ("forced", "padded", "unfused", "sole", "unbacked", "aot", "unforced", "tuned")
FORMS = ("call", "halves", "left-chain", "right-chain")
CLAMP = (-3, 5)
_SIZES = ("batch", "m", "n", "k")


@dataclass(frozen=True)
class Function:
    """docs/whole-function.md explains each value."""

    views: str = "sliced"
    shared: tuple[str, ...] = ()  # the operands that lie in one storage
    fused: tuple[str, ...] = ()
    dynamic: tuple[tuple[str, int], ...] = ()  # each dynamic size, with its value when it is compiled
    mode: str = "forced"
    form: str = "call"  # how the GEMM is written. The others are for graph passes that join several GEMMs

    def __post_init__(self) -> None:
        _require("views", [self.views], VIEWS)
        _require("mode", [self.mode], MODES)
        _require("form", [self.form], FORMS)
        _require("shared", self.shared, OPERANDS)
        _require("fused", self.fused, FUSED)
        _require("dynamic", [name for name, _ in self.dynamic], _SIZES)
        if len(self.shared) == 1:
            raise BadInput(f"function shared={self.shared[0]}: sharing takes two operands, as in shared=a+b")
        if any(value < 2 for _, value in self.dynamic):
            raise BadInput("function dynamic: torch never treats a size of 0 or 1 as dynamic")
        if self.dynamic and (self.views != "passed" or self.mode == "aot"):
            raise BadInput("function dynamic needs views=passed, and does not go with mode=aot")
        if self.mode == "unbacked" and not self.dynamic:
            raise BadInput("function mode=unbacked needs the sizes that it applies to, as in dynamic=m48")
        if "negate" in self.fused and self.shared:
            raise BadInput("function fused=negate copies the operands, so they cannot be shared")

    @classmethod
    def parse(cls, text: str) -> Function:
        """The inverse of `str`. Dynamic sizes imply that the operands are passed in."""
        values: dict[str, Any] = {}
        for item in filter(str.strip, text.lower().split(",")):
            key, equals, value = (part.strip() for part in item.partition("="))
            if not equals:
                key, value = _key_of(key), key
            if key == "fused" and not equals and key in values:
                value = "+".join([*values.pop(key), value])
            _require("key", [*values, key], [field.name for field in dataclasses.fields(cls)])
            values[key] = (
                value if key in ("views", "mode", "form") else tuple(map(str.strip, value.split("+")))
            )
        if "dynamic" in values:
            values = {"views": "passed", **values, "dynamic": tuple(map(_dynamic_size, values["dynamic"]))}
        return cls(**values)

    def __str__(self) -> str:
        return ",".join(f"{key}={text}" for key, text in self._words.items() if text != PLAIN._words[key])

    def facts_for(self, problem: Problem) -> dict[str, object]:
        """For known-issue entries."""
        scaled = (problem.alpha, problem.beta) != (1, 1)
        return {**self._words, "scaled": scaled, "resized": self.compiled_for(problem) != problem}

    @property
    def _words(self) -> dict[str, str]:
        return {
            "views": self.views,
            "shared": "+".join(self.shared),
            "fused": "+".join(self.fused),
            "dynamic": "+".join(f"{name}{value}" for name, value in self.dynamic),
            "mode": self.mode,
            "form": self.form,
        }

    def arguments(self) -> list[str]:
        return ["--function", str(self)] if str(self) else ["--whole"]

    def check(self, problem: Problem) -> None:
        """Raises `BadInput` if this function cannot be written for the problem."""
        if problem.is_special:
            self._check_mixed(problem)
        if self.form != "call":
            self._check_form(problem)
        if problem.bias is None and ("bias" in self.shared or "add" in self.fused):
            raise BadInput(f"function {self}: {problem.op} has no bias; addmm and baddbmm do")
        if missing := [name for name in self.shared if name not in problem.operands]:
            raise BadInput(f"function {self}: {problem.op} has no operand {missing[0]}")
        if "add" in self.fused and (problem.alpha, problem.beta) != (1, 1):
            raise BadInput("function fused=add writes a @ b + bias, which has no alpha or beta")
        if "bias" in self.shared and problem.beta == 0:
            raise BadInput("function shared: with beta 0 the bias is filled with NaN, so it cannot be shared")
        for name, _ in self.dynamic:
            if (getattr(problem, name) or 0) < 2:
                raise BadInput(f"function dynamic: {name} must be 2 or more in shape {problem.shape}")
        self.compiled_for(problem)

    @property
    def is_chain(self) -> bool:
        return self.form.endswith("chain")

    def _check_form(self, problem: Problem) -> None:
        ops = ("mm",) if self.is_chain else ("mm", "addmm")
        if problem.op not in ops or problem.is_special or "add" in self.fused:
            raise BadInput(
                f"function form={self.form} is for {' and '.join(ops)} in one dtype, without fused=add"
            )
        is_linear = problem.bias in (None, (problem.n,)) and (problem.alpha, problem.beta) == (1, 1)
        if self.form == "halves" and (problem.n % 2 or not is_linear):
            raise BadInput(
                "function form=halves needs an even N, no alpha or beta, and a bias of N elements or none"
            )

    def _check_mixed(self, problem: Problem) -> None:
        out = problem.dtype_of("out")
        allowed = {"transpose", *["relu", "clamp"] * (not out.is_fp8), *["widen"] * (out.size == 2)}
        if refused := [*(set(self.fused) - allowed), *["shared"] * bool(self.shared)]:
            raise BadInput(f"function {self}: {min(refused)} does not go with the dtypes of {problem}")

    def compiled_for(self, problem: Problem) -> Problem:
        """The problem with its dynamic sizes as they are at compile time, and layouts of the same kind."""
        return with_sizes(problem, dict(self.dynamic)) if self.dynamic else problem


def with_sizes(problem: Problem, sizes: Mapping[str, int]) -> Problem:
    """With other values for some of batch, m, n and k, and layouts of the same kind."""
    fields = dict[str, Any](sizes)
    if problem.groups and problem.group_axis in sizes:  # the last groups shrink, or the last one grows
        size = sizes[problem.group_axis]
        ends = [min(span.stop, size) for span in problem.spans(problem.group_axis)[:-1]]
        fields["groups"] = tuple(end - start for start, end in itertools.pairwise([0, *ends, size]))
    for operand, layout in problem.operands.items():
        if not problem.spec.tensors[operand].is_placed:
            continue
        names = size_names(problem, operand)
        shape = tuple(sizes.get(name, size) for name, size in zip(names, layout.shape, strict=True))
        fields[f"{operand}_strides"] = _resized(layout, shape)
        if operand == "bias":
            fields["bias"] = shape
    return dataclasses.replace(problem, **fields)


def size_names(problem: Problem, operand: str) -> list[str]:
    """Which of the problem's sizes each dimension has; "" where a bias is broadcast."""
    shape = problem.operands[operand].shape
    axes = problem.spec.tensors[operand].axes
    if operand.startswith("scale_") and problem.spec.is_grouped:
        axes = "m" if operand == "scale_a" else "n"
    names = ["batch", *axes][1 + len(axes) - len(shape) :]
    return [name * (size == getattr(problem, name)) for name, size in zip(names, shape, strict=True)]


def _resized(layout: Layout, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Strides in the same order, with the same gap after each dimension."""
    strides, old_span, new_span = [0] * len(shape), 0, 0
    for axis in sorted(range(len(shape)), key=lambda axis: (layout.strides[axis], layout.shape[axis] > 1)):
        if stride := layout.strides[axis]:
            strides[axis] = stride if stride < old_span else new_span + stride - old_span
            old_span, new_span = stride * layout.shape[axis], strides[axis] * shape[axis]
    return tuple(strides)


def _key_of(word: str) -> str:
    """A value that only one key can have may stand alone."""
    for key, allowed in (("fused", FUSED), ("views", VIEWS), ("mode", MODES), ("form", FORMS)):
        if word.partition("+")[0].strip() in allowed:
            return key
    raise BadInput(
        f"function item {word!r} is neither KEY=VALUE nor one of {', '.join(FUSED + VIEWS + MODES + FORMS)}"
    )


def _dynamic_size(text: str) -> tuple[str, int]:
    if match := re.fullmatch(r"([a-z]+)([0-9]{1,20})", text):
        return match[1], int(match[2])
    raise BadInput(f"function dynamic {text!r} is not a size and its value at compile time, such as m48")


def _require(what: str, values: Collection[str], allowed: Collection[str]) -> None:
    for value in values:
        if value not in allowed:
            raise BadInput(f"function {what} {value!r} is not one of {', '.join(allowed)}")
        if list(values).count(value) > 1:
            raise BadInput(f"function {what} {value!r} is given twice")


PLAIN = Function()  # what `--whole` alone compiles
