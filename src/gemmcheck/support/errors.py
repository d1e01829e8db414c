"""The ways in which a command ends."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FINDING = 1
    BAD_INPUT = 2
    CANNOT_CHECK = 3
    INTERRUPTED = 130


class BadInput(ValueError):
    """An argument or a file is wrong. The message is one line that names it and the cause."""


class CannotCheck(Exception):
    """Something that a check needs is missing or not understood. This is never a pass."""
