"""A clang from conda-forge, for machines that have neither ROCm nor their own clang. It needs no root."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from filelock import FileLock

from gemmcheck.ck.folders import root
from gemmcheck.support.errors import CannotCheck

CLANG_MAJOR = 22
_PACKAGES = [f"{name} {CLANG_MAJOR}.*" for name in ("clangxx", "lld", "llvm-tools", "clang-tools")]
_CHANNEL_VARIABLE = "GEMMCHECK_CONDA_CHANNEL"


def downloaded() -> Path | None:
    return (_folder() / "bin/clang").resolve() if _finished().exists() else None


def download() -> None:
    """conda writes the folder's path into its files, so it is filled in place and marked when it is whole."""
    root().mkdir(parents=True, exist_ok=True)
    with FileLock(_folder().with_suffix(".lock")):
        if downloaded():
            return
        print(
            f"gemmcheck: downloading clang {CLANG_MAJOR} for CK from conda-forge into {_folder()}. "
            "That takes 1.8 GB. To do without CK, set GEMMCHECK_NO_DOWNLOAD=1.",
            file=sys.stderr,
        )
        packages = _folder().with_suffix(".packages")
        shutil.rmtree(_folder(), ignore_errors=True)
        try:
            asyncio.run(_install(packages))
        except Exception as error:  # py-rattler's errors have no common base
            shutil.rmtree(_folder(), ignore_errors=True)
            cause = " ".join(str(error).split())[:300]
            raise CannotCheck(f"downloading clang {CLANG_MAJOR} from conda-forge failed: {cause}") from None
        finally:
            shutil.rmtree(packages, ignore_errors=True)
        _finished().touch()


async def _install(packages: Path) -> None:
    import rattler

    records = await rattler.solve(
        [os.environ.get(_CHANNEL_VARIABLE) or "conda-forge"],
        _PACKAGES,
        gateway=rattler.Gateway(cache_dir=packages),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, _folder(), cache_dir=packages, show_progress=sys.stderr.isatty())


def _folder() -> Path:
    return root() / f"clang-{CLANG_MAJOR}"


def _finished() -> Path:
    return _folder() / "finished"
