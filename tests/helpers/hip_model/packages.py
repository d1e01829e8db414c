"""ROCm from Debian's experimental suite, unpacked into the cache. It needs no root."""

import os
import tempfile
from pathlib import Path

from gemmcheck.ck.folders import made_once, run_tool

LIBRARIES = "usr/lib/x86_64-linux-gnu"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
# Debian replaces their versions, so none is pinned. They need sid's glibc, which comes with them.
_PACKAGES = ("libamdhip64-7", "rocm-device-libs-22", "librocblas5")


def unpacked() -> Path:
    """Raises `CannotCheck` where the packages cannot be had."""
    return made_once("debian-rocm", _fetch)


def _fetch(root: Path) -> None:
    mirror = os.environ.get("GEMMCHECK_DEBIAN_MIRROR") or "http://deb.debian.org/debian"
    with tempfile.TemporaryDirectory(dir=root) as name:
        scratch = Path(name)
        for folder in ("lists/partial", "archives/partial", "empty"):
            (scratch / folder).mkdir(parents=True)
        suites = (f"deb [signed-by={_KEYRING}] {mirror} {suite} main\n" for suite in ("sid", "experimental"))
        (scratch / "sources.list").write_text("".join(suites))
        settings = {
            "Dir::State": scratch,
            "Dir::State::status": os.devnull,
            "Dir::Cache": scratch,
            "Dir::Etc::sourcelist": scratch / "sources.list",
            "Dir::Etc::sourceparts": scratch / "empty",
            "APT::Architecture": "amd64",
            "APT::Update::Error-Mode": "any",
            "Acquire::Languages": "none",
            "Debug::NoLocking": "true",
        }
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
        run_tool(*apt, "update", purpose=f"listing the packages at {mirror}")
        download = ["install", "--download-only", "--no-install-recommends", "-t", "experimental"]
        run_tool(*apt, *download, *_PACKAGES, purpose="downloading ROCm")
        for package in (scratch / "archives").glob("*.deb"):
            run_tool("dpkg-deb", "--extract", package, root, purpose=f"unpacking {package.name}")
    for path in root.rglob("*gfx*"):  # rocBLAS has gigabytes of kernels for other GPUs
        if "rocblas" in path.parts and path.is_file() and "gfx942" not in path.name:
            path.unlink()
