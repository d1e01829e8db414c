"""Inductor's Triton templates: their configs, their sources, and compiling and launching them."""
