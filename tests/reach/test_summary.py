from gemmcheck.reach.summary import of_inductor, of_kernels


def test_a_block_counts_if_any_candidate_with_that_code_ran_it():
    candidates = [
        {"blocks": {"one": {"count": 5, "missed": [8, 16]}}},
        {"blocks": {"one": {"count": 5, "missed": [16, 24]}, "two": {"count": 2, "missed": []}}},
    ]
    assert of_kernels(candidates) == {"blocks": {"reached": 6, "total": 7}, "missed_blocks": {"one": [16]}}


def test_the_lowering_of_every_op_counts(tmp_path):
    missed = {each["in"] for each in of_inductor(tmp_path, amd=True)["unreached"]}
    ops = ("mm", "addmm", "bmm", "baddbmm", "mm_plus_mm", "int_mm", "scaled_mm", "grouped_mm")
    assert missed >= {f"tuned_{op}" for op in ops}
