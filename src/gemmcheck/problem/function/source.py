"""The text of the function that gets compiled, and the arguments that it takes."""

import math
from dataclasses import dataclass

from gemmcheck.problem.function import views
from gemmcheck.problem.function.options import CLAMP, Function
from gemmcheck.problem.problem import Layout, Problem

NAME = "function"
_EPILOGUES = {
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
        if "negate" in function.fused and name != "bias":
            value = f"{name}.neg()"
        if function.views == "passed":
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
    epilogue = "".join(methods for step, methods in _EPILOGUES.items() if step in function.fused)
    lines.append(f"return {_product(problem, function)}{epilogue}")
    return FunctionSource(
        "\n    ".join([f"def {NAME}({', '.join(arguments)}):", *lines]), arguments, storages
    )


def _product(problem: Problem, function: Function) -> str:
    if problem.bias is None:
        return f"torch.{problem.op}(a, b)"
    if "add" in function.fused:
        return "(a @ b + bias)"
    return f"torch.{problem.op}(bias, a, b, alpha={problem.alpha}, beta={problem.beta})"
