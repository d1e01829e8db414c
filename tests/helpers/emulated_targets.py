"""The targets on which hand-written kernels are tried."""

import pytest
import triton
from packaging.version import Version

LACKS_WAITS = pytest.mark.skipif(
    Version(triton.__version__).release < (3, 9),
    reason="this Triton leaves out waits that gfx1250 needs; see docs/gfx1250.md",
)
TARGETS = ("gfx90a", "gfx942", "gfx950", pytest.param("gfx1250", marks=LACKS_WAITS))
