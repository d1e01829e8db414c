import pytest

from gemmcheck import workloads

ROW = "GemmTunableOp_Half_NN,nn_7_3_5_ld_7_5_7,Default,0.01"
BENCH = (
    "hipblaslt-bench --api_method c -m 70 -n 30 -k 50 --lda 50 --ldb 50 --ldc 70 --ldd 70  --stride_a 0 "
    "--stride_b 0 --stride_c 0 --stride_d 0  --alpha 1.000000 --beta 0.000000 --transA T --transB N "
    "--batch_count 1 --a_type bf16_r --b_type bf16_r --c_type bf16_r --d_type bf16_r --compute_type f32_r"
)
ITEM = (
    "- { function: matmul, M: 70, N: 30, K: 50, lda: 70, ldb: 50, ldc: 70, alpha: 1.000000, beta: 0.000000, "
    "transA: N, transB: N, batch_count: 1, a_type: f32_r, compute_type: c_f32_r, call_count: 12 }"
)
BLOCK = [
    "AUTOTUNE addmm(30x70, 30x50, 50x70)",
    "strides: [0, 1], [50, 1], [1, 50]",
    "dtypes: torch.float32, torch.float32, torch.float32",
    "  bias_addmm 0.0164 ms 100.0%",
    "SingleProcess AUTOTUNE benchmarking takes 0.0290 seconds",
]


def lines(*texts):
    return "".join(f"{text}\n" for text in texts)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("GemmTunableOp_Half_TN,tn_70_30_50,Gemm_Hipblaslt_TN_12683,0.182", "mm-f16-30x70x50-b1:50"),
        ("GemmTunableOp_float_NT,nt_70_30_50", "mm-f32-30x70x50-a1:30"),
        ("GemmTunableOp_tf32_NN,nn_70_30_50_ld_80_64_70,Gemm_Rocblas_-6,inf", "mm-tf32-30x70x50-a64:1-b80:1"),
        ("GemmTunableOp_Half_TN,tn_1_30_50_ld_0_50_1,Default,0", "mm-f16-30x1x50-b1:0"),
        ("GemmAndBiasTunableOp_BFloat16_TN,tn_70_30_50_ld_50_50_70", "addmm-bf16-30x70x50-b1:50-bias70"),
        ("GemmStridedBatchedTunableOp_Half_NN,nn_70_30_50_B_4,Default,1", "bmm-f16-4x30x70x50"),
        ("GemmStridedBatchedTunableOp_Half_TT,tt_30_1_50_B_4_ld_50_1_1", "bmm-f16-4x30x1x50"),
        (f"{ROW},BLAS_PARAMS: ", "mm-f16-3x7x5"),
        (
            f"{ROW},BLAS_PARAMS: - {{ function: matmul, alpha: 2.0, beta: 0.5 }}",
            "addmm-f16-3x7x5-bias3x7-alpha2-beta0.5",
        ),
        ("finding fastest for GemmTunableOp_Half_NN(nn_7_3_5_ld_7_5_7) out of 3", "mm-f16-3x7x5"),
        (BENCH, "mm-bf16-30x70x50-b1:50"),
        (
            BENCH.replace("--a_type", "--bias_vector --bias_source d --a_type"),
            "addmm-bf16-30x70x50-b1:50-bias70",
        ),
        (BENCH.replace("alpha 1.0", "alpha -2.0"), "addmm-bf16-30x70x50-b1:50-bias30x70-alpha-2-beta0"),
        (BENCH.replace("count 1", "count 4"), "bmm-bf16-4x30x70x50-b3500:1:50"),
        ("./hipblaslt-bench -m 70 -n 30 -k 50 -r f16_r", "mm-f16-30x70x50"),
        (ITEM.replace("c_f32_r", "c_xf32_r"), "mm-tf32-30x70x50"),
        (
            "./rocblas-bench -f gemm -r s --transposeA N --transposeB T -m 70 -n 30 -k 50",
            "mm-f32-30x70x50-a1:30",
        ),
        (
            "- { rocblas_function: \"rocblas_hgemm_strided_batched\", transA: 'N', transB: 'N', M: 70, "
            "N: 30, K: 50, lda: 70, stride_a: 0, ldb: 50, stride_b: 1500, stride_c: 2100, batch_count: 4 }",
            "bmm-f16-4x30x70x50-b0:70:1",
        ),
        (lines(*BLOCK), "addmm-f32-30x70x50-b1:50-bias70"),
        (lines(*BLOCK, "  triton_mm_3 0.02 ms ALLOW_TF32=True"), "addmm-tf32-30x70x50-b1:50-bias70"),
        (lines(*BLOCK).replace("[0, 1]", "[1, 0]"), "addmm-f32-30x70x50-b1:50-bias30x1"),
        (lines(*BLOCK).replace("[1, 50]", "[1, s27]"), "addmm-f32-30x70x50-b1:50-bias70"),
    ],
)
def test_a_record_becomes_the_torch_call_that_made_it(listed, line, problem):
    assert list(listed(lines(line))) == [problem]


@pytest.mark.parametrize(
    ("line", "problem", "cause"),
    [
        ("GemmTunableOp_double_NN,nn_7_3_5_ld_7_5_7", "mm-f64-3x7x5", "f64"),
        (
            "GemmTunableOp_c10::complex<float>_TN,cn_7_3_5_ld_5_5_7,BLAS_PARAMS: - { alpha: (1.0, 0.0) }",
            "mm-complex64-3x7x5",
            "complex64",
        ),
        (BENCH.replace("d_type bf16_r", "d_type f32_r"), "mm-bf16-30x70x50", "mixed dtypes"),
        (BENCH + " --gradient", "mm-bf16-30x70x50", "gradient"),
    ],
)
def test_a_gemm_that_cannot_be_checked_is_listed_with_the_reason(read, line, problem, cause):
    (entry,) = read(lines(line)).entries
    assert (str(entry), entry.problem) == (problem, None)
    assert cause in entry.reason


def test_repeats_merge_across_formats_and_their_calls_add_up(listed):
    same_as_item = "GemmTunableOp_float_NN,nn_70_30_50_ld_70_50_70"
    assert listed(lines(ITEM, ROW, ITEM.replace("12", "30"), same_as_item, ROW)) == {
        "mm-f32-30x70x50": 43,
        "mm-f16-3x7x5": 2,
    }


@pytest.mark.parametrize(
    "prefix", ["[rank3]: ", "2026-01-05T10:00:01.5Z ", "\x1b[36m(Worker pid=7)\x1b[0m ", " 0: "]
)
def test_prefixes_and_other_output_change_nothing(listed, prefix):
    log = [ROW, BENCH, ITEM, *BLOCK]
    other = [
        "epoch 1, 128, 256",
        "hipblaslt-bench: command not found",
        '- { rocblas_function: "rocblas_sgemv", M: 3, N: 4, call_count: 1 }',
    ]
    noisy = lines(
        *other, *(f"{prefix}{line}\nloss 0.3" for line in log), "AUTOTUNE convolution(1x3x8x8, 4x3x1x1)"
    )
    assert listed(noisy.encode() + b"\xff\x00") == listed(lines(*log))


def test_autotune_blocks_of_different_ranks_may_interleave(listed):
    other = ["AUTOTUNE mm(8x4, 4x2)", "strides: [1, 8], [2, 1]", "dtypes: torch.bfloat16, torch.bfloat16"]
    log = [f"[rank0]: {first}\n[rank1]: {second}" for first, second in zip(BLOCK, other, strict=False)]
    assert list(listed(lines(*log))) == ["addmm-f32-30x70x50-b1:50-bias70", "mm-bf16-8x2x4-a1:8"]


def test_an_autotune_log_without_dtypes_says_what_it_assumed(read):
    workload = read(lines("start", "AUTOTUNE mm(8x4, 4x2)", "  mm 0.2 ms 100.0%"))
    assert [str(entry) for entry in workload.entries] == ["mm-f16-8x2x4"]
    assert workload.notes == ("no dtype is given, so f16 is assumed (first on line 2)",)


def test_a_record_that_runs_into_the_next_costs_only_itself(read):
    workload = read(lines("start", BENCH[:60] + "[rank1]: " + ROW))
    assert [str(entry) for entry in workload.entries] == ["mm-f16-3x7x5"]
    assert [line.line for line in workload.skipped] == [2]


@pytest.mark.parametrize("ending", ["", "\n"])
@pytest.mark.parametrize(
    "record",
    [
        "GemmTunableOp_Half_TN,tn_170_130_150_ld_160_152_170,Default,0.01",
        "GemmTunableOp_Half_TN,tn_170_130_150,Default,0.01",
        "GemmStridedBatchedTunableOp_Half_NN,nn_70_30_50_B_12_ld_70_50_70,Default,0.01",
        BENCH.replace("bf16_r", "f32_r").replace("compute_type f32_r", "compute_type xf32_r"),
        ITEM,
        "\n".join(BLOCK).replace("float32", "float16"),
    ],
    ids=lambda record: record[:24],
)
def test_a_record_cut_anywhere_is_read_rightly_or_reported(read, record, ending):
    before = lines(ROW, "AUTOTUNE mm(8x4, 4x2)", "dtypes: torch.float16, torch.float16")
    whole = read(before + record + "\n").entries
    for length in range(20 + 10 * ("Strided" in record), len(record)):
        cut = read(before + record[:length] + ending)
        reported = [line.line for line in cut.skipped] == [4] and cut.entries == whole[:2]
        assert reported or (cut.entries, cut.skipped) == (whole, ()), record[:length]


def test_a_sum_of_two_products_is_read_with_all_four_operands(tmp_path):
    path = tmp_path / "autotune.log"
    path.write_text(
        lines(
            "AUTOTUNE mm_plus_mm(30x50, 50x70, 30x50, 50x70)",
            "strides: [50, 1], [70, 1], [50, 1], [1, 50]",
            "dtypes: torch.float16, torch.float16, torch.float16, torch.float16",
        )
    )
    assert list(map(str, workloads.read(path).calls)) == ["mm_plus_mm-f16-30x70x50-d1:50"]
