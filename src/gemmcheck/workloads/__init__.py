"""Users' own GEMMs, read from the logs and tables that they have. Loads without torch."""

from gemmcheck.workloads.entries import Entry, Skipped, Workload
from gemmcheck.workloads.reader import read
from gemmcheck.workloads.values import LAYOUTS, Defaults

__all__ = ["LAYOUTS", "Defaults", "Entry", "Skipped", "Workload", "read"]
