"""The rows of fp8, int8 and grouped GEMMs in each format."""

import pytest
import torch

from gemmcheck import workloads
from gemmcheck.problem import Problem

TUNED = "ScaledGemmTunableOp_Float8_{}_Float8_{}_{}_TN,tn_32_3_16_ld_16_16_32_{},Default,0.1"
BENCH = "hipblaslt-bench -m 32 -n 3 -k 16 --transA T --transB N --a_type {} --b_type {} --d_type {} "
FP8_BENCH = BENCH.format("f8_fnuz_r", "bf8_fnuz_r", "bf16_r")
FP8S = "dtypes: torch.float8_e4m3fnuz, torch.float8_e4m3fnuz, torch.float32, torch.float32"
HALVES = "dtypes: torch.bfloat16, torch.bfloat16, torch.int32"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (
            TUNED.format("e4m3fn", "e4m3fn", "BFloat16", "rw_1_bias_None"),
            "scaled_mm-e4m3fn-3x32x16-scalesrow",
        ),
        (
            TUNED.format("e4m3fnuz", "e5m2fnuz", "Half", "rw_0_bias_Half"),
            "scaled_mm-e4m3fnuz-3x32x16-bias32-outf16-btypee5m2fnuz",
        ),
        (f"{FP8_BENCH}--scaleA 1 --scaleB 1", "scaled_mm-e5m2fnuz-3x32x16-btypee4m3fnuz"),
        (
            f"{FP8_BENCH}--scaleA 2 --scaleB 2 --bias_vector --bias_type f16_r",
            "scaled_mm-e5m2fnuz-3x32x16-bias32-btypee4m3fnuz-biastypef16-scalesrow",
        ),
        (BENCH.format("i8_r", "i8_r", "i32_r"), "int_mm-i8-3x32x16-b1:16"),
        (
            "AUTOTUNE int_mm(30x50, 50x70)\nstrides: [50, 1], [1, 50]\ndtypes: torch.int8, torch.int8",
            "int_mm-i8-30x70x50-b1:50",
        ),
        (f"AUTOTUNE scaled_mm(3x16, 16x32, , )\n{FP8S}", "scaled_mm-e4m3fnuz-3x32x16"),
        (
            "AUTOTUNE scaled_mm(3x16, 16x32, 3x1, 1x32, 32)\n"
            f"strides: [48, 1], [1, 16], [1, 1], [32, 1], [1]\n{FP8S}, torch.bfloat16\n"
            "  triton_mm_0 0.01 ms 100.0% EVEN_K=True, USE_FAST_ACCUM=True",
            "scaled_mm-e4m3fnuz-3x32x16-a48:1-bias32-scalesrow-fast",
        ),
        (f"AUTOTUNE grouped_mm(70x16, 3x16x32, 3)\n{HALVES}", "grouped_mm-bf16-70x32x16-groups32:16:22"),
        (f"AUTOTUNE grouped_mm(2x8x16, 16x32, 2)\n{HALVES}", "grouped_mm-bf16-8x32x16-ngroups16:16"),
        (f"AUTOTUNE grouped_mm(8x64, 64x32, 2)\n{HALVES}", "grouped_mm-bf16-8x32x64-kgroups32:32"),
        (
            f"AUTOTUNE scaled_grouped_mm(2x8x16, 2x16x32, 2x8, 2x32)\n{FP8S}",
            "scaled_grouped_mm-e4m3fnuz-2x8x32x16",
        ),
        (
            "op;M;N;K;dtype;Scales;bias;fast accum\nlinear;8;32;64;torch.float8_e4m3fnuz;Row-wise;yes;yes",
            "scaled_mm-e4m3fnuz-8x32x64-bias32-scalesrow-fast",
        ),
        ("op,m,n,k,dtype,out_dtype\n_scaled_mm,8,32,64,fp8_e5m2,float", "scaled_mm-e5m2-8x32x64-outf32"),
        ("op,m,n,k\nint_mm,8,32,64", "int_mm-i8-8x32x64"),
        ("m,n,k,dtype,b_dtype,trans_b\n8,32,64,bf16,int8,T", "mm-bf16-8x32x64-b1:64-btypei8"),
        ('m,n,k,dtype,groups\n8,32,64,bf16,"[7, 0, 1]"', "grouped_mm-bf16-8x32x64-groups7:0:1"),
        (
            "op,m,n,k,dtype,experts\nlinear,64,32,16,bf16,2",
            "grouped_mm-bf16-64x32x16-b512:1:16-groups32:32",
        ),
        (
            "m,n,k,dtype,groups,group_axis\n8,32,64,e4m3fn,16:48,K",
            "scaled_grouped_mm-e4m3fn-8x32x64-kgroups16:48",
        ),
        ("m,n,k,dtype,scales,groups\n8,32,64,f16,none,-", "mm-f16-8x32x64"),
    ],
)
def test_a_row_becomes_its_problem(read, text, problem):
    [entry] = read(f"{text}\n").entries
    assert (entry.reason, entry.problem) == (None, Problem.parse(problem))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f"{FP8_BENCH}--scaleA 3 --scaleB 3", "scales by block"),
        (f"AUTOTUNE scaled_mm(8x256, 256x256, 8x2, 2x2)\n{FP8S}", "scales by block"),
        (FP8_BENCH.replace("--transA T", "--transA N"), "needs its columns to be contiguous"),
        (BENCH.format("i8_r", "i8_r", "i8_r"), "must be i32"),
        ("m,n,k,dtype\n8,32,64,fp8", "until its type is named"),
        ("m,n,k,dtype\n8,30,64,e4m3fn", "multiples of 16"),
        ("m,n,k,dtype,trans_b\n8,32,64,e4m3fn,N", "needs its columns to be contiguous"),
        ("m,n,k,dtype,scales\n8,32,64,e4m3fn,block", "scales 'block'"),
        ("m,n,k,dtype,scales\n8,32,64,bf16,row", "scales go with fp8"),
        ("m,n,k,dtype,groups\n8,32,64,bf16,3:4", "add up to M = 8"),
        ("batch,m,n,k,dtype\n2,8,32,64,e4m3fn", "torch has no bmm of e4m3fn"),
    ],
)
def test_what_torch_would_not_take_is_listed_with_the_reason(read, text, reason):
    [entry] = read(f"{text}\n").entries
    assert entry.problem is None
    assert reason in entry.reason


def test_the_dtype_option_names_a_tables_fp8(tmp_path):
    (tmp_path / "t.csv").write_text("m,n,k,dtype\n8,32,64,fp8\n8,32,64,f16\n")
    workload = workloads.read(tmp_path / "t.csv", defaults=workloads.Defaults.of("e4m3fnuz", None))
    assert list(map(str, workload.calls)) == ["scaled_mm-e4m3fnuz-8x32x64", "mm-f16-8x32x64"]


def test_a_real_trace(tmp_path):
    a, b = torch.ones(3, 16).to(torch.float8_e4m3fn), torch.ones(32, 16).to(torch.float8_e4m3fn).T
    x, w, one = torch.ones(40, 16).bfloat16(), torch.ones(2, 16, 32).bfloat16(), torch.ones(())
    with torch.profiler.profile(record_shapes=True) as profiler:
        torch._scaled_mm(a, b, one, one, out_dtype=torch.float16, use_fast_accum=True)
        torch._grouped_mm(x.to("meta"), w.to("meta"), torch.ones(2, dtype=torch.int32, device="meta"))
    profiler.export_chrome_trace(str(tmp_path / "trace.json"))
    workload = workloads.read(tmp_path / "trace.json")
    special = [str(each) for each in workload.calls if each.is_special]
    assert special == ["scaled_mm-e4m3fn-3x32x16-outf16-fast", "grouped_mm-bf16-40x32x16-groups16:24"]
    assert any("about equal" in note for note in workload.notes)
