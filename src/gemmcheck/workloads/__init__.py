"""Users' own GEMMs, read from the logs and tables that they have. Loads without torch."""

from gemmcheck.workloads.entries import Entry, Skipped, Workload
from gemmcheck.workloads.reader import read

__all__ = ["Entry", "Skipped", "Workload", "read"]
