"""The faults to plant, by kind, and some harmless edits.

Those for gfx942 are written against torch 2.13 and Triton 3.7, and those for gfx1250 against 2.16 and 3.9.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

_INDUCTOR = "torch/_inductor/"
_HEURISTICS = _INDUCTOR + "template_heuristics/triton.py"
_COMMON = _INDUCTOR + "kernel/mm_common.py"
_CK = _INDUCTOR + "codegen/rocm/ck_universal_gemm_template.py"
HARMLESS = "harmless"


@dataclass(frozen=True)
class Fault:
    kind: str
    name: str
    file: str  # under site-packages
    old: str
    new: str
    suites: str = "bmm"  # the folders that are run
    first: str = ""  # a -k expression to try before the whole tier; this only saves time


def _template(op: str) -> str:
    return f"{_INDUCTOR}kernel/templates/triton_{op}.py.jinja"


_ROUNDED = "acc = acc.to(tl.{}).to(tl.float32) + tl.dot(a, b, allow"
# (kind, name, old, new, the tests to try first)
_IN_BOTH_TEMPLATES = [
    ("indexing", "rows do not wrap", "rm % M", "rm", ""),
    ("indexing", "columns wrap one early", "rn % N", "rn % (N - N % 2 * (N > 1))", ""),
    ("indexing", "short last band", "min(grid_m - group_id * GROUP_M, GROUP_M)", "GROUP_M", ""),
    (
        "indexing",
        "alignment hint on a padded A",
        "stride_am == 1 and stride_ak == M",
        "stride_am == 1",
        "layout",
    ),
    ("masks", "store one row more", "(idx_m < M)", "(idx_m <= M)", ""),
    ("masks", "store one column more", "(idx_n < N)", "(idx_n <= N)", ""),
    ("accumulation", "f16 accumulator", "acc += tl.dot(a, b, allow", _ROUNDED.format("float16"), ""),
    ("accumulation", "only the last K tile", "acc += tl.dot(a, b, allow", "acc = tl.dot(a, b, allow", ""),
]
_IN_ONE_TEMPLATE = {
    "bmm": [
        *(
            (
                "strides",
                f"{name} stride of {operand} assumed",
                f'{{{{stride("{operand}", {axis})}}}}',
                dense,
                "layout",
            )
            for operand, strides in (("A", ("M * K", "K", "1")), ("B", ("K * N", "N", "1")))
            for axis, (name, dense) in enumerate(zip(("batch", "row", "column"), strides, strict=True))
        ),
        ("strides", "K step of A assumed", "A += BLOCK_K * stride_ak", "A += BLOCK_K", "layout"),
        ("masks", "A unmasked along K", "mask=rk[None, :] < k", "mask=rk[None, :] >= 0 * k", ""),
        ("masks", "surplus batches load", "tl.minimum(idx_q, BATCH - 1)", "idx_q", "limit"),
        ("indexing", "third grid dimension ignored", " + tl.program_id(2) * tl.num_programs(1)", "", "limit"),
        (
            "indexing",
            "32-bit batch index",
            "tl.num_programs(1)).to(INDEX_DTYPE)",
            "tl.num_programs(1))",
            "32_bits",
        ),
    ],
    "mm": [
        ("masks", "B masked one late", "offs_k[:, None] < (K", "offs_k[:, None] <= (K", ""),
        (HARMLESS, "casts dropped that 64-bit sizes imply", ".to(INDEX_DTYPE)", "", ""),
        # K = 1 never reaches this template, and with K > 1 the stride keeps a vector inside its column.
        (HARMLESS, "a hint's size guard dropped", " and (M >= BLOCK_M and K > 1)", "", ""),
        (
            "epilogue",
            "infinities saturate",
            '"acc", "mask"',
            '"tl.clamp(acc, -3e38, 3e38)", "mask"',
            "special",
        ),
        (
            "epilogue",
            "result rounded toward zero",
            '"acc", "mask"',
            '"acc.to(A.dtype.element_ty, fp_downcast_rounding=\'rtz\')", "mask"',
            "",
        ),
    ],
}
# Each in one tile only, which small problems are not offered.
_IN_ONE_CONFIG = [
    (
        "bmm",
        (128, 64, 128),
        "masks",
        "last column unwritten on a ragged N",
        "(idx_n < N)",
        "(idx_n < N - N % 2)",
    ),
    (
        "bmm",
        (256, 64, 64),
        "accumulation",
        "bf16 accumulator",
        "acc += tl.dot(a, b, allow",
        _ROUNDED.format("bfloat16"),
    ),
    (
        "bmm",
        (64, 128, 128),
        "masks",
        "ragged K tile dropped",
        "range(K, 0, -BLOCK_K)",
        "range(K, BLOCK_K - 1, -BLOCK_K)",
    ),
    ("mm", (128, 256, 32), "masks", "last row unwritten on a ragged M", "(idx_m < M)", "(idx_m < M - M % 2)"),
    ("mm", (128, 32, 64), "indexing", "rows do not wrap", "rm % M", "rm"),
]


def _in_templates() -> Iterator[Fault]:
    for op, own in _IN_ONE_TEMPLATE.items():
        for kind, name, old, new, first in _IN_BOTH_TEMPLATES + own:
            yield Fault(kind, f"{op}: {name}", _template(op), old, new, op, first)
    for op, (m, n, k), kind, name, old, new in _IN_ONE_CONFIG:
        scoped = f"{{% if (BLOCK_M, BLOCK_N, BLOCK_K) == {m, n, k} %}}{new}{{% else %}}{old}{{% endif %}}"
        yield Fault(
            kind, f"{op}, tile {m}x{n}x{k} only: {name}", _template(op), old, scoped, op, "past_a_tile"
        )


def _in_assembly(
    kind: str, name: str, pattern: str, new: str, count: int = 0, only: str = "True", **where: str
) -> Fault:
    edit = f"        return re.sub({pattern!r}, {new!r}, amdgcn, count={count}) if {only} else amdgcn\n"
    return Fault(
        kind,
        f"assembly: {name}",
        "triton/backends/amd/compiler.py",
        "        return amdgcn\n",
        edit,
        **where,
    )


def _in_the_movers_template(kind: str, name: str, old: str, new: str) -> Fault:
    return Fault(
        kind, f"tensor data mover: {name}", _template("persistent_tma_mm"), old, new, "mm", "gfx1250"
    )


_TF32 = 'torch.backends.cuda.matmul.fp32_precision == "tf32" and ('
_FIRST_CONFIG = "16, 16, 256, self.default_num_stages, 4, group_m=4, waves_per_eu=2"
_LDA = "LDA = X.get_stride()[-2 if X.get_stride()[-1] == 1 else -1]"
_DEALT = """\
    share, longer = grid_m * grid_n // 8, grid_m * grid_n % 8
    if pid % 8 < longer:
        pid = pid % 8 * (share + 1) + pid // 8
    else:
        pid = pid % 8 * share + longer + pid // 8
"""

_ON_ANY_TARGET = [
    *_in_templates(),
    Fault("epilogue", "negative alpha ignored", _COMMON, "if alpha != 1:", "if alpha > 0:", first="bias"),
    Fault("epilogue", "beta applied only with alpha", _COMMON, "if beta != 1:", "if beta != 1 != alpha:", first="bias"),
    Fault("epilogue", "alpha rounded to f16", _COMMON, "constant(alpha, dtype)", "constant(torch.tensor(alpha).half().item(), dtype)", first="bias"),
    Fault("epilogue", "bias subtracted", _COMMON, "V.ops.add(acc, bias)", "V.ops.sub(acc, bias)", "mm"),
    Fault("indexing", "grid rounds N down", _COMMON, 'cdiv(n, meta["BLOCK_N"]), 1, 1)', 'cdiv(n - 1, meta["BLOCK_N"]), 1, 1)', "mm"),
    Fault("indexing", "indices always have 32 bits", _INDUCTOR + "select_algorithm.py", 'index_dtype = "tl.int64"', 'index_dtype = "tl.int32"', "mm", "32_bits"),
    Fault("options", "EVEN_K always set", _HEURISTICS, "EVEN_K=even_k_symbolic", "EVEN_K=True"),
    Fault("options", "every config filtered out", _HEURISTICS, "if matrix_instr_nonkdim != 0 and (", "if matrix_instr_nonkdim != 0 or ("),
    Fault("options", "num_warps does not reach Triton", _INDUCTOR + "runtime/triton_heuristics.py", '"num_warps": compile_meta["num_warps"],\n            "num_stages"', '"num_stages"', "mm", "warps"),
    Fault("options", "one config has three warps", _HEURISTICS, "(256, 64, 64, self.default_num_stages, 8,", "(256, 64, 64, self.default_num_stages, 3,", first="past_a_tile"),
    Fault(HARMLESS, "a config's GROUP_M changed", _HEURISTICS, _FIRST_CONFIG, _FIRST_CONFIG.replace("m=4", "m=2"), "bmm mm mfma_config"),
    Fault(HARMLESS, "the bias added first", _COMMON, "V.ops.add(acc, bias)", "V.ops.add(bias, acc)", "mm"),
    Fault(HARMLESS, "a mask that is always true, in one tile", _template("bmm"), "(idx_m < M)", "(idx_m < M){% if BLOCK_M == 64 == BLOCK_K %} & (idx_m >= 0){% endif %}"),
    Fault(HARMLESS, "mm: tiles dealt to eight chiplets", _template("mm"), "    width = GROUP_M * grid_n\n", _DEALT + "    width = GROUP_M * grid_n\n", "mm"),
]  # fmt: skip
_ON_GFX942 = [
    Fault("options", "TF32 for any f32", _HEURISTICS, _TF32, "True or ("),
    Fault("options", "TF32 never used", _HEURISTICS, _TF32, "False and (", first="tf32"),
    _in_assembly("waits", "first barrier lost", r"s_barrier", "", 1),
    _in_assembly("waits", "LDS waits before barriers lost", r"s_waitcnt lgkmcnt\(0\)(\s+s_barrier)", r"\1"),
    _in_assembly("waits", "last load not awaited", r"vmcnt\(0\)", "vmcnt(1)"),
    _in_assembly("waits", "8-warp kernels only: LDS waits before barriers lost", r"s_waitcnt lgkmcnt\(0\)(\s+s_barrier)", r"\1", only="options.num_warps == 8", first="past_a_tile"),
    _in_assembly("accumulation", "bf16 multiplied as f16", r"(v_mfma_f32_\w+)_bf16", r"\1_f16"),
    _in_assembly("indexing", "halves packed the wrong way", r"0x5040100", "0x1000504"),
    Fault("strides", "CK: rows of A assumed dense", _CK, _LDA, "LDA = K if X.get_stride()[-1] == 1 else M", "ck_backend", "any_problem"),
    Fault("epilogue", "CK: a matrix bias read as a row", _CK, "if (Bias is None or len(Bias.get_size()) == 1)", "if True", "ck_backend", "bias"),
    Fault("epilogue", "CK: alpha and beta swapped", _CK, "{self.alpha}, {self.beta}", "{self.beta}, {self.alpha}", "ck_backend", "addmm and f16"),
    Fault("strides", "CK: batch stride of the output", _CK, "M * N, // batch_stride_C", "M * M, // batch_stride_C", "ck_backend", "golden and bmm"),
    Fault(HARMLESS, "CK: the same stride chosen another way", _CK, _LDA, "LDA = X.get_stride()[-1 - (X.get_stride()[-1] == 1)]", "ck_backend"),
    _in_assembly(HARMLESS, "every wait made a full one", r"(vmcnt|lgkmcnt)\(\d+\)", r"\1(0)"),
]  # fmt: skip
_ON_GFX1250 = [
    _in_the_movers_template("strides", "rows of A assumed dense", "[stride_am, 1]", "[K, 1]"),
    _in_the_movers_template("strides", "columns of B assumed dense", "[stride_bn, 1]", "[K, 1]"),
    _in_the_movers_template("masks", "A described with one row more", "shape=[M, K] if", "shape=[M + 1, K] if"),
    _in_the_movers_template("masks", "B described with one column more", "shape=[K, N] if", "shape=[K, N + 1] if"),
    _in_the_movers_template("masks", "ragged K tile dropped", "tl.range(0, K, BLOCK_K)", "tl.range(0, K - BLOCK_K + 1, BLOCK_K)"),
    _in_the_movers_template("indexing", "one tile for each workgroup", "tl.range(start_pid, num_tiles,", "tl.range(start_pid, min(num_tiles, NUM_SMS),"),
    _in_assembly("waits", "first barrier signalled but not awaited", r"s_barrier_wait -1", "", 1),
    _in_assembly("waits", "last load to LDS not awaited", r"s_wait_asynccnt 0x0", "s_wait_asynccnt 0x1"),
    _in_assembly("waits", "last LDS read not awaited", r"s_wait_dscnt 0x0", "s_wait_dscnt 0x1"),
    _in_assembly("waits", "last tile of the mover not awaited", r"s_wait_tensorcnt 0x0", "s_wait_tensorcnt 0x1", first="mover", suites="mm"),
    _in_assembly("accumulation", "bf16 multiplied as f16", r"(v_wmma_f32_\w+)_bf16", r"\1_f16"),
    _in_assembly(HARMLESS, "every wait made a full one", r"(s_wait_(?:load|ds|async|tensor)cnt) 0x\w+", r"\1 0x0"),
]  # fmt: skip

FAULTS = {
    "gfx942": _ON_ANY_TARGET + _ON_GFX942,
    "gfx1250": [
        replace(each, file=each.file.replace("template_heuristics/", "heuristics/template/"))
        for each in _ON_ANY_TARGET + _ON_GFX1250
    ],
}
