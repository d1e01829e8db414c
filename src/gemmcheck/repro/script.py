"""Writes a failure as a script that needs only torch, or as a test in the style of Inductor's own."""

from __future__ import annotations

import math
import re
import textwrap
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from gemmcheck.amdgpu.architectures import ARCHITECTURES
from gemmcheck.backends.ck import CkCandidate
from gemmcheck.backends.function import ForcedCandidate, InductorBackend, WholeFunction
from gemmcheck.backends.triton import Triton
from gemmcheck.checker import Checker
from gemmcheck.checker.text import describe_target
from gemmcheck.core.candidate import Arithmetic, Backend, Candidate, InductorSettings, MachineCode
from gemmcheck.core.results import Finding
from gemmcheck.core.triton_config import AMD_OPTIONS
from gemmcheck.devices import current
from gemmcheck.inductor import settings as user_settings
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import Layout, Problem
from gemmcheck.problem.dtypes import F32
from gemmcheck.problem.function import source
from gemmcheck.problem.function.options import Function, size_names
from gemmcheck.repro.failure import Failure
from gemmcheck.support import variables

if TYPE_CHECKING:
    from gemmcheck.oracle.written_inputs import WrittenInputs

_TAIL = 4096  # elements of NaN after each operand, which spoil the result of a read past its end
_WAITS, _WAITS_OF_CDNA5 = ("s_waitcnt", "s_barrier", "s_nop"), ("s_wait_", "s_barrier", "v_nop")
_PASSED = Function(views="passed")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["repr"] = repr


def write(checker: Checker, failure: Failure, *, as_test: bool = False) -> str:
    issue = checker.known.issues.get(failure.finding.known or "")
    candidate, problem = failure.candidate, failure.request.problem
    paragraphs = [
        issue and f"{issue.title}.",
        issue and issue.link,
        f"{candidate.name if candidate else 'Lowering'} on {problem}: {failure.finding.message}",
        f"Found by gemmcheck on {describe_target(checker.target).removeprefix('target ')}.",
        candidate and candidate.toolchain,
    ]
    lines = [line for each in paragraphs if each for line in [*_wrapped(each), ""]]
    lines += ["To repeat that check:", f"  {' '.join(failure.command.splitlines())}"]
    heading = "\n".join(f"# {line}".rstrip() for line in lines)
    backend, settings = failure.request.backend, checker.settings(failure.request)
    job = _Script(
        problem, backend, settings, candidate, failure.finding, heading, variables.to_repeat(), as_test
    )
    return checker.pool.submit(job.render).result()


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text.replace("\0", ""), 106, break_long_words=False, break_on_hyphens=False)


@dataclass(frozen=True)
class _Script:
    """Rendered in a worker, since the inputs' module and the builds need torch."""

    problem: Problem
    backend: Backend
    inductor: InductorSettings
    candidate: Candidate | None
    finding: Finding
    heading: str
    variables: dict[str, str]  # the caller's, since a worker has more
    as_test: bool

    def render(self) -> str:
        common = {"heading": self.heading, "as_test": self.as_test, "variables": self.variables}
        if self.finding.places and (code := self._offending_code()):
            return _TEMPLATES.get_template("build.py.jinja").render(**common, **self._build(code))
        context = {**self._inputs(), **self._forcing(), **self._judging()}
        return _TEMPLATES.get_template("run.py.jinja").render(**common, **context)

    @property
    def _function(self) -> Function:
        owner = self.candidate if isinstance(self.candidate, ForcedCandidate) else self.backend
        return getattr(owner, "function", _PASSED)

    @property
    def _arithmetic(self) -> Arithmetic:
        return self.candidate.arithmetic if self.candidate else Arithmetic()

    def _inputs(self) -> dict[str, Any]:
        from gemmcheck.oracle.written_inputs import WrittenInputs

        problem, function, finding = self.problem, self._function, self.finding
        trial = Trial(finding.facts.get("trial", Trial.INTEGERS.value))
        inputs = WrittenInputs(problem, trial, self._arithmetic, function, finding.evidence.get("round", 0))
        written, first = source.write(problem, function), function.compiled_for(problem)
        places = {name: (written.storages[name], layout) for name, layout in problem.operands.items()}
        ends: dict[str, int] = {}
        for storage, layout in [*places.values(), *written.arguments.values()]:
            ends[storage] = max(ends.get(storage, 0), layout.offset + layout.extent)
        named = {place: name for name, place in reversed(places.items())}  # equal views are one tensor
        dynamic = [
            (index, axis)
            for index, name in enumerate(written.arguments if function.dynamic else ())
            for axis, size in enumerate(size_names(problem, name))
            if size in dict(function.dynamic)
        ]
        return {
            "function": written.text,
            "storages": [
                (_variable(storage), end + _TAIL, problem.dtype_of(storage.partition("+")[0]))
                for storage, end in ends.items()
            ],
            "operands": [
                (name, _variable(storage), _view(layout), self._values(inputs, name))
                for name, (storage, layout) in places.items()
            ],
            "arguments": [
                named.get((storage, layout)) or f"{_variable(storage)}.as_strided({_view(layout)})"
                for storage, layout in written.arguments.values()
            ],
            "dynamic": dynamic,
            "examples": [
                (name, layout.offset + layout.extent, _view(layout))
                for name, layout in first.operands.items()
                if dynamic
            ],
            "mode": function.mode,
            "is_grouped": problem.spec.is_grouped,
            "bounds": inputs.listed_bounds() if inputs.is_listed and finding.kind == "wrong-result" else None,
            "tf32": problem.tf32,
        }

    def _values(self, inputs: WrittenInputs, operand: str) -> list[str]:
        """A list of values would only lengthen a script that never looks at the result."""
        is_needless = (
            self.finding.kind != "wrong-result" and self.problem.spec.tensors[operand].role != "offsets"
        )
        return ["return i * 0 + 1"] if inputs.is_listed and is_needless else inputs.source(operand)

    def _forcing(self) -> dict[str, Any]:
        candidate, function = self.candidate, self._function
        inner = self.backend.inner if isinstance(self.backend, WholeFunction) else self.backend
        forcing: dict[str, Any] = {"configs": [], "forwarded": {}}
        forcing |= dict.fromkeys(("choice", "instance", "tile_splits"))
        if not isinstance(inner, InductorBackend):
            return forcing | {
                "settings": user_settings.values(self.inductor),
                "is_eager": function.mode != "unforced",
            }
        with_aten = candidate is None or (isinstance(candidate, ForcedCandidate) and candidate.with_aten)
        settings = {"max_autotune": True, **inner.in_function(function).settings(with_aten=with_aten)}
        settings |= user_settings.values(self.inductor)
        alone = candidate.alone if isinstance(candidate, ForcedCandidate) else candidate
        if isinstance(alone, CkCandidate):
            forcing |= {"choice": "rocm_.*", "instance": alone.instance.name.rpartition("-")[2]}
            if alone.instance.epilogue:
                forcing["tile_splits"] = alone.arithmetic.splits
            else:
                settings |= {"rocm.kBatch_sweep": [alone.arithmetic.splits], "rocm.split_k_threshold": 0}
        elif candidate and candidate.config:
            forcing |= {"choice": rf"{candidate.facts['template']}_\d+", "configs": [dict(candidate.config)]}
        elif candidate and "template" in candidate.facts:
            forcing["choice"] = rf"{candidate.facts['template']}_\d+"
        elif candidate and "subgraph" in candidate.facts:
            forcing["choice"] = rf"{candidate.name}(_\d+)?"
        elif isinstance(inner, Triton):
            forcing["configs"] = [each.to_dict() for each in inner.configs or ()]
        if isinstance(inner, Triton) and inner.forward_options and candidate:
            forcing["forwarded"] = {
                key: candidate.config[key] for key in AMD_OPTIONS if key in candidate.config
            }
        return forcing | {"settings": settings, "is_eager": False, "amd_options": AMD_OPTIONS}

    def _judging(self) -> dict[str, Any]:
        problem, finding, fused = self.problem, self.finding, self._function.fused
        product = " + ".join(f"{left} @ {right}" for left, right in problem.spec.products)
        has_bias = problem.spec.has_bias and problem.beta != 0

        def expression(alpha: float, beta: float) -> str:
            terms = [product if alpha == 1 else f"{alpha} * ({product})"]
            return " + ".join(terms + ["bias" if beta == 1 else f"{beta} * bias"] * has_bias)

        steps = "".join(source.EPILOGUES[step] for step in ("relu", "clamp") if step in fused)
        return {
            "checks_values": self.candidate is not None
            and (finding.kind == "wrong-result" if problem.is_special else finding.kind != "compile-error"),
            "checks_strides": "strides" in finding.facts.get("symptom", ""),
            "raises": finding.kind in ("crash", "compile-error"),
            "may_abort": finding.facts.get("symptom") in ("worker-lost", "gpu", "trap"),
            "used": [*problem.spec.factors, *["bias"] * has_bias],
            "exact": expression(problem.alpha, problem.beta),
            "scale": expression(abs(problem.alpha), abs(problem.beta)),
            "tolerance": _rounded_up(finding.evidence.get("tolerance", self._widest_tolerance())),
            "dtype": problem.dtype_of("out").torch_name,
            "returned": "float32" if "widen" in fused else problem.dtype_of("out").torch_name,
            "steps": steps,
            "transposed": "transpose" in fused,
            "places": [
                f"{each['instruction']} (assembly line {each['assembly_line']})" for each in finding.places
            ],
        }

    def _widest_tolerance(self) -> float:
        """For a finding that has no bound of its own."""
        arithmetic = self._arithmetic
        roundings = arithmetic.splits * (arithmetic.splits > 1) + arithmetic.rounds_product
        accumulation = 4 * (self.problem.terms + 2) * F32.roundoff
        return accumulation + 2 * roundings * self.problem.dtype_of("out").format.roundoff

    def _offending_code(self) -> MachineCode | None:
        """None for CK, which cannot be built without its headers and compiler."""
        assert self.candidate is not None
        launches = self.candidate.build(current.target()).launches
        return next((each for each in launches if each.name == self.finding.places[0]["kernel"]), None)

    def _build(self, code: MachineCode) -> dict[str, Any]:
        assert code.assembly is not None
        assert code.source is not None
        texts = [line.partition(";")[0].strip() for line in code.assembly.split("\n")]
        offenders = [
            (each["instruction"], texts[: each["assembly_line"] - 1].count(each["instruction"]))
            for each in self.finding.places
        ]
        function, architecture = code.request["function"].strip(), ARCHITECTURES[current.target().name]
        waits = _WAITS_OF_CDNA5 if architecture.is_cdna5 else _WAITS
        words = set(re.findall(r"\w+", function))
        imports = re.findall(r"^from torch\S* import .*", code.source, re.MULTILINE)
        return {
            **code.request,
            "function": function,
            "imports": [
                line for line in imports if words & set(re.findall(r"\w+", line.partition(" import ")[2]))
            ],
            "name": code.name,
            "options": dict(code.options),
            "architecture": architecture.name,
            "wave_size": architecture.wave.size,
            "offenders": offenders,
            "waits": waits,
            "checksum": zlib.crc32("".join(text for text in texts if text.startswith(waits)).encode()),
        }


def _variable(storage: str) -> str:
    return f"{storage.replace('+', '_')}_storage"


def _view(layout: Layout) -> str:
    return f"{layout.shape}, {layout.strides}, {layout.offset}"


def _rounded_up(value: float) -> float:
    """To two digits."""
    if not value:
        return 0
    unit = math.floor(math.log10(value)) - 1
    return float(f"{math.ceil(value / 10**unit)}e{unit}")
