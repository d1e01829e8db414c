"""How far the emulator's MFMA results lie from MMA-Sim's bit-accurate model of the hardware.

Needs `pip install mmasim`, which builds a C++ extension on first use. It has no model of gfx950.
Differences are in units of uS, with u = 2^-24 and S = sum |a||b| + |c|.
"""

import argparse
import sys

import torch

from gemmcheck.amdgpu.architectures import ARCHITECTURES, Architecture
from tests.helpers.tiny_kernels import run

WAVE_SIZE = 64
MODELS = {"gfx90a": "CDNA2", "gfx942": "CDNA3"}
DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "tf32": torch.float32}
ROUNDS = 32


def emulate(
    architecture: Architecture, mnemonic: str, a: torch.Tensor, b: torch.Tensor, c: torch.Tensor
) -> torch.Tensor:
    """One instruction of a single-block form."""
    size, groups = len(c), WAVE_SIZE // len(c)
    by_lane = [each.reshape(size, groups, -1).swapaxes(0, 1) for each in (a, b.T)]
    by_lane.append(c.reshape(-1, groups, 4, size).permute(1, 3, 0, 2))
    inputs = {}
    for first, values in zip((4, 8, 16), by_lane, strict=True):
        rows = values.reshape(WAVE_SIZE, -1).contiguous().view(torch.uint8).numpy()
        name = f"v[{first}:{first + rows.shape[1] // 4 - 1}]"
        inputs[name] = [int.from_bytes(row.tobytes(), "little") for row in rows]
    left, right, total = inputs
    code = f"{mnemonic} {total}, {left}, {right}, {total}"
    lanes = run(code, inputs, [total], on=architecture.name)[total]
    data = bytearray().join(lane.to_bytes(4 * size // groups, "little") for lane in lanes)
    values = torch.frombuffer(data, dtype=torch.float32).reshape(groups, size, -1, 4)
    return values.permute(2, 0, 3, 1).reshape(size, size)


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
