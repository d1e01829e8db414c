"""Which CK is under test, and what builds it."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gemmcheck.ck import rocm, sources
from gemmcheck.ck.folders import content_digest, root
from gemmcheck.ck.sources import CkSource
from gemmcheck.core.target import Target
from gemmcheck.support import cache
from gemmcheck.support.errors import BadInput, CannotCheck
from gemmcheck.support.files import read_versioned_json, write_versioned_json

SET_UP = "gemmcheck setup ck"
_KIND = "gemmcheck CK choice"


@dataclass(frozen=True)
class Toolchain:
    source: CkSource
    package: Path  # ck4inductor
    headers: str  # a hash of the package's headers
    rocm: rocm.Rocm

    @property
    def fingerprint(self) -> str:
        """Changes with CK's headers, HIP's headers, the device libraries or the compiler."""
        return cache.digest(self.headers, self.rocm.fingerprint)

    def __str__(self) -> str:
        commit = f"commit {self.source.commit[:12]}" if self.source.commit else "commit unknown"
        return f"CK from {self.source.origin} ({commit}, headers {self.headers[:12]}), {self.rocm.version}"


@functools.cache
def find(*, emulated: bool) -> Toolchain:
    """The CK that the user named at set-up, else the installed one, else the pinned copy if it is there.

    Downloads nothing. Raises `CannotCheck`, naming the remedy, if CK cannot be built here.
    """
    source = _named() or sources.installed()
    if source is None and not sources.has_pinned():
        raise CannotCheck(f"CK is not set up; run: {SET_UP}")
    return assemble(source or sources.pinned(), rocm.for_emulation() if emulated else rocm.for_gpu())


def assemble(source: CkSource, compiler: rocm.Rocm) -> Toolchain:
    package = sources.package_of(source)
    return Toolchain(
        source, package, content_digest(package / "include", package / "library/include"), compiler
    )


def set_up(
    *,
    folder: Path | None,
    commit: str | None,
    repository: str,
    vet: Callable[[Toolchain], None] = lambda _: None,
) -> Toolchain:
    """Prepare a CK, and make later runs use it. A failure, also in `vet`, changes no choice."""
    may_download = os.environ.get("GEMMCHECK_NO_DOWNLOAD", "") in ("", "0")
    if folder is not None:
        source = sources.in_folder(folder)
        choice = {"folder": str(source.folder)}
    elif commit is not None:
        source = sources.at_commit(commit, repository)
        choice = {"commit": str(source.commit)}
    elif may_download or sources.installed() or sources.has_pinned():
        source, choice = sources.installed() or sources.pinned(), {}
    else:
        raise CannotCheck("no CK is installed, and GEMMCHECK_NO_DOWNLOAD is set")
    toolchain = assemble(source, rocm.for_emulation(may_download=may_download))
    vet(toolchain)
    write_versioned_json(_choice_file(), choice, kind=_KIND, version=1)
    find.cache_clear()
    return toolchain


def _named() -> CkSource | None:
    if not _choice_file().exists():
        return None
    try:
        choice = read_versioned_json(_choice_file(), kind=_KIND, newest=1, limit=1 << 20)
        if "folder" in choice:
            return sources.in_folder(Path(choice["folder"]))
        return sources.at_commit(choice["commit"], repository=None) if "commit" in choice else None
    except BadInput as error:
        raise CannotCheck(f"the CK that was set up is unusable ({error}); run: {SET_UP}") from None


def _choice_file() -> Path:
    return root() / "choice.json"


def toolchain_for(target: Target) -> Toolchain:
    if target.architecture is None:
        raise CannotCheck(f"Inductor uses CK on MI GPUs only, and the target is {target}")
    if not target.architecture.has_ck:
        raise CannotCheck(f"gemmcheck checks only the Triton path on {target.name}")
    return find(emulated=target.emulated)
