"""The CK suite as a user runs it, with a package that is broken or missing."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys

import pytest

from gemmcheck.support.files import SUITES


def run_suite(*arguments, path=None):
    variables = {**os.environ, "GEMMCHECK_WORKERS": "1", "COLUMNS": "300"}
    if path:
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(path), os.environ.get("PYTHONPATH")]))
    command = [
        sys.executable,
        "-m",
        "pytest",
        SUITES / "ck_backend/test_packaging.py",
        "--gemm-target=gfx942",
        "-rfs",
        *arguments,
    ]
    return subprocess.run(command, env=variables, capture_output=True, text=True, cwd=SUITES.parent)


def failed(run):
    return set(re.findall(r"FAILED \S+::test_(\w+(?:\[\w+)?)", run.stdout))


@pytest.mark.slow
def test_a_package_without_its_config_or_its_bmm_list_fails_the_suite(copy_of_ck, empty_cache):
    def damage(package):
        (package / "include/ck/config.h").unlink()
        shutil.rmtree(package / "library/src/tensor_operation_instance/gpu/gemm_universal_batched")

    run = run_suite(path=copy_of_ck(damage).package.parent)
    assert failed(run) == {
        "its_headers_are_there_and_so_is_the_generated_config",
        "it_lists_instances_for_every_dtype_and_layout",
        *(f"each_op_gets_a_candidate_that_builds_and_runs[{op}" for op in ("mm", "addmm", "bmm")),
    }, run.stdout
    assert re.search(r"compile-error: .*'ck/config.h' file not found", run.stdout)
    assert "no-candidates: Inductor offers no instance" in run.stdout


@pytest.mark.slow
def test_a_package_that_inductor_cannot_import_loses_ck_tile_too(copy_of_ck, empty_cache):
    broken = copy_of_ck(lambda package: (package / "universal_gemm/op.py").unlink())
    of_ck_tile = f"{SUITES}/ck_backend/test_ck_tile.py::test_golden_and_special_values"
    assert failed(run_suite(of_ck_tile, path=broken.package.parent)) >= {
        "it_offers_every_name_that_inductor_imports",
        "each_op_gets_a_candidate_that_builds_and_runs[mm",
        "golden_and_special_values[bf16",
    }


@pytest.mark.slow
@pytest.mark.skipif(importlib.util.find_spec("ck4inductor") is not None, reason="ck4inductor is installed")
@pytest.mark.parametrize(("arguments", "status"), [((), 0), (("--gemm-require=ck",), 1)])
def test_without_ck_the_suite_skips_or_fails_with_the_remedy(empty_cache, arguments, status):
    run = run_suite(*arguments)
    assert run.returncode == status
    assert "gemmcheck setup ck" in run.stdout + run.stderr
    assert "passed" not in run.stdout
