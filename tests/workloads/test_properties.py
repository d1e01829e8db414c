"""What is written reads back, and no text gives a traceback."""

from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gemmcheck.problem import Problem
from gemmcheck.problem.dtypes import FLOATS
from gemmcheck.support.errors import BadInput

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)
KEY_TYPES = {"f16": "Half", "bf16": "BFloat16", "f32": "float", "tf32": "tf32"}
TORCH_TYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "tf32": "float32"}


@st.composite
def problems(draw):
    """Calls that every format can express: padded rows or columns, and a batch or a bias vector."""
    m, n, k = (draw(st.integers(2, 5000)) for _ in range(3))
    op = draw(st.sampled_from(["mm", "addmm", "bmm"]))
    batch = draw(st.integers(2, 64)) if op == "bmm" else None

    def strides(rows, columns):
        by_column = draw(st.booleans())
        inner, outer = (rows, columns) if by_column else (columns, rows)
        leading = inner + draw(st.sampled_from([0, 0, 1, 64]))
        return (leading * outer,) * bool(batch) + ((1, leading) if by_column else (leading, 1))

    return Problem(op, draw(st.sampled_from(FLOATS)), m, n, k, batch, strides(m, k), strides(k, n))


def blas(problem):
    fields = {
        "M": problem.n,
        "N": problem.m,
        "K": problem.k,
        "ldc": problem.n,
        "batch_count": problem.batch or 1,
    }
    for name, operand in (("a", "b"), ("b", "a")):
        *batch, row, column = problem.operands[operand].strides
        fields[f"trans{name.upper()}"] = "N" if column == 1 else "T"
        fields[f"ld{name}"] = max(row, column)
        fields[f"stride_{name}"] = batch[0] if batch else 0
        fields[f"{name}_type"] = problem.dtype.replace("tf", "f") + "_r"
    return fields | {"compute_type": "xf32_r" if problem.dtype == "tf32" else "f32_r"}


def tunableop(problem):
    kind = {"mm": "Gemm", "addmm": "GemmAndBias", "bmm": "GemmStridedBatched"}[problem.op]
    layout = "{transA}{transB}".format(**blas(problem))
    sizes = "{M}_{N}_{K}" + "_B_{batch_count}" * bool(problem.batch) + "_ld_{lda}_{ldb}_{ldc}"
    signature = f"{kind}TunableOp_{KEY_TYPES[problem.dtype]}_{layout}"
    return f"{signature},{layout.lower()}_{sizes.format(**blas(problem))}"


def bench(problem):
    flags = (
        f"{'-' + name.lower() if len(name) == 1 else '--' + name} {value}"
        for name, value in blas(problem).items()
    )
    return "hipblaslt-bench --api_method c " + "--bias_vector " * bool(problem.bias) + " ".join(flags)


def yaml_item(problem):
    pairs = ", ".join(f"{name}: {value}" for name, value in blas(problem).items())
    return f"- {{ function: matmul, {pairs}, bias_vector: {str(bool(problem.bias)).lower()}, call_count: 1 }}"


def autotune(problem):
    operands = [(problem.out.shape, (0, 1))] * bool(problem.bias)
    operands += [(problem.operands[name].shape, problem.operands[name].strides) for name in "ab"]
    return (
        f"AUTOTUNE {problem.op}({', '.join('x'.join(map(str, shape)) for shape, _ in operands)})\n"
        f"strides: {', '.join(str(list(strides)) for _, strides in operands)}\n"
        f"dtypes: {', '.join(f'torch.{TORCH_TYPES[problem.dtype]}' for _ in operands)}\n"
        f"  triton_mm_1 0.1 ms 100.0% ALLOW_TF32={problem.dtype == 'tf32'}"
    )


def table(problem):
    strides = (":".join(map(str, problem.operands[name].strides)) for name in "ab")
    return "op,shape,dtype,a_strides,b_strides\n" + ",".join(
        (problem.op, problem.shape, problem.dtype, *strides)
    )


WRITERS = [tunableop, bench, yaml_item, autotune, table]


@pytest.mark.parametrize("write", WRITERS)
@settings(seeded, max_examples=50)
@given(written=st.lists(problems(), min_size=1, max_size=4), repeats=st.integers(1, 3))
def test_what_is_written_reads_back(read, write, written, repeats):
    workload = read("".join(write(problem) + "\n" for problem in written * repeats))
    assert list(workload.calls.items()) == list(Counter(written * repeats).items())
    assert workload.skipped == ()


@seeded
@given(content=st.binary() | st.text().map(lambda text: "m,n,k\n" + text))
def test_arbitrary_content_is_read_or_refused(read, content):
    with suppress(BadInput):
        assert read(content).entries


@pytest.mark.parametrize("write", WRITERS)
@settings(seeded, max_examples=300)
@given(problem=problems(), data=st.data())
def test_a_damaged_record_is_read_or_refused(read, write, problem, data):
    text = write(problem)
    damage = st.text(max_size=3) | st.sampled_from([*'0-_,x[]()"{}\n\0\u00b2', "nan", "1e999", "9" * 30])
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(text)))
        text = text[:start] + data.draw(damage) + text[start + data.draw(st.integers(0, 8)) :]
    with suppress(BadInput):
        assert read(text).entries
