"""Runs a repro script in an emulated worker, as far as that goes without a GPU."""

from unittest import mock


def choices_left(text):
    """The source of each choice that the script leaves to autotuning, or the name of a subgraph."""
    import torch
    from torch._inductor.select_algorithm import AlgorithmSelectorCache

    from gemmcheck.inductor.function import without_gpu

    class Reached(BaseException):
        pass

    def select(_self, _name, choices, *_arguments, **_named):
        raise Reached(
            [
                each.bmreq.source_code if "rocm" in each.name else each.name + each.description
                for each in choices
            ]
        )

    def backend(graph, _examples):
        from torch._inductor.compile_fx import compile_fx

        return compile_fx(graph, without_gpu.gpu_inputs(graph))

    scope, compile_function = {"__name__": __name__}, torch.compile
    exec(text, scope)
    with (
        mock.patch.object(AlgorithmSelectorCache, "__call__", select),
        mock.patch.object(
            torch, "compile", lambda function, **named: compile_function(function, backend=backend, **named)
        ),
        without_gpu.compiling(),
    ):
        try:
            scope["run"](scope["inputs"]("cpu")[0])
        except Reached as reached:
            return reached.args[0]


def ck_choices_left(text):
    from torch._inductor import config

    from gemmcheck.ck.toolchain import toolchain_for
    from gemmcheck.devices import current
    from gemmcheck.inductor import ck

    with config.patch(ck.settings(toolchain_for(current.target()), "gfx942")):
        return choices_left(text)
