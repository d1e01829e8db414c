"""Eager PyTorch, and through it the vendor's BLAS library. It needs a GPU."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gemmcheck.core.candidate import Arithmetic, Backend, Candidate, Kernel, Offer
from gemmcheck.core.target import Target
from gemmcheck.problem import Problem
from gemmcheck.support.errors import CannotCheck

if TYPE_CHECKING:
    import torch

    from gemmcheck.emulator.machine import Machine


@dataclass(frozen=True)
class Aten(Backend):
    name = "aten"

    def offer(self, problem: Problem, target: Target) -> Offer:
        arithmetic = blas_arithmetic(problem, target)
        return Offer([_AtenCandidate(name="aten", backend=self.name, problem=problem, arithmetic=arithmetic)])


def blas_arithmetic(problem: Problem, target: Target) -> Arithmetic:
    """Each product is a call of its own.

    Where an MI GPU has no TF32, hipBLASLt may split inputs into two bf16 and drop the low product.
    """
    imitates_tf32 = problem.tf32 and not target.has_tf32
    return Arithmetic(
        splits=len(problem.spec.products),
        rounds_product=problem.adds_bias_apart,
        product_error=2.0**-14 * imitates_tf32,
    )


@dataclass(frozen=True, kw_only=True)
class _AtenCandidate(Candidate):
    def build(self, target: Target) -> Kernel:
        return _AtenKernel(self.problem)


class _AtenKernel(Kernel):
    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    def launch(self, tensors: Mapping[str, torch.Tensor]) -> None:
        from gemmcheck.problem.tensors import call, matmul_precision

        with matmul_precision(self._problem):
            call(self._problem, **tensors)

    def emulate(self, machine: Machine, addresses: Mapping[str, int]) -> None:
        raise CannotCheck("ATen's kernels are inside the BLAS library, so they run on a GPU only")
