"""The nightly walk through the pool."""

import dataclasses

import pytest

from gemmcheck.cases.ck import made_for
from gemmcheck.ck import rotation


@pytest.fixture(scope="module")
def pool(ck):
    return rotation.pool(ck)


def test_consecutive_seeds_cover_the_whole_pool(pool):
    runs = -(-len(pool) // 32)
    assert {entry for seed in range(1000, 1000 + runs) for entry in rotation.turn(pool, seed, 32)} == set(
        pool
    )


def test_one_run_mixes_ops_and_forms(pool):
    turn = rotation.turn(pool, 0, 32)
    assert {op for op, _ in turn} == {"mm", "addmm", "bmm"}
    assert len({instance.form for _, instance in turn}) >= 4


def test_each_instance_gets_a_problem_that_needs_exactly_its_padding(pool):
    for op, instance in pool[:200]:
        problem, tile = made_for(op, instance), instance.tile
        left_over = {"M": problem.m % tile.m, "N": problem.n % tile.n, "K": problem.k % tile.k}
        assert "".join(name for name, left in left_over.items() if left) == instance.padding


def test_coverage_counts_an_instance_once_for_each_target_and_ck(ck, pool, empty_cache):
    for entry in (pool[0], pool[1], pool[0]):
        rotation.record(entry, ck, "gfx942, emulated")
    assert f"seed 7: 2 of {len(pool)}" in rotation.progress(ck, "gfx942, emulated", 7)
    assert ": 0 of" in rotation.progress(ck, "gfx950, emulated", 7)
    assert ": 0 of" in rotation.progress(dataclasses.replace(ck, headers="edited"), "gfx942, emulated", 7)
