"""Plumbing that knows nothing of GEMMs: errors, files, the build cache and worker processes."""
