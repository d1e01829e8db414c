"""`gemmcheck setup ck`, and which CK later runs then find."""

import hashlib
import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from gemmcheck.ck import compiler_download, folders, package_checks, rocm, sources, toolchain
from gemmcheck.commands import cli
from gemmcheck.support.errors import CannotCheck

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture
def tree(tree, monkeypatch):
    """It has too few files to build anything, which these tests overlook."""
    for check in ("missing_headers", "import_faults"):
        monkeypatch.setattr(package_checks, check, lambda _: [])
    return tree


def set_up(*words):
    return cli.main(["setup", "ck", *map(str, words)])


def found():
    toolchain.find.cache_clear()
    return toolchain.find(emulated=True)


def commit_all(folder):
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-q", "-m", "change"]):
        subprocess.run([*git, *words], check=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


@pytest.fixture
def wheel(tree, tmp_path, monkeypatch):
    """A small wheel under the pinned name, on an index that pip's own settings point to."""
    version = sources.PINNED.partition("==")[2]
    path = tmp_path / "index" / f"amd_aiter-{version}-py3-none-any.whl"
    path.parent.mkdir()
    with zipfile.ZipFile(path, "w") as archive:
        info = f"amd_aiter-{version}.dist-info"
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: amd-aiter\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        archive.writestr("aiter/__init__.py", "")
        for file in tree.rglob("*"):
            archive.write(file, f"aiter_meta/3rdparty/composable_kernel/{file.relative_to(tree)}")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(path.parent))
    return path


@pytest.fixture
def install(tree, tmp_path, monkeypatch):
    def install(version, direct_url=None):
        site = tmp_path / "site"
        shutil.copytree(tree / "python", site)
        info = site / f"rocm_composable_kernel-{version}.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: rocm-composable-kernel\nVersion: {version}\n")
        if direct_url:
            (info / "direct_url.json").write_text(json.dumps(direct_url))
        monkeypatch.syspath_prepend(site)
        return site / "ck4inductor"

    return install


def test_without_ck_the_remedy_is_named():
    with pytest.raises(CannotCheck, match="run: gemmcheck setup ck"):
        found()


def test_the_pinned_copy_is_unpacked_described_and_not_fetched_twice(wheel, monkeypatch, capsys, empty_cache):
    monkeypatch.setattr(sources, "PINNED_SHA256", hashlib.sha256(wheel.read_bytes()).hexdigest())
    assert set_up() == 0
    assert "not the commit that PyTorch pins" in capsys.readouterr().out
    assert (found().package / "include/ck/ck.hpp").is_file()
    assert not list(empty_cache.rglob("aiter*"))
    wheel.unlink()
    assert set_up() == 0


@pytest.mark.usefixtures("wheel")
def test_a_wheel_with_another_hash_is_refused(capsys):
    assert set_up() == 3
    assert "HASHES" in capsys.readouterr().err
    assert not sources.has_pinned()


def test_an_interrupted_step_leaves_nothing_that_counts_as_done():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        folders.made_once("step", interrupted)
    done = folders.made_once("step", lambda folder: (folder / "whole").touch())
    assert [path.name for path in done.iterdir()] == ["whole"]


def test_an_installed_package_needs_no_set_up_and_is_taken_as_it_is(install):
    package = install("7.0.1.dev0+g000000")
    assert found().package == package
    assert found().source.commit is None
    assert set_up() == 0
    assert not (package / "include").exists()


@pytest.mark.parametrize(
    ("version", "direct_url", "commit"),
    [("7.0.1.dev5+g4266f8", None, "4266f8"), ("7.0.1", {"vcs_info": {"commit_id": "ab" * 20}}, "ab" * 20)],
)
def test_an_installed_package_tells_its_commit(install, version, direct_url, commit):
    install(version, direct_url)
    assert found().source.commit == commit


def test_a_named_folder_wins_over_the_installed_package_until_the_next_plain_set_up(tree, install):
    package = install("7.0.1")
    assert set_up("--folder", tree) == 0
    assert found().source.folder == tree
    assert set_up() == 0
    assert found().package == package


def test_a_checkout_gets_its_generated_header_and_is_not_written_to(tree):
    before = sorted(tree.rglob("*"))
    set_up("--folder", tree)
    assert (found().package / "include/ck/config.h").read_text().split() == ["#define", "CK_USE_XDL", "ON"]
    assert sorted(tree.rglob("*")) == before


@pytest.mark.parametrize("header", ["ck.hpp", "new.hpp"])
def test_a_header_edited_after_set_up_changes_the_fingerprint(tree, header):
    set_up("--folder", tree)
    before = found().fingerprint
    (tree / "include/ck" / header).write_text("// second\n")
    assert found().fingerprint != before
    assert (found().package / "include/ck" / header).read_text() == "// second\n"


def test_a_named_commit_is_fetched_even_if_it_is_not_the_newest(tree):
    first = commit_all(tree)
    (tree / "include/ck/ck.hpp").write_text("// second\n")
    commit_all(tree)
    assert set_up("--commit", f"{first.upper()}\r\n", "--repository", tree) == 0
    assert (found().package / "include/ck/ck.hpp").read_text() == "// first\n"
    assert first[:12] in str(found())


def test_a_failed_set_up_keeps_the_earlier_choice(tree):
    commit = commit_all(tree)
    set_up("--folder", tree)
    assert set_up("--commit", "1" * 40, "--repository", tree) == 3
    assert (found().source.folder, found().source.commit) == (tree, commit)


def test_a_folder_that_has_gone_is_not_replaced_by_another_ck(tree, install):
    install("7.0.1")
    set_up("--folder", tree)
    shutil.rmtree(tree)
    with pytest.raises(CannotCheck, match="no such folder"):
        found()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--folder", "missing"], "no such folder"),
        (["--folder", "."], "neither a CK checkout"),
        (["--commit", "4266f8"], "40 hexadecimal digits"),
        (["--commit", ""], "40 hexadecimal digits"),
        (["--repository", "."], "needs --commit"),
    ],
)
def test_bad_input_is_named(words, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert set_up(*words) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    "lost", ["include/ck/config.h", "include/ck/ck.hpp", "universal_gemm/gen_instances.py"]
)
def test_a_package_that_cannot_be_built_is_not_ready(copy_of_ck, capsys, lost):
    package = copy_of_ck().source.folder
    assert set_up("--folder", package) == 0
    (package / lost).unlink()
    capsys.readouterr()
    assert set_up("--folder", package) == 2
    out, err = capsys.readouterr()
    assert (out, Path(lost).stem in err) == ("", True)


@pytest.fixture
def no_clang(tmp_path, monkeypatch, empty_cache):
    monkeypatch.setattr(rocm, "_system_clang", lambda: None)
    monkeypatch.setenv("ROCM_HOME", str(tmp_path))


@pytest.mark.usefixtures("no_clang")
def test_the_compiler_is_not_downloaded_if_that_is_forbidden(tree, monkeypatch, capsys):
    monkeypatch.setenv("GEMMCHECK_NO_DOWNLOAD", "1")
    monkeypatch.setattr(compiler_download, "download", lambda: pytest.fail("it was downloaded"))
    assert set_up("--folder", tree) == 3
    assert "1.8 GB" in capsys.readouterr().err


@pytest.mark.usefixtures("no_clang")
def test_a_failed_download_is_named_and_leaves_no_compiler(tree, tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("GEMMCHECK_NO_DOWNLOAD", raising=False)
    monkeypatch.setenv("GEMMCHECK_CONDA_CHANNEL", (tmp_path / "no channel").as_uri())
    assert set_up("--folder", tree) == 3
    assert "downloading clang 22 from conda-forge failed" in capsys.readouterr().err
    assert not (folders.root() / "clang-22").exists()


def test_the_rock_wheel_with_the_compiler_is_preferred(tmp_path, monkeypatch):
    for name in ("_rocm_sdk_core", "_rocm_sdk_devel"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("ROCM_HOME", "ROCM_PATH"):
        monkeypatch.delenv(name, raising=False)
    assert rocm._installed_home() == tmp_path / "_rocm_sdk_devel"
