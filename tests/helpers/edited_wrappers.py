"""Contexts for `Triton(context=...)` that spoil the generated wrapper or change what Inductor offers."""

import re
from contextlib import contextmanager
from unittest.mock import patch


@contextmanager
def edited(pattern, replacement):
    from torch._inductor.codecache import PyCodeCache

    write = PyCodeCache.write

    def write_edited(source, *args, **named):
        if "def call(" in source:
            source, count = re.subn(pattern, replacement, source)
            assert count, f"the wrapper has no {pattern}"
        return write(source, *args, **named)

    with patch.object(PyCodeCache, "write", write_edited):
        yield


@contextmanager
def configured(settings):
    from torch._inductor import config

    with config.patch(settings):
        yield
