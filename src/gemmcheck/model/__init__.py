"""Checking a user's model: loading it in a worker, checking each of its GEMMs, and the results."""
