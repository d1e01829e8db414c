"""How far the emulator's MFMA results lie from MMA-Sim's bit-accurate model of the hardware.

Needs `pip install mmasim`, which builds a C++ extension on first use. It has no model of gfx950.
Differences are in units of uS, with u = 2^-24 and S = sum |a||b| + |c|.
"""

import argparse
import sys

import numpy as np
import torch

from gemmcheck.amdgpu.architectures import ARCHITECTURES, WAVE_SIZE, Architecture
from gemmcheck.emulator.program import decode
from gemmcheck.emulator.waves import AGPR0, VGPR0, Waves

MODELS = {"gfx90a": "CDNA2", "gfx942": "CDNA3"}
DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "tf32": torch.float32}
ROUNDS = 32


def emulate(
    architecture: Architecture, mnemonic: str, a: torch.Tensor, b: torch.Tensor, c: torch.Tensor
) -> torch.Tensor:
    """One instruction of a single-block form."""
    size = len(c)
    groups = WAVE_SIZE // size
    waves = Waves(architecture, 1, 1, flushes_f32=False)

    def place(file: str, first: int, by_lane: torch.Tensor) -> str:
        words = by_lane.reshape(WAVE_SIZE, -1).contiguous().view(torch.int32).numpy().view(np.uint32).T
        start = {"v": VGPR0, "a": AGPR0}[file] + first
        waves.registers[start : start + len(words)] = [word.reshape(1, 1, -1) for word in words]
        return f"{file}[{first}:{first + len(words) - 1}]"

    left, right = (
        place("v", at, each.reshape(size, groups, -1).swapaxes(0, 1)) for at, each in ((0, a), (4, b.T))
    )
    total = place("a", 0, c.reshape(-1, groups, 4, size).permute(1, 3, 0, 2))
    decode(f"{mnemonic} {total}, {left}, {right}, {total}", architecture.name).execute(waves)
    words = np.stack(waves.registers[AGPR0 : AGPR0 + size // groups])
    return (
        torch.from_numpy(words.view(np.float32))
        .reshape(-1, 4, groups, size)
        .swapaxes(1, 2)
        .reshape(size, size)
    )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    try:
        from mmasim.amd import MFMA
    except ImportError:
        sys.exit("this benchmark needs `pip install mmasim`")
    torch.manual_seed(0)
    for name, model in MODELS.items():
        architecture = ARCHITECTURES[name]
        for mnemonic, form in architecture.mfma.items():
            if form.blocks > 1:
                continue
            simulate, differences = MFMA(model, mnemonic.removeprefix("v_mfma_")), []
            for _ in range(ROUNDS):
                a, b = torch.randn(2, form.size, form.depth).to(DTYPES[form.dtype])
                c = torch.randn(form.size, form.size)
                scale = 2.0**-24 * (a.double().abs() @ b.double().abs().T + c.abs())
                differences.append(
                    (emulate(architecture, mnemonic, a, b.T, c).double() - simulate(a, b.T, c)) / scale
                )
            gaps = torch.stack(differences).abs()
            equal = (gaps == 0).double().mean()
            print(f"{name} {mnemonic}: {equal:.0%} equal, at most {gaps.max():.1f} uS apart")
