"""Time and peak memory of `gemmcheck shapes` on long logs: `python -m benchmarks workloads [LINES ...]`."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

DISTINCT = 5000


def tunableop(line: int, m: int) -> str:
    key = f"GemmTunableOp_BFloat16_TN,tn_4096_{m}_1024_ld_1024_1024_4096"
    return f"{key},Gemm_Hipblaslt_{line % 977},0.{line}"


def hipblaslt_bench(line: int, m: int) -> str:
    return (
        f"[rank{line % 8}]: {line / 1000:.3f} hipblaslt-bench --api_method c -m 4096 -n {m} -k 1024 "
        "--lda 1024 --ldb 1024 --ldc 4096 --ldd 4096  --stride_a 0 --stride_b 0 --stride_c 0 --stride_d 0  "
        "--alpha 1.000000 --beta 0.000000 --transA T --transB N --batch_count 1 --scaleA 0 --scaleB 0 "
        "--a_type bf16_r --b_type bf16_r --c_type bf16_r --d_type bf16_r --scale_type f32_r "
        f"--bias_type f32_r --compute_type f32_r --algo_method index --solution_index {m}"
    )


def rocblas_profile(line: int, m: int) -> str:
    return (
        '- { rocblas_function: "rocblas_gemm_ex", a_type: "f16_r", b_type: "f16_r", c_type: "f16_r", '
        f"d_type: \"f16_r\", compute_type: \"f32_r\", transA: 'T', transB: 'N', M: 4096, N: {m}, K: 1024, "
        f"alpha: 1.0, lda: 1024, ldb: 1024, beta: 0.0, ldc: 4096, ldd: 4096, call_count: {line + 1} }}"
    )


def autotune(line: int, m: int) -> str:
    block = (
        f"AUTOTUNE mm({m}x1024, 1024x4096)",
        "strides: [1024, 1], [1, 1024]",
        "dtypes: torch.bfloat16, torch.bfloat16",
    )
    choice = f"  triton_mm_{line} 0.0389 ms 92.4% ALLOW_TF32=False, BLOCK_K=32, BLOCK_M=128, BLOCK_N=128"
    return "[rank0]: " + (block[line % 7] if line % 7 < len(block) else choice)


def table(line: int, m: int) -> str:
    return f"layer {line},{m},4096,1024,bf16" if line else "name,m,n,k,dtype"


def mixed(line: int, m: int) -> str:
    writers = (tunableop, hipblaslt_bench, rocblas_profile)
    return writers[line % 7](line, m) if line % 7 < 3 else f"step {line}: loss 2.{line}, 5120 tokens/s"


def measure(write: Callable[[int, int], str], lines: int, path: Path) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak resident MB of the whole command."""
    with path.open("w") as file:
        file.writelines(write(line, 1 + line % DISTINCT) + "\n" for line in range(lines))
    start = time.perf_counter()
    command = [sys.executable, "-m", "gemmcheck", "shapes", "--json", str(path)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"gemmcheck shapes failed on the {write.__name__} log")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lines", type=int, nargs="*", default=[100_000, 1_000_000])
    sizes = parser.parse_args().lines
    print(f"{DISTINCT} distinct problems in each log")
    print(f"{'format':16}{'lines':>10}{'file MB':>9}{'wall s':>8}{'CPU s':>7}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log"
        for write in (tunableop, hipblaslt_bench, rocblas_profile, autotune, table, mixed):
            for lines in sizes:
                wall, cpu, peak = measure(write, lines, path)
                size = path.stat().st_size / 1e6
                print(f"{write.__name__:16}{lines:>10}{size:>9.0f}{wall:>8.1f}{cpu:>7.1f}{peak:>9.0f}")
