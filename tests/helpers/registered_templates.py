"""A job for a worker."""

import importlib


def names():
    for module in ("lowering", "fx_passes.post_grad"):
        importlib.import_module(f"torch._inductor.{module}")
    return list(importlib.import_module("torch._inductor.select_algorithm").TritonTemplate.all_templates)
