import os
import sys
from unittest import mock

import pytest
from hip_model import jobs, machine, packages

from gemmcheck.amdgpu.architectures import ARCHITECTURES
from gemmcheck.support import cache
from gemmcheck.support.errors import CannotCheck
from gemmcheck.support.workers.pool import Pool


@pytest.fixture(scope="session")
def hip_on(tmp_path_factory):
    """For an architecture, a function that runs a job beside the real runtime and returns its result."""
    if not os.environ.get("GEMMCHECK_REAL_HIP"):
        pytest.skip("downloads ROCm; runs with tox -e real-hip")
    try:
        root = packages.unpacked()
    except CannotCheck as error:
        pytest.skip(f"ROCm's packages cannot be had: {error}")
    pools = {}

    def hip_on(name):
        if name not in pools:
            folder = tmp_path_factory.mktemp(name)
            variables = machine.environment(root, folder, ARCHITECTURES[name])
            pool = Pool(1, {**variables, "GEMMCHECK_CACHE": str(cache.folder())}, jobs.prepare)
            pools[name] = pool, str(machine.interpreter(root, folder))
        pool, python = pools[name]

        def run(job, *arguments):
            with mock.patch.object(sys, "executable", python):
                return pool.submit(job, *arguments).result()

        return run

    yield hip_on
    for pool, _ in pools.values():
        pool.close()
