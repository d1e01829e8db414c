"""A whole function under `torch.compile`: forcing one choice, and running the generated wrapper."""
