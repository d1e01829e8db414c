"""Each packaging check passes on the real package and fails on a copy that is broken its way."""

import dataclasses
import shutil

import pytest

from gemmcheck.ck import package_checks, sources, toolchain
from gemmcheck.support.errors import CannotCheck

LISTS = "library/src/tensor_operation_instance/gpu"
CHECKS = (package_checks.import_faults, package_checks.header_faults, package_checks.list_faults)


def remove(path):
    return lambda package: (
        shutil.rmtree(package / path) if (package / path).is_dir() else (package / path).unlink()
    )


def replace(path, old, new):
    return lambda package: (package / path).write_text((package / path).read_text().replace(old, new))


def test_an_intact_copy_has_no_fault(copy_of_ck):
    assert [check(copy_of_ck()) for check in CHECKS] == [[], [], []]


@pytest.mark.parametrize(
    ("damage", "check", "fault"),
    [
        (remove("__init__.py"), package_checks.import_faults, "FileNotFoundError"),
        (
            remove("batched_universal_gemm"),
            package_checks.import_faults,
            "ck4inductor.batched_universal_gemm",
        ),
        (
            replace("universal_gemm/gen_instances.py", "gen_ops_preselected", "renamed"),
            package_checks.import_faults,
            "import gen_ops_preselected",
        ),
        (remove("include/ck/config.h"), package_checks.header_faults, "ck/config.h is in neither"),
        (remove("include/ck/tensor_operation"), package_checks.header_faults, "device_gemm_multiple_d"),
        (
            remove(f"{LISTS}/gemm_universal_batched"),
            package_checks.list_faults,
            "batched_universal_gemm lists no",
        ),
        (
            remove(f"{LISTS}/gemm_universal/device_gemm_xdl_universal_f16_f16_f16"),
            package_checks.list_faults,
            "no instance for f16-rr",
        ),
    ],
)
def test_a_broken_copy_is_caught(copy_of_ck, damage, check, fault):
    assert fault in "\n".join(check(copy_of_ck(damage)))


def test_a_path_that_inductor_would_split_is_caught(ck, tmp_path):
    shutil.copytree(ck.package, tmp_path / "my packages/ck4inductor")
    spaced = toolchain.assemble(sources.in_folder(tmp_path / "my packages/ck4inductor"), ck.rocm)
    assert "splits its build command at spaces" in package_checks.header_faults(spaced)[0]


def at(ck, commit):
    return dataclasses.replace(ck, source=dataclasses.replace(ck.source, commit=commit))


def test_the_commit_must_be_the_pinned_one(ck):
    assert package_checks.pin_faults(at(ck, "ab" * 3), "ab" * 20) == []
    assert "torch pins" in package_checks.pin_faults(at(ck, "cd" * 20), "ab" * 20)[0]


@pytest.mark.parametrize(
    ("commit", "pin", "unknown"), [(None, "ab", "the commit of"), ("ab", None, "CK pin")]
)
def test_an_unknown_commit_is_no_pass(ck, commit, pin, unknown):
    with pytest.raises(CannotCheck, match=unknown):
        package_checks.pin_faults(at(ck, commit), pin)


def test_the_pin_is_read_from_the_checkout_that_holds_torch(tmp_path, monkeypatch):
    monkeypatch.setattr(package_checks, "_torch", lambda: tmp_path / "torch")
    assert package_checks.torch_pin() is None
    (tmp_path / package_checks.PIN_FILE).parent.mkdir(parents=True)
    (tmp_path / package_checks.PIN_FILE).write_text("ab" * 20 + "\n")
    assert package_checks.torch_pin() == "ab" * 20
