"""Checks problems on one target: the entry point for the suites and the commands."""

from gemmcheck.checker.checker import CheckedProblem, Checker, Request, Stopped, architecture_for, find_gpus

__all__ = ["CheckedProblem", "Checker", "Request", "Stopped", "architecture_for", "find_gpus"]
