"""No GEMM template of the installed torch goes unnoticed."""

import re

from registered_templates import names

CHECKED = {"mm", "bmm", "mm_plus_mm", "grouped_mm", "scaled_grouped_mm", "mm_persistent", "bmm_shared_a"}
CHECKED |= {"b2b_gemm_left", "b2b_gemm_right"}
# They need NVIDIA's TMA, Intel's GPUs, or gfx1250's tensor data mover; or they are no GEMMs.
NOT_FOR_THE_MI_TARGETS = r"_tma|blackwell|xpu|_tdm|^flex_|conv"


def test_every_template_that_rocm_can_be_offered_has_a_suite(checker):
    offered = {
        name for name in checker.pool.submit(names).result() if not re.search(NOT_FOR_THE_MI_TARGETS, name)
    }
    assert {"mm", "bmm"} <= offered <= CHECKED
