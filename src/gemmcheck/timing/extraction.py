"""Takes the binary and its launch out of a built candidate. This runs in workers."""

from gemmcheck.backends.ck_instances import CkCandidate
from gemmcheck.backends.templates import TritonCandidate
from gemmcheck.ck import build, host
from gemmcheck.ck.kernel import workspace_or_reject
from gemmcheck.core.binary import Binary, Dispatch
from gemmcheck.core.candidate import Candidate
from gemmcheck.core.target import Target
from gemmcheck.inductor.triton.kernel import TemplateKernel

# Triton's options for launches that take more than a grid and null scratch pointers.
_SPECIAL_LAUNCHES = ("global_scratch_size", "profile_scratch_size", "launch_cooperative_grid", "launch_pdl")


def binary_of(candidate: Candidate, target: Target) -> Binary | None:
    """None where the code is inside a library, or its launch cannot be described."""
    if isinstance(candidate, CkCandidate):
        return Binary(
            host.load(candidate.spec).built.library,
            build.ENTRY,
            [*candidate.operands, "out"],
            list(candidate.sizes),
            workspace_bytes=workspace_or_reject(candidate.spec, candidate.operands, candidate.sizes),
            splits=candidate.arithmetic.splits,
        )
    if not isinstance(candidate, TritonCandidate):
        return None
    built = candidate.build(target)
    assert isinstance(built, TemplateKernel)
    metadata = built.compiled.metadata
    if metadata.num_ctas > 1 or any(getattr(metadata, name, None) for name in _SPECIAL_LAUNCHES):
        return None
    dispatch = Dispatch(list(built.grid), metadata.num_warps * metadata.target.warp_size, metadata.shared)
    return Binary(built.compiled.kernel, metadata.name, list(built.operands), list(built.sizes), dispatch)
