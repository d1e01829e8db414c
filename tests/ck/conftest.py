import importlib.util
import shutil

import pytest

from gemmcheck.ck import compiler_download, rocm, sources, toolchain
from gemmcheck.support.errors import CannotCheck


@pytest.fixture(scope="session")
def ck():
    """The CK that is set up on this machine."""
    try:
        return toolchain.find(emulated=True)
    except CannotCheck as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def compiler(tmp_path_factory):
    """The stand-in ROCm home, made once, in a folder with a space in its name."""
    with pytest.MonkeyPatch.context() as patch:
        clang = rocm._system_clang() or compiler_download.downloaded()
        patch.setenv("GEMMCHECK_CACHE", str(tmp_path_factory.mktemp("shared cache")))
        patch.setattr(rocm, "_system_clang", lambda: clang)
        try:
            return rocm.for_emulation()
        except CannotCheck as error:
            pytest.skip(str(error))


@pytest.fixture
def empty_cache(tmp_path, monkeypatch, compiler):
    """A cache that holds the stand-in ROCm home alone, on a machine with no ck4inductor."""
    (tmp_path / "cache/ck").mkdir(parents=True)
    (tmp_path / "cache/ck" / compiler.home.name).symlink_to(compiler.home)
    monkeypatch.setenv("GEMMCHECK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(
        rocm, "_system_clang", lambda: compiler.clang
    )  # a downloaded one is in the real cache
    find_spec = importlib.util.find_spec

    def only_from_this_test(name, *rest):
        spec = find_spec(name, *rest)
        return None if name == "ck4inductor" and spec and str(tmp_path) not in str(spec.origin) else spec

    monkeypatch.setattr(importlib.util, "find_spec", only_from_this_test)
    toolchain.find.cache_clear()
    yield tmp_path / "cache"
    toolchain.find.cache_clear()


@pytest.fixture
def tree(tmp_path):
    """The least that looks like a CK checkout."""
    files = {
        "python/ck4inductor/__init__.py": "",
        "python/ck4inductor/universal_gemm/op.py": "",
        "include/ck/ck.hpp": "// first\n",
        "include/ck/config.h.in": "#cmakedefine CK_USE_XDL @ON@\n#cmakedefine CK_USE_WMMA @OFF@\n",
    }
    for name, text in files.items():
        path = tmp_path / "composable kernel" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return tmp_path / "composable kernel"


@pytest.fixture
def copy_of_ck(ck, tmp_path):
    """Makes a toolchain from a copy of the real package, after letting `damage` at the copy."""

    def make(damage=lambda package: None):
        package = tmp_path / "ck4inductor"
        if not package.exists():
            shutil.copytree(ck.package, package, ignore=shutil.ignore_patterns("ck_tile", "__pycache__"))
        damage(package)
        return toolchain.assemble(sources.in_folder(package), ck.rocm)

    return make
