"""Decodes a kernel's text into basic blocks of executable instructions."""

import functools
from collections import Counter
from dataclasses import dataclass

from gemmcheck.amdgpu.architectures import ARCHITECTURES
from gemmcheck.amdgpu.assembly import KernelText
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.instruction import Execute, Instruction, Statement
from gemmcheck.emulator.isa import DECODERS


@dataclass(frozen=True)
class BasicBlock:
    instructions: list[tuple[int, Instruction]]  # with their numbers in the kernel
    body: list[tuple[int, Execute]]
    target: int  # the block that its branch leads to
    counts: Counter[str]
    poll: int | None  # an instruction of it that polls memory

    @property
    def last(self) -> Instruction:
        return self.instructions[-1][1]


@functools.lru_cache(maxsize=8)
def decode_kernel(kernel: KernelText, architecture: str) -> list[BasicBlock]:
    """Refuses a kernel with anything unknown in it, executed or not."""
    decoded = [(number, decode(text, architecture)) for number, text in enumerate(kernel.instructions)]
    after_flow = [number + 1 for number, instruction in decoded if instruction.flow]
    starts = sorted({0, *kernel.labels.values(), *after_flow} - {len(decoded)})
    block_at = {start: index for index, start in enumerate(starts)}
    blocks = []
    for start, end in zip(starts, [*starts[1:], len(decoded)], strict=True):
        instructions = decoded[start:end]
        label = instructions[-1][1].label
        if label and label not in kernel.labels:
            raise Unsupported(f"a branch to {label}, which is not in the kernel")
        counts = Counter(
            total=end - start,
            mfma=sum(text.startswith("v_mfma") for text in kernel.instructions[start:end]),
            memory=sum(instruction.queue is not None for _, instruction in instructions),
        )
        body = [(number, each.execute) for number, each in instructions if each.execute]
        target = block_at.get(kernel.labels[label], len(starts)) if label else -1
        poll = next((number for number, each in instructions if each.polls), None)
        blocks.append(BasicBlock(instructions, body, target, counts, poll))
    return blocks


@functools.lru_cache(maxsize=1 << 15)
def decode(text: str, architecture: str) -> Instruction:
    statement = Statement(text, ARCHITECTURES[architecture])
    decoder = DECODERS.get(statement.mnemonic)
    if decoder is None:
        raise Unsupported(f"the emulator does not know the instruction `{text}`")
    try:
        instruction = decoder(statement)
        if statement.modifiers:
            raise Unsupported(f"the modifier {', '.join(statement.modifiers)}")
        if statement.encoding in ("_sdwa", "_dpp"):
            raise Unsupported(f"the encoding {statement.encoding}")
    except (Unsupported, KeyError, ValueError, IndexError) as error:
        raise Unsupported(f"the emulator does not understand `{text}`: {error}") from None
    instruction.touches |= statement.mask & ~instruction.loads
    return instruction
