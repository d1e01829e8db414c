"""`gemmcheck.enable_mfma_knob`, as a user's program calls it. suites/mfma_config has the table."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import sys
import gemmcheck
assert "torch" not in sys.modules

from torch._inductor import config
owner = gemmcheck.enable_mfma_knob()
assert gemmcheck.enable_mfma_knob() == owner
assert config.rocm.mfma_nonkdim == 32

# Graphs that were compiled under one value must not be reused under another.
with config.patch({"rocm.mfma_nonkdim": 16}):
    sixteen = config.save_config_portable()
assert config.save_config_portable() != sixteen

# From here on torch has the knob, as a later release would.
from gemmcheck.inductor.triton import mfma_knob, templates
rocm = templates.heuristics_module().ROCmConfigHeuristic
methods = rocm.get_mm_configs, rocm.get_exhaustive_mm_configs
mfma_knob.enable.cache_clear()
assert gemmcheck.enable_mfma_knob() == "torch"
assert (rocm.get_mm_configs, rocm.get_exhaustive_mm_configs) == methods
"""


@pytest.mark.slow
def test_the_knob_is_a_real_config_entry_and_yields_to_torchs_own():
    variables = {"PYTHONPATH": os.pathsep.join(sys.path), "TORCHINDUCTOR_MFMA_NONKDIM": "32"}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
