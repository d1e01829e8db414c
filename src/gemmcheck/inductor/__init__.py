"""The only code that imports `torch._inductor`. All differences between torch versions end here.

These modules run in worker processes only: they change process-wide state.
"""
