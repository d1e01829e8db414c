"""The CK choices that Inductor offers, and the command with which it would build them."""

import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from torch._inductor import config, utils
from torch._inductor.codegen.rocm.ck_tile_universal_gemm_template import CKTileGemmTemplate
from torch._inductor.codegen.rocm.ck_universal_gemm_template import CKGemmTemplate
from torch._inductor.codegen.rocm.compile_command import rocm_compile_command
from torch._inductor.codegen.rocm.rocm_kernel import ROCmTemplateCaller

from gemmcheck.ck import package
from gemmcheck.ck.build import LIBRARY_FILE, SOURCE_FILE, BuildSpec
from gemmcheck.ck.instances import Instance
from gemmcheck.ck.toolchain import Toolchain
from gemmcheck.inductor import lowering
from gemmcheck.inductor.choice import CkChoice
from gemmcheck.inductor.lowering import BACKENDS
from gemmcheck.problem import Problem


def settings(toolchain: Toolchain, architecture: str) -> dict[str, Any]:
    """Make the toolchain's package this process's `ck4inductor`, and give the config that goes with it."""
    package.activate(toolchain.package)
    utils.try_import_ck_lib.cache_clear()
    return {
        "rocm.arch": [architecture],  # "native" would leave the architecture out of the build's key
        "rocm.rocm_home": str(toolchain.rocm.home),
        "rocm.ck_dir": str(toolchain.package),
    }


def spec(source: str, toolchain: Toolchain, architecture: str) -> BuildSpec:
    """How Inductor builds a source that it rendered."""
    with config.patch(settings(toolchain, architecture)):
        command = rocm_compile_command([SOURCE_FILE], LIBRARY_FILE, "so")
    return BuildSpec.of(source, command, architecture, toolchain)


def choices(
    problem: Problem, toolchain: Toolchain, architecture: str, chosen: Mapping[str, Any]
) -> list[CkChoice] | None:
    """None if Inductor does not autotune the problem. `chosen` includes `settings`."""

    def describe(offered: list[Any]) -> list[CkChoice]:
        return [one(choice) for choice in offered if isinstance(choice, ROCmTemplateCaller)]

    def one(choice: Any) -> CkChoice:
        order = choice.template.input_reorder or range(len(choice.input_nodes))
        return CkChoice(
            *identify(choice),
            spec=spec(choice.bmreq.source_code, toolchain, architecture),
            operands=tuple(choice.input_nodes[index].get_name() for index in order),
            sizes=tuple(map(int, choice.bmreq.extra_args)),
        )

    return lowering.choices(problem, {**chosen, BACKENDS: "CK"}, describe)


def tile_sources(problem: Problem, toolchain: Toolchain, architecture: str, limit: int) -> list[str]:
    """What CK-Tile renders for its first instances."""
    original = CKTileGemmTemplate.gen_ops

    def describe(offered: list[Any]) -> list[str]:
        return [choice.bmreq.source_code for choice in offered if isinstance(choice, ROCmTemplateCaller)]

    chosen = {**settings(toolchain, architecture), BACKENDS: "CKTILE"}
    with patch.object(CKTileGemmTemplate, "gen_ops", lambda template: original(template)[:limit]):
        return lowering.choices(problem, chosen, describe) or []


def identify(choice: Any) -> tuple[Instance, int]:
    """The instance of a `ROCmTemplateCaller`, and the number of parts into which it splits K."""
    return _identify(choice.info_kwargs["op"], choice.info_kwargs["kBatch"])


@contextmanager
def narrowed(select: Callable[[list[tuple[Instance, int]]], list[tuple[Instance, int]]]) -> Iterator[None]:
    """Let `select` drop and order what passed Inductor's filter, before hundreds of sources are rendered."""
    original = CKGemmTemplate.gen_ops

    def gen_ops(template: Any) -> list[Any]:
        state = random.getstate()  # Inductor reseeds the global generator
        try:
            ops = {_identify(each.op, each.kBatch): each for each in original(template)}
        finally:
            random.setstate(state)
        return [ops[key] for key in select(list(ops))]

    with patch.object(CKGemmTemplate, "gen_ops", gen_ops):
        yield


def _identify(op: Any, splits: int) -> tuple[Instance, int]:
    instance = Instance.of(op)
    return instance, 1 if instance.batched else splits  # the batched template takes kBatch and ignores it
