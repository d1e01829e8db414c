"""The CK choices that Inductor offers, and the command with which it would build them."""

import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from torch._inductor import config, utils
from torch._inductor.codegen.rocm import ck_tile_universal_gemm_template
from torch._inductor.codegen.rocm.ck_tile_universal_gemm_template import (
    CKTileGemmOperation,
    CKTileGemmTemplate,
)
from torch._inductor.codegen.rocm.ck_universal_gemm_template import CKGemmTemplate
from torch._inductor.codegen.rocm.compile_command import rocm_compile_command
from torch._inductor.codegen.rocm.rocm_kernel import ROCmTemplateCaller

from gemmcheck.ck import package
from gemmcheck.ck.build import LIBRARY_FILE, SOURCE_FILE, BuildSpec
from gemmcheck.ck.instances import Instance
from gemmcheck.ck.toolchain import Toolchain
from gemmcheck.inductor import lowering
from gemmcheck.inductor.choice import CkChoice
from gemmcheck.problem import Problem

Select = Callable[[list[tuple[Instance, int]]], list[tuple[Instance, int]]]  # of instances and their splits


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
    """None if Inductor does not autotune the problem. `chosen` has `settings` and the backends."""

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

    return lowering.choices(problem, chosen, describe)


def tile_pool() -> list[Instance]:
    return [Instance.of_tile(op) for op in ck_tile_universal_gemm_template.ops()]


def identify(choice: Any) -> tuple[Instance, int]:
    """The instance of a `ROCmTemplateCaller`, and the number of parts into which it splits K."""
    return _identify(choice.info_kwargs["op"], choice.info_kwargs["kBatch"])


@contextmanager
def narrowed(select: Select) -> Iterator[None]:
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


@contextmanager
def tiles_narrowed(select: Select) -> Iterator[None]:
    """The same for CK-Tile, which lists its instances first and then the splits of each."""
    list_ops, list_splits = CKTileGemmTemplate.gen_ops, CKTileGemmTemplate.k_batch_choices
    chosen: list[tuple[Instance, int]] = []

    def gen_ops(template: Any) -> list[Any]:
        ops = {Instance.of_tile(op): op for op in list_ops(template)}
        chosen[:] = select(
            [(each, splits) for each, op in ops.items() for splits in list_splits(template, op)]
        )
        return [ops[each] for each in dict.fromkeys(each for each, _ in chosen)]

    def k_batch_choices(_template: Any, op: Any) -> list[int]:
        instance = Instance.of_tile(op)
        return [splits for each, splits in chosen if each == instance]

    with patch.multiple(CKTileGemmTemplate, gen_ops=gen_ops, k_batch_choices=k_batch_choices):
        yield


def _identify(op: Any, splits: int) -> tuple[Instance, int]:
    instance = Instance.of_tile(op) if isinstance(op, CKTileGemmOperation) else Instance.of(op)
    return instance, 1 if instance.batched else splits  # the batched template takes kBatch and ignores it
