"""The 8-bit floats against torch's own conversions, for all 256 values of each."""

import math

import pytest
import torch
from isa_values import decode, encode
from tiny_kernels import run

from gemmcheck.amdgpu.architectures import ARCHITECTURES
from gemmcheck.emulator.faults import Unsupported
from gemmcheck.emulator.isa import fp8

KINDS = [
    (on, kind, getattr(torch, f"float8_{name}"))
    for on, each in ARCHITECTURES.items()
    for kind, name in each.fp8.items()
]
SATURATE = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1"


def every_value(dtype):
    return torch.arange(256, dtype=torch.uint8).view(dtype).float()


def assert_same(seen, due):
    torch.testing.assert_close(seen, due, rtol=0, atol=0, equal_nan=True)


def narrowed(code, values, on, dtype, byte=0):
    bits = [encode("f32", each) for each in values.tolist()]
    bits += [0] * (-len(bits) % 256)
    words = run(code, {"v1": bits, "v2": 0}, ["v2"], on=on, groups=len(bits) // 256, threads=256)["v2"]
    return (
        torch.tensor([word >> 8 * byte & 255 for word in words[: len(values)]], dtype=torch.uint8)
        .view(dtype)
        .float()
    )


def test_every_conversion_has_a_case():
    assert set(fp8.DECODERS) == {
        f"v_cvt_{form}_{kind}_f32"
        for form in ("pk", "scalef32_pk", "scalef32_pk8")
        for kind in ("fp8", "bf8")
    }


@pytest.mark.parametrize(("on", "kind", "dtype"), KINDS)
def test_the_matrix_unit_reads_every_value_as_torch_does(on, kind, dtype):
    """Wave w multiplies the code w, in A's first element, by a 1 in B's."""
    one = int(torch.ones(1).to(dtype).view(torch.uint8))
    lanes, a, b = (32, "v[16:23]", "v[24:31]") if on == "gfx1250" else (64, "v[4:5]", "v[6:7]")
    inputs = {a: [wave * (lane == 0) for wave in range(256) for lane in range(lanes)], b: one}
    code = f"v_mfma_f32_16x16x32_{kind}_{kind} v[8:11], {a}, {b}, 0"
    if on == "gfx1250":
        code = f"v_wmma_f32_16x16x64_{kind}_{kind} v[8:15], {a}, {b}, 0"
    seen = run(code, inputs, ["v8"], on=on, groups=256, threads=lanes)["v8"][::lanes]
    assert_same(torch.tensor([decode("f32", bits) for bits in seen]), every_value(dtype))


@pytest.mark.parametrize(("on", "kind", "dtype"), KINDS)
def test_values_ties_and_their_neighbours_round_as_in_torch(on, kind, dtype):
    exact = every_value(dtype)
    ordered = exact[exact.isfinite()].unique()
    ties = (ordered[1:] + ordered[:-1]) / 2
    values = torch.cat([exact, ties, ties.nextafter(ties * 2), ties.nextafter(ties * 0)])
    due = values.to(dtype).float()
    assert_same(narrowed(f"v_cvt_pk_{kind}_f32 v2, v1, 0", values, on, dtype), due)
    assert_same(narrowed(f"v_cvt_pk_{kind}_f32 v2, 0, v1 op_sel:[0,0,1]", values, on, dtype, byte=3), due)
    if on == "gfx950":  # only the exponent of the scale counts
        code = f"v_mov_b32 v3, 0x40c00000; v_cvt_scalef32_pk_{kind}_f32 v2, v1, 0, v3"
        assert_same(narrowed(code, values * 4, on, dtype), due)
    for item in (0, 3, 6) if on == "gfx1250" else ():
        code = f"v_mov_b32 v{8 + item}, v1; v_cvt_scalef32_pk8_{kind}_f32 v[4:5], v[8:15], 4.0"
        assert_same(narrowed(f"{code}; v_mov_b32 v2, v{4 + item // 4}", values * 4, on, dtype, item % 4), due)


@pytest.mark.parametrize(("on", "kind", "dtype"), KINDS)
def test_the_mode_decides_what_overflows_to(on, kind, dtype):
    largest, code = torch.finfo(dtype).max, f"v_cvt_pk_{kind}_f32 v2, v1, 0"
    values, beyond = torch.tensor([2 * largest, -1e30]), math.inf if dtype == torch.float8_e5m2 else math.nan
    assert_same(narrowed(code, values, on, dtype), torch.tensor([beyond, -beyond]))
    assert_same(narrowed(f"{SATURATE}; {code}", values, on, dtype), torch.tensor([largest, -largest]))


def test_saturation_beside_a_16_bit_result_is_refused():
    with pytest.raises(Unsupported, match="v_cvt_f16_f32 with saturation"):
        run(f"{SATURATE}; v_cvt_f16_f32 v1, v2")
