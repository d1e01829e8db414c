"""MFMA and WMMA against the layouts in AMD's manuals, with shapes and types read from the mnemonic."""

import itertools
import math
import random
import re

import pytest
import torch
from isa_values import decode, encode
from tiny_kernels import run

from gemmcheck.amdgpu.architectures import ARCHITECTURES
from gemmcheck.emulator.isa import matrix

FORMS = [(name, mnemonic) for name, architecture in ARCHITECTURES.items() for mnemonic in architecture.mfma]


class Form:
    def __new__(cls, mnemonic):
        return super().__new__(WmmaForm if "wmma" in mnemonic else cls)

    def __init__(self, mnemonic):
        self.lanes, self.file = (32, "v") if "wmma" in mnemonic else (64, "a")
        self.result, size, depth, dtype = re.fullmatch(
            r"v_[mw][fm]ma_([fi]32)_(\d+)x\2x(\d+)(?:_16b)?_?x?(b?f\d\d|iu?8|f8f6f4|[fpb]+8_[fpb]+8)(?:_1k)?",
            mnemonic,
        ).groups()
        self.mnemonic, self.size, self.depth, self.dtype = mnemonic, int(size), int(depth), dtype
        self.kinds = (dtype.replace("f8f6f4", "fp8").replace("iu8", "i8").split("_") * 2)[:2]  # of A and B
        self.blocks = 16 if self.size == 4 else 1
        self.bits = 8 if "8" in dtype else int(dtype[-2:])
        self.per_lane = self.depth * self.size * self.blocks // self.lanes
        self.inputs = list(itertools.product(range(self.blocks), range(self.size), range(self.depth)))
        self.outputs = list(itertools.product(range(self.blocks), range(self.size), range(self.size)))

    def input_place(self, block, row, k):
        """The item and the lane."""
        return k % self.per_lane, row + self.size * (block + self.blocks * (k // self.per_lane))

    def output_place(self, block, row, column):
        blocks_across = math.ceil(64 / (self.size**2 / 4))
        rows_across = 64 // blocks_across // self.size
        item = row % 4 + 4 * (row // (4 * rows_across))
        return item, column + self.size * (row // 4 % rows_across + rows_across * block)

    def multiply(self, on, a, b, c, code="{mfma} {d}, {a}, {b}, {c}"):
        """`a` and `b` go by (block, row or column, k), and `c` and the result by (block, row, column)."""
        words, results = self.per_lane * self.bits // 32, len(self.outputs) // self.lanes
        names = {
            "a": span("v", 4, words),
            "b": span("v", 20, words),
            "c": span(self.file, 0 if self.file == "a" else 40, results),
            "d": span(self.file, 16 if self.file == "a" else 48, results),
        }
        inputs = {
            names["a"]: spread(a, self.input_place, self.kinds[0], on),
            names["b"]: spread(b, self.input_place, self.kinds[1], on),
            names["c"]: spread(c, self.output_place, self.result, on),
        }
        code = code.format(mfma=self.mnemonic, **names) + " neg_lo:[1,1,0]" * (
            self.kinds == ["i8", "i8"] and self.lanes == 32
        )
        lanes = run(code, inputs, [names["d"]], on=on, threads=self.lanes)[names["d"]]
        places = {index: self.output_place(*index) for index in self.outputs}
        return {
            index: decode(self.result, lanes[lane] >> 32 * item) for index, (item, lane) in places.items()
        }

    def corner(self, on, a, b, c=0):
        """One product, among zeros."""
        return self.multiply(on, *({(0, 0, 0): value} for value in (a, b, c)))[0, 0, 0]

    def integers(self):
        generator, most = (
            random.Random(self.mnemonic),
            127 if self.result == "i32" else 7 if self.bits == 8 else 30,
        )
        a, b, c = (
            {index: generator.randint(-most, most) for index in each}
            for each in (self.inputs, self.inputs, self.outputs)
        )
        product = {
            (n, i, j): sum(a[n, i, k] * b[n, j, k] for k in range(self.depth)) for n, i, j in self.outputs
        }
        return a, b, c, product


class WmmaForm(Form):
    """From the tables in the CDNA5 manual."""

    def input_place(self, block, row, k):
        run = min(self.per_lane, 8)
        return k % run + run * (k // (2 * run)), row + 16 * (k // run % 2)

    def output_place(self, block, row, column):
        return row % 8, column + 16 * (row // 8)


def span(file, first, count):
    return f"{file}[{first}:{first + count - 1}]" if count > 1 else f"{file}{first}"


def spread(values, place, dtype, on):
    lanes = [0] * ARCHITECTURES[on].wave.size
    for index, value in values.items():
        item, lane = place(*index)
        if name := ARCHITECTURES[on].fp8.get(dtype):
            bits = int(torch.tensor([value]).to(getattr(torch, f"float8_{name}")).view(torch.uint8))
        else:
            bits = encode(dtype, value)
        lanes[lane] |= bits << int(re.search(r"\d+", dtype)[0]) * item
    return lanes


def test_every_matrix_instruction_has_a_case():
    assert {mnemonic for _, mnemonic in FORMS} == set(matrix.DECODERS)


@pytest.mark.parametrize(("on", "mnemonic"), FORMS)
def test_every_form_multiplies_and_adds_in_its_layout(on, mnemonic):
    form = Form(mnemonic)
    a, b, c, product = form.integers()
    assert form.multiply(on, a, b, c) == {index: product[index] + c[index] for index in c}


@pytest.mark.parametrize(
    ("code", "due"),
    [
        ("{mfma} {d}, {a}, {b}, 0", lambda product, c, item: product),
        ("{mfma} {d}, {a}, {b}, 2.0", lambda product, c, item: product + 2),
        ("{mfma} {d}, 0, {b}, {c}", lambda product, c, item: c),
        ("s_mov_b64 exec, 1; {mfma} {d}, {a}, {b}, {c}", lambda product, c, item: product + c),
        ("{mfma} {d}, {a}, {b}, {c}; {mfma} {d}, {a}, {b}, {d}", lambda product, c, item: 2 * product + c),
        (
            "{mfma} {d}, {a}, {b}, {c}; v_accvgpr_write_b32 a17, 0; {mfma} {d}, {a}, {b}, {d}",
            lambda product, c, item: product if item == 1 else 2 * product + c,
        ),
    ],
    ids=["zero", "constant", "zero input", "ignores exec", "chained", "overwritten between"],
)
def test_constants_and_chains(code, due):
    form = Form("v_mfma_f32_16x16x16_f16")
    a, b, c, product = form.integers()
    assert form.multiply("gfx942", a, b, c, code) == {
        index: due(product[index], c[index], form.output_place(*index)[0]) for index in c
    }


@pytest.mark.parametrize(("on", "mnemonic"), [form for form in FORMS if form[1].endswith("f32")])
def test_tf32_truncates_to_ten_bits_and_f32_does_not(on, mnemonic):
    value = 1 + 2.0**-10 + 2.0**-11 + 2.0**-12
    due = 1 + 2.0**-10 if "xf32" in mnemonic else value
    assert Form(mnemonic).corner(on, value, -1) == Form(mnemonic).corner(on, -1, value) == -due


@pytest.mark.parametrize(("on", "mnemonic"), [form for form in FORMS if Form(form[1]).bits > 8])
def test_only_the_16_bit_forms_of_gfx90a_flush_subnormals(on, mnemonic):
    form = Form(mnemonic)
    normal = 2.0**-14 if form.dtype == "f16" else 2.0**-126
    kept = on != "gfx90a" or form.dtype == "f32"
    assert form.corner(on, normal, 4) == 4 * normal
    assert form.corner(on, normal / 2, 4) == form.corner(on, 4, normal / 2) == 2 * normal * kept
    assert form.corner(on, 0, 0, 2.0**-130) == 2.0**-130 * kept


def test_modifiers_choose_each_format_of_the_widest_form():
    form = Form("v_mfma_f32_16x16x128_f8f6f4")
    a, b, c, product = form.integers()
    for form.kinds, modifier in ((["bf8", "fp8"], "cbsz:1"), (["fp8", "bf8"], "blgp:1")):
        assert form.multiply("gfx950", a, b, c, "{mfma} {d}, {a}, {b}, 0 " + modifier) == product


def test_wmma_takes_bytes_as_unsigned_unless_a_modifier_says_otherwise():
    form = Form("v_wmma_i32_16x16x64_iu8")
    form.kinds = ["u8", "u8"]
    assert form.corner("gfx1250", 255, 254) == 255 * 254


def test_an_integer_sum_wraps():
    assert Form("v_mfma_i32_16x16x32_i8").corner("gfx942", -128, -128, 2**31 - 1) == 2**14 - 1 - 2**31


def test_nan_and_infinity_reach_their_own_row_only():
    form = Form("v_mfma_f32_32x32x8_bf16")
    a = dict.fromkeys(form.inputs, 1) | {(0, 5, 6): math.nan, (0, 20, 0): -math.inf}
    result = form.multiply("gfx942", a, dict.fromkeys(form.inputs, 1), {})
    assert {(row, str(value)) for (_, row, _), value in result.items() if value != 8} == {
        (5, "nan"),
        (20, "-inf"),
    }
