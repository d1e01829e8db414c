"""Jobs for an emulated worker: what a baseline would store, beside what the checked launch does."""

import struct

from gemmcheck.devices import current


class _Recorder:
    def launch(self, launch):
        self.seen = launch


def stored_and_checked(candidate):
    """The binary, and the emulator's launch for operands at the addresses 1, 2, 3 and so on."""
    kernel, machine = candidate.build(current.target()), _Recorder()
    binary = kernel.binary()
    addresses = {name: number for number, name in enumerate(binary.operands, 1)}
    kernel.emulate(machine, addresses)
    arguments = machine.seen.arguments
    return binary, machine.seen, list(struct.unpack(f"{len(arguments) // 8}Q", arguments))
