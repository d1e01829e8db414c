"""A user's model under `torch.compile`: which GEMMs Inductor forms of it, and their kernels."""
