"""Jobs for an emulated worker: what a baseline would store, beside what the checked launch does."""

import struct

from gemmcheck.devices import current
from gemmcheck.timing import extraction


class _Recorder:
    def launch(self, launch):
        self.seen = launch


def stored_and_checked(candidate):
    """The binary, and the emulator's launch for operands at the addresses 1, 2, 3 and so on."""
    binary, machine = extraction.binary_of(candidate, current.target()), _Recorder()
    addresses = {name: number for number, name in enumerate(binary.operands, 1)}
    candidate.build(current.target()).emulate(machine, addresses)
    arguments = machine.seen.arguments
    return binary, machine.seen, list(struct.unpack(f"{len(arguments) // 8}Q", arguments))
