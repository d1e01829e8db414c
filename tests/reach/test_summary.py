from gemmcheck.reach.summary import of_kernels


def test_a_block_counts_if_any_candidate_with_that_code_ran_it():
    candidates = [
        {"blocks": {"one": {"count": 5, "missed": [8, 16]}}},
        {"blocks": {"one": {"count": 5, "missed": [16, 24]}, "two": {"count": 2, "missed": []}}},
    ]
    assert of_kernels(candidates) == {"blocks": {"reached": 6, "total": 7}, "missed_blocks": {"one": [16]}}
