"""Profiler traces, TraceLens's and aiter's tables, and several files at once."""

import gzip
import json
import subprocess
import sys

import pytest
import torch

from gemmcheck import workloads
from gemmcheck.support.errors import BadInput

AITER = "M,N,K,bias,dtype,outdtype,scaleAB,bpreshuffle\n8,32,64,"
LENS = (
    "name,param: M,param: N,param: K,param: B,param: bias,param: stride_A,param: stride_B,param: dtype_A_B,"
)
LENS += "param: transpose,TFLOPS/s_mean,name_count\n"
HALVES = """"('c10::BFloat16', 'c10::BFloat16')","(True, False)",1.5,"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{AITER}True,torch.bfloat16,torch.bfloat16,False,False", {"addmm-bf16-8x32x64-b1:64-bias32": 1}),
        ("M,N,K,q_dtype_w\n8,32,64,torch.float8_e4m3fn", {"scaled_mm-e4m3fn-8x32x64": 1}),
        ("M,N,K,dtype,q_dtype_w\n8,32,64,bf16,torch.int8", {"mm-bf16-8x32x64-b1:64-btypei8": 1}),
        ("B,M,N,K,dtype,out_dtype\n2,8,32,64,half,float", {"bmm-f16-2x8x32x64-outf32": 1}),
        (f'{LENS}aten::mm,8,32,64,1,False,"(64, 1)","(1, 64)",{HALVES}7', {"mm-bf16-8x32x64-b1:64": 7}),
        (f'{LENS}aten::addmm,8,32,64,1,True,"(64, 1)","(32, 1)",{HALVES}2', {"addmm-bf16-8x32x64-bias32": 2}),
        ("m,n,k,bias,trans_b\n1,2,3,N,N\n4,5,6,Y,Y", {"mm-f16-1x2x3": 1, "addmm-f16-4x5x6-b1:6-bias5": 1}),
        ("m,n,k,bias\n1,2,3,N\n4,5,6,no", {"addmm-f16-1x2x3-bias2": 1, "mm-f16-4x5x6": 1}),
        ("#,name,m,n,k\n1,qkv,1,2,3", {"mm-f16-1x2x3": 1}),
        ("name,m,n,k\n#1 qkv,1,2,3", {"mm-f16-1x2x3": 1}),
    ],
)
def test_a_table_is_understood(listed, text, expected):
    assert listed(text) == expected


@pytest.mark.parametrize(
    ("text", "name", "reason"),
    [
        ("M,N,K,dtype,q_dtype_w\n8,32,64,bf16,torch.float8_e4m3fn", "mm-bf16-8x32x64", "mixed dtypes"),
        ("M,N,K,dtype,outdtype\n8,32,64,torch.bfloat16,torch.float32", "mm-bf16-8x32x64", "to ATen"),
        (f"{AITER}False,bf16,bf16,True,False", "mm-bf16-8x32x64", "'scaleab' is 'True'"),
        ("m,n,k,dtype,weight layout\n8,32,64,f16,packed", "mm-f16-8x32x64", "may change the GEMM"),
        ("cu_num,M,N,K,kernelId,splitK,us\n304,8,32,64,3,0,1.5", "mm-unknown-8x32x64", "unknown"),
        (
            f'{LENS}aiter::gemm,8,32,64,1,False,"(64, 1)","(1, 64)",{HALVES}7',
            "mm-bf16-8x32x64",
            "aiter::gemm",
        ),
    ],
)
def test_what_may_be_another_gemm_is_unchecked(read, text, name, reason):
    [entry] = read(text).entries
    assert (str(entry), entry.problem) == (name, None)
    assert reason in entry.reason


@pytest.mark.parametrize(
    "line",
    [
        "from hipblaslt-bench,4,5,6",
        "AUTOTUNE slow one,4,5,6",
        "# the next are from rocblas-bench\nx,4,5,6",
        "hipblaslt-bench -m 5 -n 4 -k 6 --a_type f16_r\nsome other output",
    ],
)
def test_a_tools_name_costs_no_row(listed, line):
    expected = dict.fromkeys(["mm-f16-1x2x3", "mm-f16-4x5x6", "mm-f16-7x8x9"], 1)
    assert listed(f"# from rocblas-bench\nname,m,n,k\na,1,2,3\n{line}\nb,7,8,9\n") == expected


def test_a_row_that_may_be_a_comment_is_noted_and_an_ambiguous_bias_is_reported(read):
    workload = read("name,m,n,k,bias\n# old,1,2,3\na,1,2,4,Y\nb,1,2,5,Mx1\nc,1,2,6,N")
    assert "taken for a comment (first on line 2)" in workload.notes[0]
    assert [line for line, _ in workload.skipped] == [5]


@pytest.mark.parametrize(
    ("name", "defaults", "expected"),
    [
        ("a8w8_untuned_gemm.csv", (None, None), "mm-unknown-8x32x64"),
        ("a8w8_untuned_gemm.csv", ("bf16", None), "mm-bf16-8x32x64-b1:64"),
        ("bf16_untuned_gemm.csv", (None, None), "mm-bf16-8x32x64-b1:64"),
        ("mine.csv", ("Float32", "TN"), "mm-f32-8x32x64-a1:8"),
    ],
)
def test_the_files_name_and_the_options_supply_what_it_leaves_out(tmp_path, name, defaults, expected):
    (tmp_path / name).write_text("M,N,K\n8,32,64\n")
    [entry] = workloads.read(tmp_path / name, defaults=workloads.Defaults.of(*defaults)).entries
    assert str(entry) == expected


def profile(path, *, record_shapes):
    layer, x = torch.nn.Linear(64, 32, dtype=torch.bfloat16), torch.ones(2, 4, 64, dtype=torch.bfloat16)
    with torch.profiler.profile(record_shapes=record_shapes) as profiler, torch.no_grad():
        layer(x), layer(x)
        torch.baddbmm(x[:, :, :1], x, x.mT, alpha=0.5, beta=2)
        torch.mm(x[0].float(), x[1].float().T, out=torch.empty(4, 4))
        torch._int_mm(torch.ones(32, 8, dtype=torch.int8), torch.ones(8, 16, dtype=torch.int8))
    profiler.export_chrome_trace(str(path))


def test_a_real_profiler_trace(tmp_path):
    profile(tmp_path / "trace.json", record_shapes=True)
    (tmp_path / "trace.json.gz").write_bytes(gzip.compress((tmp_path / "trace.json").read_bytes()))
    found = {str(each): each.calls for each in workloads.read(tmp_path / "trace.json.gz").entries}
    assert found == {
        "addmm-bf16-8x32x64-b1:64-bias32": 2,
        "baddbmm-bf16-2x4x4x64-b256:1:64-bias2x4x1:256:64:1-alpha0.5-beta2": 1,
        "mm-f32-4x4x64-b1:64": 1,
        "int_mm-i8-32x16x8": 1,
    }


def test_a_trace_without_shapes_or_cut_off_says_so(tmp_path, read):
    profile(tmp_path / "trace.json", record_shapes=False)
    with pytest.raises(BadInput, match="record_shapes=True"):
        workloads.read(tmp_path / "trace.json")
    with pytest.raises(BadInput, match="cut off"):
        read((tmp_path / "trace.json").read_text()[:-500])


@pytest.fixture
def per_gpu(tmp_path):
    row = "GemmTunableOp_Half_NN,nn_32_16_{0}_ld_32_{0}_32,Default,0.01\n"
    (tmp_path / "results0.csv").write_text(row.format(64))
    (tmp_path / "results1.csv").write_text(row.format(64) + row.format(128))
    (tmp_path / "README").write_text("Our results.")
    return tmp_path


def test_several_files_and_a_folder_add_up(per_gpu):
    for paths in ([per_gpu], [*sorted(per_gpu.glob("*.csv")), per_gpu / "results0.csv"]):
        calls = {str(problem): count for problem, count in workloads.read(*paths).calls.items()}
        assert calls == {"mm-f16-16x32x64": 2, "mm-f16-16x32x128": 1}
    assert "README: no GEMM found" in workloads.read(per_gpu).notes[0]


def test_a_damaged_archive_is_bad_input(tmp_path):
    for content in (gzip.compress(b"m,n,k\n1,2,3\n" * 99)[:-9], b"m,n,k"):
        (tmp_path / "a.gz").write_bytes(content)
        with pytest.raises(BadInput, match=r"a\.gz: "):
            workloads.read(tmp_path / "a.gz")


def gemmcheck(*words):
    command = [sys.executable, "-m", "gemmcheck", *map(str, words)]
    return subprocess.run(command, input="m,n,k\n2,3,4\n", text=True, capture_output=True).stdout


def test_standard_input_and_repeated_options(per_gpu):
    document = json.loads(gemmcheck("shapes", "-", "--dtype", "bf16", per_gpu / "results0.csv", "--json"))
    assert [each["id"] for each in document["problems"]] == ["mm-bf16-2x3x4", "mm-f16-16x32x64"]
    out = gemmcheck("run", "workloads", "--collect-only", "-q", "--gemm-shapes=-", "--gemm-shapes", per_gpu)
    for name in ("is_right[mm-f16-2x3x4]", "is_right[mm-f16-16x32x128]", "through_ck[mm-f16-16x32x64]"):
        assert name in out


@pytest.mark.parametrize("size", ["1.5", "Infinity", "null", '"8"'])
def test_a_size_in_a_trace_must_be_an_integer(read, size):
    inputs = f'"Input Dims": [[{size}, 4], [4, 2]], "Input type": ["float", "float"]'
    with pytest.raises(BadInput, match="do not form a matrix product"):
        read(f'{{"traceEvents": [{{"name": "aten::mm", "args": {{{inputs}}}}}]}}')
