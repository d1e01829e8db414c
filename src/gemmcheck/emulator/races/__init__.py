"""The race rules. They read logs or the code, so the order in which the waves ran does not matter."""

from gemmcheck.emulator.races.dependencies import check_dependencies
from gemmcheck.emulator.races.hazards import check_hazards
from gemmcheck.emulator.races.stores import check_stores, check_unwritten_lds

__all__ = ["check_dependencies", "check_hazards", "check_stores", "check_unwritten_lds"]
