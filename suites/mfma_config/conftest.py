import pytest

from gemmcheck.checker import mfma_jobs


@pytest.fixture
def ask(gemm):
    """Runs a job of `inspection` in a worker, and notes whose knob is being tested."""
    pool = gemm.run.checker.pool
    owner = pool.submit(mfma_jobs.knob_owner).result()
    whose = "torch's own" if owner == "torch" else "gemmcheck.enable_mfma_knob(), since this torch has none"
    gemm.notes.append(f"MFMA size knob tested: {whose}")
    return lambda job, *arguments: pool.submit(job, *arguments).result()
