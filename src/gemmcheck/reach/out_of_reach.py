"""Why no test can reach some of Inductor's GEMM code with default settings and without a GPU.

The rules go by the names of functions and by the words in conditions, so that they hold for any release.
Code that no rule explains is a gap in the suites.
"""

import itertools
import re
from collections.abc import Iterator

from gemmcheck.reach.changed_lines import SourceStatement, statements_of
from gemmcheck.reach.measurement import FileReach

_OTHER_OP = "for an op or a kind of scale that gemmcheck does not have"
_OPT_IN = "behind a setting that is off by default"
_OTHER_DEVICE = "for another device, or for an old Triton"
_ATEN = "leaves the problem to ATen, which needs a GPU"
_TIMING = "makes the inputs that autotuning times, which needs a GPU"
_BAD_CALL = "rejects a call that is not valid"
_HANDLER = "handles an error"
_AT_IMPORT = "runs when Inductor is imported, which is not traced"
_UNUSED = "no caller or default config leads there"

# For all of a function or template, even if a test has entered it.
_WHOLLY = {
    _OTHER_OP: r"mxfp|output_scale|scaled_grouped_mm_v2",
    _OPT_IN: r"native_matmul|triton_persistent|_scaled_mm\.py\.jinja|tdm|flydsl|shared_a|^acc_type$",
    _OTHER_DEVICE: r"^has_\w+_support$",
    _BAD_CALL: r"check_supported_striding",
}
# For a function or template that was never entered.
_BY_NAME = {
    _OTHER_OP: r"blockwise|get_tile_size|sparse|_scale_is_transposed|mm_v2(_choice|\.fallback|\._is_dynamic)",
    _OPT_IN: r"tma|^persistent_mm|decompose_?k|origami|autoheuristic|mmah|size_hints|shared_mem"
    r"|extern_choice|buffer_span|autows",
    _OTHER_DEVICE: r"mm_rocm|sm7x|BaseConfigHeuristic\._(finalize|get_extra_config)|two_ctas",
    _ATEN: r"^bias_addmm$|mm_out_dtype$",
    _TIMING: r"^create_offsets$",
    _AT_IMPORT: r"Template\.__init__$",
    _UNUSED: r"^(dims_are_int|_is_int8_mat)$|_prune_exhaustive_configs",
}
# For a condition that went only one way, and for the code on its other way.
_BY_CONDITION = {
    _OTHER_OP: r"use_4x2_dim|mat2_transposed|BlockWise|scale_a(\[0\])?.dtype|len\(size_a\)|mxfp"
    r"|case ScalingType|scaling_pairs|scaling_template|main_loop_scaling|if (bias|scale_result) is not None",
    _OPT_IN: r"native_matmul|tma_template|decompose_k|origami|autoheuristic|ck_tile|prune_choices|remote"
    r"|external_matmul|use_aten_gemm|max_autotune\b|upcast_to_fp32|bf16x9|tdm|flydsl",
    _OTHER_DEVICE: r'cutlass|cutedsl|nv_universal|use_cpp_|"cpu"|"mps"|xpu|b200|hip is None:|keep_triton_mm'
    r"|ascending_k|EXPERIMENTAL_MAKE|rocm_gfx_arch|\bdevice_type\b|not has_(triton\(|\w+_support)",
    _ATEN: r"mm\.py.*out_dtype is( not)? None|if aten_extra_kwargs|is_nonzero|sz == 0|M \* N == 0",
    _HANDLER: r"^\S+ except ",
    _UNUSED: r"layout is None|not exclude\(|group_m|GROUP_M\" not in|self\._valid"
    r'|get\("BLOCK_K", k\)',  # an earlier filter has dropped those configs
}
# The suites can reach these, whatever else their conditions name.
_REACHABLE = re.compile("use_ck_gemm_template")


def reasons(name: str, text: str, reach: FileReach, *, has_grouped: bool) -> dict[int, str]:
    """For those of a file's unreached lines and one-way conditions that a rule explains.

    `has_grouped` is whether this torch has grouped templates for ROCm.
    """
    lines, statements = text.split("\n"), statements_of(name, text)

    def starts_with(word: str, statement: SourceStatement) -> bool:
        return lines[statement.first - 1].split()[:1] == [word]

    one_way = {line for line, (taken, ways) in reach.branches.items() if reach.reached[line] and taken < ways}
    missed = one_way | {line for line, reached in reach.reached.items() if not reached}
    forks = one_way | {each.first for each in statements if starts_with("except", each)} & missed
    guards = {each.first for each, after in itertools.pairwise(statements) if starts_with("raise", after)}

    def of_condition(statement: SourceStatement) -> str | None:
        words = " ".join([name, *map(str.strip, lines[statement.first - 1 : statement.last])])
        if _REACHABLE.search(words):
            return None
        return _matching(_BY_CONDITION, words) or (_BAD_CALL if statement.first in guards else None)

    def of_line(number: int, statement: SourceStatement) -> str | None:
        owner = reach.owners[statement.first]
        if not has_grouped and "grouped" in f"{name} {owner}":
            return _ATEN
        if reason := _matching(_WHOLLY, owner):
            return reason
        if statement.first in forks:
            return of_condition(statement)
        if not reach.was_entered(owner) and (reason := _matching(_BY_NAME, owner)):
            return reason
        earlier = statements[:number]
        # It lies inside a condition that never held, or else after one that always left the function.
        following = (each for each in reversed(earlier) if each.scope == statement.scope)
        causes = (each for each in (*_around(statement, earlier, lines), *following) if each.first in forks)
        return next(map(of_condition, causes), None)

    found = ((each.first, of_line(at, each)) for at, each in enumerate(statements) if each.first in missed)
    return {line: reason for line, reason in found if reason}


def _around(
    statement: SourceStatement, earlier: list[SourceStatement], lines: list[str]
) -> Iterator[SourceStatement]:
    """The headers of the blocks that hold a statement, from the inside out."""

    def indent(each: SourceStatement) -> int:
        return len(lines[each.first - 1]) - len(lines[each.first - 1].lstrip())

    for each in reversed(earlier):
        if indent(each) < indent(statement):
            statement = each
            yield each


def _matching(rules: dict[str, str], words: str) -> str | None:
    return next((reason for reason, pattern in rules.items() if re.search(pattern, words, re.I)), None)
