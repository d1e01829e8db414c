"""The only code that imports `torch._inductor`. All differences between torch versions end here.

These modules change process-wide state, so they run in workers. Only `choice` is for the caller too.
"""
