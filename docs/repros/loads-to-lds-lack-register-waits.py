# On gfx1250, LLVM takes an asynchronous load to LDS for a vector ALU instruction, so the load can read its
# address before it is computed, or after it is overwritten.
#
# https://github.com/llvm/llvm-project/pull/203292
#
# triton_mm-64x16x128-g8-s2-w4-mfma16-eu2-kpack1 on mm-bf16-133x256x192: `global_load_async_to_lds_b128 v30,
# v[2:3], off` (assembly line 237, source line 83) uses a register of `v_ashrrev_i32_e32 v3, 31, v2`
# (assembly line 222, source line 83) without a wait for va_vdst
#
# Found by gemmcheck on gfx1250, emulated; torch 2.13.0+cpu, inductor ed6f1223, triton 3.8.0, gemmcheck
# 0.1.0.
#
# To repeat that check:
#   gemmcheck check mm --shape 133x256x192 --dtype bf16 --target gfx1250 --config BLOCK_M=64,BLOCK_N=16,BLOCK_K=128,GROUP_M=8,num_stages=2,num_warps=4,matrix_instr_nonkdim=16,waves_per_eu=2,kpack=1 --strict
#
# A GPU may give the right result in spite of this fault, so nothing is run. This builds the kernel that
# Inductor generated, with the installed Triton and without a GPU, and shows the offending instructions.
# It exits with 1 while they are there. If the code has changed it exits with 2, and the check above can tell.

import sys
import zlib

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

# Each with the number of equal instructions that come before it.
OFFENDERS = [('global_load_async_to_lds_b128 v30, v[2:3], off', 0), ('v_ashrrev_i32_e32 v3, 31, v2', 0)]
# A fix may leave the offenders as they are, and change only the kernel's waits.
WAITS, THEIR_CHECKSUM = ('s_wait_', 's_barrier', 'v_nop'), 1655438407


@triton.jit
def triton_mm(arg_A, arg_B, out_ptr0):
    EVEN_K : tl.constexpr = False
    USE_FAST_ACCUM : tl.constexpr = False
    ACC_TYPE : tl.constexpr = tl.float32
    BLOCK_M : tl.constexpr = 64
    BLOCK_N : tl.constexpr = 16
    BLOCK_K : tl.constexpr = 128
    GROUP_M : tl.constexpr = 8
    matrix_instr_nonkdim : tl.constexpr = 16
    waves_per_eu : tl.constexpr = 2
    kpack : tl.constexpr = 1
    ALLOW_TF32 : tl.constexpr = False
    INDEX_DTYPE : tl.constexpr = tl.int32
    A = arg_A
    B = arg_B

    M = 133
    N = 256
    K = 192
    if M * N == 0:
        # early exit due to zero-size input(s)
        return
    stride_am = 192
    stride_ak = 1
    stride_bk = 256
    stride_bn = 1

    # based on triton.ops.matmul
    pid = tl.program_id(0).to(INDEX_DTYPE)
    grid_m = (M + BLOCK_M - 1) // BLOCK_M
    grid_n = (N + BLOCK_N - 1) // BLOCK_N

    # re-order program ID for better L2 performance
    width = GROUP_M * grid_n
    group_id = pid // width
    group_size = min(grid_m - group_id * GROUP_M, GROUP_M)
    pid_m = group_id * GROUP_M + (pid % group_size)
    pid_n = (pid % width) // (group_size)
    tl.assume(pid_m >= 0)
    tl.assume(pid_n >= 0)

    rm = pid_m * BLOCK_M + tl.arange(0, BLOCK_M).to(INDEX_DTYPE)
    rn = pid_n * BLOCK_N + tl.arange(0, BLOCK_N).to(INDEX_DTYPE)
    if ((stride_am == 1 and stride_ak == M) or (stride_am == K and stride_ak == 1)) and (M >= BLOCK_M and K > 1):
        offs_a_m = tl.max_contiguous(tl.multiple_of(rm % M, BLOCK_M), BLOCK_M)
    else:
        offs_a_m = rm % M
    if ((stride_bk == 1 and stride_bn == K) or (stride_bk == N and stride_bn == 1)) and (N >= BLOCK_N and K > 1):
        offs_b_n = tl.max_contiguous(tl.multiple_of(rn % N, BLOCK_N), BLOCK_N)
    else:
        offs_b_n = rn % N
    offs_k = tl.arange(0, BLOCK_K).to(INDEX_DTYPE)
    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=ACC_TYPE)

    for k_idx in range(0, tl.cdiv(K, BLOCK_K)):

        a_mask = offs_k[None, :] < (K - k_idx * BLOCK_K)
        b_mask = offs_k[:, None] < (K - k_idx * BLOCK_K)

        a_k_idx_vals = offs_k[None, :] + (k_idx * BLOCK_K)
        b_k_idx_vals = offs_k[:, None] + (k_idx * BLOCK_K)

        idx_m = offs_a_m[:, None]
        idx_n = a_k_idx_vals
        xindex = idx_n + 192*idx_m
        a = tl.load(A + (xindex), mask=a_mask, other=0.0)

        idx_m = b_k_idx_vals
        idx_n = offs_b_n[None, :]
        xindex = idx_n + 256*idx_m
        b = tl.load(B + (xindex), mask=b_mask, other=0.0)


        acc += tl.dot(a, b, allow_tf32=ALLOW_TF32, out_dtype=ACC_TYPE)


    # rematerialize rm and rn to save registers
    rm = pid_m * BLOCK_M + tl.arange(0, BLOCK_M).to(INDEX_DTYPE)
    rn = pid_n * BLOCK_N + tl.arange(0, BLOCK_N).to(INDEX_DTYPE)
    idx_m = rm[:, None]
    idx_n = rn[None, :]
    mask = (idx_m < M) & (idx_n < N)

    # inductor generates a suffix
    xindex = idx_n + 256*idx_m
    tl.store(out_ptr0 + (tl.broadcast_to(xindex, [BLOCK_M, BLOCK_N])), acc, mask)


def listing():
    """The offenders, with the labels, branches, waits and barriers between them; None if the code changed."""
    source = ASTSource(
        triton_mm,
        signature={'arg_A': '*bf16', 'arg_B': '*bf16', 'out_ptr0': '*bf16'},
        constexprs={},
        attrs={(0,): [['tt.divisibility', 16], ['tt.pointer_range', 32]], (1,): [['tt.divisibility', 16], ['tt.pointer_range', 32]], (2,): [['tt.divisibility', 16], ['tt.pointer_range', 32]]},
    )
    options = {'num_warps': 4, 'num_stages': 2, 'debug': False, 'sanitize_overflow': False}
    kernel = triton.compile(source, target=GPUTarget("hip", "gfx1250", 32), options=options)
    lines = [line.partition(";")[0].strip() for line in kernel.asm["amdgcn"].split("\n")]
    found = [[at for at, line in enumerate(lines) if line == text][skipped:] for text, skipped in OFFENDERS]
    waits = "".join(line for line in lines if line.startswith(WAITS))
    if not all(found) or zlib.crc32(waits.encode()) != THEIR_CHECKSUM:
        return None
    marked = [each[0] for each in found]
    between = (*WAITS, "s_cbranch", "s_branch", ".LBB")
    shown = [at for at in range(min(marked), max(marked) + 1) if at in marked or lines[at].startswith(between)]
    return "\n".join(f"{'>' if at in marked else ' '} {at + 1:5}  {lines[at]}" for at in shown)


if __name__ == "__main__":
    text = listing()
    print(text or f"cannot tell: Triton {triton.__version__} builds other code for this kernel")
    sys.exit(1 if text else 2)
