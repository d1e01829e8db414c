"""The race rules. They read a trace, so the order in which the waves happened to run does not matter."""

from gemmcheck.emulator.races.lds import check_batch
from gemmcheck.emulator.races.stores import check_stores, check_unwritten_lds

__all__ = ["check_batch", "check_stores", "check_unwritten_lds"]
