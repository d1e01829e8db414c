"""The text of the function that gets compiled, and the arguments that it takes."""

import math
from dataclasses import dataclass

from gemmcheck.problem.function import views
from gemmcheck.problem.function.options import CLAMP, Function
from gemmcheck.problem.problem import Layout, Problem

NAME = "function"
EPILOGUES = {
    "relu": ".relu()",
    "clamp": f".clamp{CLAMP}",
    "widen": ".float()",
    "transpose": ".mT.contiguous()",
}


@dataclass(frozen=True)
class FunctionSource:
    text: str  # defines NAME, given `torch`
    arguments: dict[str, tuple[str, Layout]]  # each parameter's storage, and its place there
    storages: dict[str, str]  # each operand's


def write(problem: Problem, function: Function) -> FunctionSource:
    storages = {
        name: "+".join(function.shared) if name in function.shared else name for name in problem.operands
    }
    arguments: dict[str, tuple[str, Layout]] = {}
    lines = []
    for name, layout in problem.operands.items():
        value, storage = name, storages[name]
        if "negate" in function.fused and name in problem.spec.factors:
            value = f"{name}.neg()"
        if function.views == "passed" or not problem.spec.tensors[name].is_placed:
            arguments[name] = storage, layout
        elif name in function.shared:
            view = views.view_of(layout, function.views)
            length = max(math.prod(view.base), arguments["shared"][1].extent if "shared" in arguments else 0)
            arguments["shared"] = storage, Layout.contiguous((length,))
            value = "shared" + views.from_flat(view)
        else:
            view = views.view_of(layout, function.views)
            arguments[name] = storage, Layout.contiguous(view.base)
            value += view.methods
        lines += [f"{name} = {value}"] * (value != name)
    epilogue = "".join(methods for step, methods in EPILOGUES.items() if step in function.fused)
    lines.append(f"return {_gemm(problem, function)}{epilogue}")
    return FunctionSource(
        "\n    ".join([f"def {NAME}({', '.join(arguments)}):", *lines]), arguments, storages
    )


def _gemm(problem: Problem, function: Function) -> str:
    if function.form == "halves":  # two linear layers on one input
        halves = (f":{problem.n // 2}", f"{problem.n // 2}:")
        layers = (f"b.T[{half}]" + f", bias[{half}]" * problem.spec.has_bias for half in halves)
        return f"torch.cat([{', '.join(f'torch.nn.functional.linear(a, {each})' for each in layers)}], 1)"
    # A second product reverses the columns or the rows, which is exact, and a flip puts them back.
    reversal = "a.new_ones({}).diag().flip(0)"
    if function.form == "left-chain":
        return f"torch.mm(torch.mm(a, b), {reversal.format('b.shape[1]')}).flip(1)"
    if function.form == "right-chain":
        return f"torch.mm({reversal.format('a.shape[0]')}, torch.mm(a, b)).flip(0)"
    return "(a @ b + bias)" if "add" in function.fused else problem.call_source()
