"""Why no test can reach some of Inductor's GEMM code with default settings and without a GPU.

The rules go by the names of functions and by the words in conditions, so that they hold for any release.
Code that no rule explains is a gap in the suites.
"""

import re
from collections.abc import Iterator

from gemmcheck.reach.changed_lines import SourceStatement, statements_of
from gemmcheck.reach.measurement import FileReach

_OTHER_OP = "for an op or a kind of scale that gemmcheck does not have"
_OPT_IN = "behind a setting that is off by default"
_OTHER_DEVICE = "for another device, or for an old Triton"
_ATEN = "leaves the problem to ATen, which needs a GPU"
_BAD_CALL = "rejects a call that is not valid"
_AT_IMPORT = "runs when Inductor is imported, which is not traced"
_UNUSED = "no caller or default config leads there"

# For all of a function or template, even if a test has entered it.
_WHOLLY = {
    _OPT_IN: r"native_matmul|triton_persistent|_scaled_mm\.py\.jinja",
    _BAD_CALL: r"check_supported_striding",
}
# For a function or template that was never entered.
_BY_NAME = {
    _OTHER_OP: r"blockwise|get_tile_size|sparse",
    _OPT_IN: r"tma|^persistent_mm|decompose_?k|origami|autoheuristic|mmah|size_hints|shared_mem"
    r"|extern_choice",
    _OTHER_DEVICE: r"mm_rocm|sm7x|BaseConfigHeuristic\._(finalize|get_extra_config)",
    _ATEN: r"^bias_addmm$",
    _AT_IMPORT: r"Template\.__init__$",
    _UNUSED: r"^(acc_type|dims_are_int|_is_int8_mat)$|_prune_exhaustive_configs",
}
# For a condition that went only one way, and for the code on its other way.
_BY_CONDITION = {
    _OTHER_OP: r"use_4x2_dim|mat2_transposed|BlockWise|scale_a(\[0\])?.dtype|len\(size_a\)"
    r"|case ScalingType|scaling_pairs|scaling_template",
    _OPT_IN: r"native_matmul|tma_template|decompose_k|origami|autoheuristic|ck_tile|prune_choices|remote"
    r"|external_matmul|use_aten_gemm|max_autotune\b|upcast_to_fp32",
    _OTHER_DEVICE: r'cutlass|nv_universal|use_cpp_|"cpu"|b200|hip is None:|except RuntimeError',
    _ATEN: r"mm\.py.*out_dtype is( not)? None|if aten_extra_kwargs|is_nonzero|sz == 0|M \* N == 0",
    _BAD_CALL: r"len\(input_nodes\)",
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
    one_way = {line for line, (taken, ways) in reach.branches.items() if reach.reached[line] and taken < ways}

    def of_condition(statement: SourceStatement) -> str | None:
        words = " ".join([name, *map(str.strip, lines[statement.first - 1 : statement.last])])
        return None if _REACHABLE.search(words) else _matching(_BY_CONDITION, words)

    def of_line(number: int, statement: SourceStatement) -> str | None:
        owner = reach.owners[statement.first]
        if not has_grouped and "grouped" in f"{name} {owner}":
            return _ATEN
        if reason := _matching(_WHOLLY, owner):
            return reason
        if statement.first in one_way:
            return of_condition(statement)
        if not reach.was_entered(owner) and (reason := _matching(_BY_NAME, owner)):
            return reason
        earlier = statements[:number]
        # It lies inside a condition that never held, or else after one that always left the function.
        following = (each for each in reversed(earlier) if each.scope == statement.scope)
        nearest = (statement, *_around(statement, earlier, lines), *following)
        return next((of_condition(each) for each in nearest if each.first in forks), None)

    handlers = (each for each in statements if lines[each.first - 1].lstrip().startswith("except "))
    forks = one_way | {each.first for each in handlers if of_condition(each)}
    missed = one_way | {line for line, reached in reach.reached.items() if not reached}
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
