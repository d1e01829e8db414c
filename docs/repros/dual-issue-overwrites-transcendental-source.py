# On gfx1250, LLVM lets a dual-issue instruction overwrite the source of the v_rcp just before it, although
# AMD's manual requires an instruction in between.
#
# triton_mm_persistent_tdm-256x128x64-g8-s2-w8-mfma16-eu0-kpack1 on mm-bf16-256x256x256: `v_dual_mov_b32
# v15, v6 :: v_dual_mov_b32 v12, v6` (assembly line 158, source line 74) overwrites the source of
# `v_rcp_f32_e32 v16, v12` (assembly line 157, source line 74) after 0 of the 1 wait states that gfx1250
# needs
#
# Found by gemmcheck on gfx1250, emulated; torch 2.16.0+cu132, inductor 64c5b0cf, triton 3.9.0, cuda 13.2,
# gemmcheck 0.1.0.
#
# To repeat that check:
#   gemmcheck check mm --shape 256x256x256 --dtype bf16 --target gfx1250 --config BLOCK_M=256,BLOCK_N=128,BLOCK_K=64,GROUP_M=8,num_stages=2,num_warps=8,matrix_instr_nonkdim=16,waves_per_eu=0,kpack=1 --strict --inductor triton.enable_persistent_tma_matmul=True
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
OFFENDERS = [('v_dual_mov_b32 v15, v6 :: v_dual_mov_b32 v12, v6', 0), ('v_rcp_f32_e32 v16, v12', 0)]
# A fix may leave the offenders as they are, and change only the kernel's waits.
WAITS, THEIR_CHECKSUM = ('s_wait_', 's_barrier', 'v_nop'), 917898875


@triton.jit
def triton_mm_persistent_tdm(arg_A, arg_B, out_ptr0):
    EVEN_K : tl.constexpr = True
    USE_FAST_ACCUM : tl.constexpr = False
    ACC_TYPE : tl.constexpr = tl.float32
    BLOCK_M : tl.constexpr = 256
    BLOCK_N : tl.constexpr = 128
    BLOCK_K : tl.constexpr = 64
    GROUP_M : tl.constexpr = 8
    matrix_instr_nonkdim : tl.constexpr = 16
    waves_per_eu : tl.constexpr = 0
    kpack : tl.constexpr = 1
    A_ROW_MAJOR : tl.constexpr = True
    B_ROW_MAJOR : tl.constexpr = True
    NUM_SMS : tl.constexpr = 256
    TMA_EXPERIMENTAL_API : tl.constexpr = False
    ALLOW_TF32 : tl.constexpr = False
    INDEX_DTYPE : tl.constexpr = tl.int32
    A = arg_A
    B = arg_B

    M = 256
    N = 256
    K = 256

    if (M == 0) or (N == 0):
        # early exit due to zero-size input(s)
        return

    start_pid = tl.program_id(0).to(INDEX_DTYPE)
    grid_m = tl.cdiv(M, BLOCK_M)
    grid_n = tl.cdiv(N, BLOCK_N)
    num_tiles = grid_m * grid_n
    width = GROUP_M * grid_n
    stride_am = 256
    stride_ak = 1
    stride_bk = 256
    stride_bn = 1

    a_desc = triton.language.make_tensor_descriptor(
        base=A,
        shape=[M, K] if A_ROW_MAJOR else [K, M],
        strides=[stride_am, 1] if A_ROW_MAJOR else [stride_ak, 1],
        block_shape=[BLOCK_M, BLOCK_K] if A_ROW_MAJOR else [BLOCK_K, BLOCK_M],
    )
    b_desc = triton.language.make_tensor_descriptor(
        base=B,
        shape=[K, N] if B_ROW_MAJOR else [N, K],
        strides=[stride_bk, 1] if B_ROW_MAJOR else [stride_bn, 1],
        block_shape=[BLOCK_K, BLOCK_N] if B_ROW_MAJOR else [BLOCK_N, BLOCK_K],
    )

    for tile_id in tl.range(start_pid, num_tiles, NUM_SMS):

        # re-order program ID for better L2 performance
        group_id = tile_id // width
        group_size = min(grid_m - group_id * GROUP_M, GROUP_M)
        pid_m = group_id * GROUP_M + (tile_id % group_size)
        pid_n = (tile_id % width) // (group_size)

        rm = pid_m * BLOCK_M
        rn = pid_n * BLOCK_N
        rm_desc = rm.to(tl.int32)
        rn_desc = rn.to(tl.int32)
        acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=ACC_TYPE)

        for rk in tl.range(0, K, BLOCK_K):
            rk_desc = rk.to(tl.int32)
            a = tl.load_tensor_descriptor(
                a_desc,
                [rm_desc, rk_desc] if A_ROW_MAJOR else [rk_desc, rm_desc],
            )
            b = tl.load_tensor_descriptor(
                b_desc,
                [rk_desc, rn_desc] if B_ROW_MAJOR else [rn_desc, rk_desc],
            )
            if USE_FAST_ACCUM:
                acc = tl.dot(
                    a if A_ROW_MAJOR else a.T,
                    b if B_ROW_MAJOR else b.T,
                    acc,
                    allow_tf32=ALLOW_TF32,
                    )
            else:
                acc += tl.dot(
                    a if A_ROW_MAJOR else a.T,
                    b if B_ROW_MAJOR else b.T,
                    allow_tf32=ALLOW_TF32,
                )

        # rematerialize rm and rn to save registers
        rm = pid_m * BLOCK_M
        rn = pid_n * BLOCK_N

        # inductor generates a suffix
        _tmp_var1 = rm
        _tmp_var0 = (_tmp_var1 + tl.arange(0, BLOCK_M))[:, None]
        _tmp_var2 = _tmp_var0 < 256
        _tmp_var4 = rn
        _tmp_var3 = (_tmp_var4 + tl.arange(0, BLOCK_N))[None, :, ]
        _tmp_var5 = _tmp_var3 < 256
        _tmp_var6 = _tmp_var2 & _tmp_var5
        xindex = _tmp_var3 + 256*_tmp_var0
        tl.store(out_ptr0 + (tl.broadcast_to(_tmp_var3 + 256*_tmp_var0, [BLOCK_M, BLOCK_N])), acc, _tmp_var6)


def listing():
    """The offenders, with the labels, branches, waits and barriers between them; None if the code changed."""
    source = ASTSource(
        triton_mm_persistent_tdm,
        signature={'arg_A': '*bf16', 'arg_B': '*bf16', 'out_ptr0': '*bf16'},
        constexprs={},
        attrs={(0,): [['tt.divisibility', 16], ['tt.pointer_range', 32]], (1,): [['tt.divisibility', 16], ['tt.pointer_range', 32]], (2,): [['tt.divisibility', 16], ['tt.pointer_range', 32]]},
    )
    options = {'num_warps': 8, 'num_stages': 2, 'debug': True, 'sanitize_overflow': False, 'enable_fp_fusion': True, 'matrix_instr_nonkdim': 16, 'waves_per_eu': 0, 'kpack': 1}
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
