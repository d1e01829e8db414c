"""The rules that only a ROCm machine exercises, against files that such machines wrote."""

import os
from pathlib import Path

import pytest

from gemmcheck.tunableop import rules
from gemmcheck.tunableop.calls import Call
from gemmcheck.tunableop.prediction import predict
from gemmcheck.tunableop.rows import Log

VALIDATORS = (
    "Validator,PT_VERSION,2.11.0\nValidator,HIP_VERSION,702\nValidator,HIPBLASLT_VERSION,100201-abc\n"
    "Validator,GCN_ARCH_NAME,gfx942:sramecc+:xnack-\nValidator,ROCBLAS_VERSION,5.2.0.abc\n"
)


@pytest.fixture(scope="module")
def public():
    if not os.environ.get("GEMMCHECK_SAMPLES"):
        pytest.skip("GEMMCHECK_SAMPLES does not name a folder of public logs")
    paths = Path(os.environ["GEMMCHECK_SAMPLES"]).glob("tunableop/public/*_pt*.csv")
    return {path.name: Log.parse(path.read_text()) for path in paths}


def test_public_results_files_break_no_rule(public):
    assert public
    for name, log in public.items():
        rocm = not name.startswith("cuda")
        assert rules.wrong_validators(log, rocm=rocm) + rules.wrong_results(log, rocm=rocm) == []
        assert rules.wrong_validators(log, rocm=not rocm)


@pytest.mark.parametrize(
    "call",
    [
        "mm-bf16-257x4096x1024-b1:1024 rowwise float8_e4m3fn float8_e4m3fn",
        "mm-bf16-257x4096x1024-b1:1024 tensorwise float8_e4m3fn float8_e4m3fn",
        "addmm-tf32-2048x5x32-b1:32 linear",
        "bmm-tf32-2048x32x1x32",
    ],
)
def test_predicted_keys_are_among_those_that_amd_gpus_wrote(public, call):
    assert str(predict(Call.parse(call))[0].key) in {key for log in public.values() for key in log.keys}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Validator,HIP_VERSION,702\n", ""),
        ("Validator,HIP_VERSION,702\n", "Validator,HIP_VERSION,702\n" * 2),
        ("HIP_VERSION,702", "HIP_VERSION,"),
        ("gfx942", "MI300X"),
    ],
)
def test_a_missing_repeated_empty_or_wrong_validator_is_found(old, new):
    assert rules.wrong_validators(Log.parse(VALIDATORS), rocm=True) == []
    assert len(rules.wrong_validators(Log.parse(VALIDATORS.replace(old, new)), rocm=True)) == 1


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("GemmAndBiasTunableOp_Half_TN,tn_7_3_5_ld_5_5_7,Gemm_Rocblas_1,0.1", "the solution"),
        ("GemmTunableOp_tf32_TN,tn_7_3_5_ld_5_5_7,Gemm_Rocblas_-1,0.1", "the solution"),
        ("GemmTunableOp_c10::complex<float>_TN,cn_7_3_5_ld_5_5_7,Gemm_Hipblaslt_1,0.1", "the solution"),
        ("GemmTunableOp_Half_TN,tn_7_3_5,Gemm_Hipblaslt_NN_1,0.1", "the solution"),
        ("GemmTunableOp_Half_TN,tn_7_3_5_ld_5_5_7,Default,-0.1", "milliseconds"),
        ("GemmTunableOp_Half_TN,tn_7_3_5_ld_5_5_7,Default", "milliseconds"),
        ("GemmTunableOp_Half_NN,tn_7_3_5_ld_5_5_7,Default,0.1", "transposes"),
        ("GemmTunableOp_Half_NN,nn_7_3,Default,0.1", "no known form"),
    ],
)
def test_a_wrong_solution_time_or_key_is_found(row, complaint):
    (violation,) = rules.wrong_results(Log.parse(row), rocm=True)
    assert complaint in violation
