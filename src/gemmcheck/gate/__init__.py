"""Judges a change to Inductor's GEMM configs, heuristics or templates. docs/gate.md has the rules.

config list or snapshot -> side -> changes -> safety, benefit -> report
"""
