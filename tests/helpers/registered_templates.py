"""A job for a worker."""

import importlib


def names():
    importlib.import_module("torch._inductor.lowering")
    return list(importlib.import_module("torch._inductor.select_algorithm").TritonTemplate.all_templates)
