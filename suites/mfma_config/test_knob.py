"""`torch._inductor.config.rocm.mfma_nonkdim` and `TORCHINDUCTOR_MFMA_NONKDIM` select the MFMA size.

The default is what the configs of the default list get; the sweep is what the exhaustive list tries.
"""

from dataclasses import replace

import pytest

from gemmcheck.checker import Checker
from gemmcheck.checker.mfma_jobs import Knob, offered, written
from gemmcheck.core.results import Finding
from gemmcheck.problem import Problem

VARIABLE = "TORCHINDUCTOR_MFMA_NONKDIM"
LARGE = Problem("mm", "f16", 512, 512, 512)
TABLE = {  # value: (sweep, default)
    None: ({0, 16}, 16),
    "": ({0, 16}, 16),
    "garbage": ({0, 16}, 16),
    0: ({0}, 0),
    16: ({16}, 16),
    32: ({32}, 32),
    "auto": ({0, 16, 32}, 16),
    "AUTO": ({0, 16, 32}, 16),
    "Auto": ({0, 16, 32}, 16),
}
PREMERGE = pytest.mark.tier("premerge")
SHIFTED = pytest.mark.known_issue("exhaustive-list-fields-shifted")


def sizes(configs):
    return {config.matrix_instr_nonkdim for config in configs}


def follows_the_table(gemm, value, exhaustive, listed):
    sweep, default = TABLE[value]
    assert sizes(listed) == {default}
    if (swept := sizes(exhaustive)) != sweep:
        finding = Finding("rewritten", f"{value!r} sweeps {sorted(swept)} where {sorted(sweep)} is required")
        gemm.report([finding], sweep=sorted(swept), required_sweep=sorted(sweep))


@pytest.mark.parametrize(
    "value", [pytest.param(value, marks=SHIFTED if value is None else ()) for value in TABLE], ids=repr
)
def test_patching_the_config_sets_the_sweep_and_the_default(gemm, ask, value):
    exhaustive, listed = (ask(written, Knob(value), each, "rocm") for each in (True, False))
    follows_the_table(gemm, value, exhaustive, listed)


@pytest.mark.usefixtures("ask")
@pytest.mark.parametrize(
    "value",
    [pytest.param(value, marks=() if value in (0, 32, "AUTO", "garbage") else PREMERGE) for value in TABLE],
    ids=repr,
)
def test_the_variable_sets_the_sweep_and_the_default_in_a_fresh_process(gemm, monkeypatch, value):
    monkeypatch.delenv(VARIABLE, raising=False)
    with Checker(gemm.target.argument, {} if value is None else {VARIABLE: str(value)}) as fresh:
        exhaustive = fresh.pool.submit(written, None, True, "rocm").result()
        listed = fresh.pool.submit(written, None, False, "rocm").result()
    follows_the_table(gemm, value, exhaustive, listed)


@pytest.mark.parametrize("backend", ["cuda", "xpu", "cpu"])
@pytest.mark.parametrize("exhaustive", [False, True], ids=["default", "exhaustive"])
def test_other_backends_keep_their_lists(ask, backend, exhaustive):
    unset = ask(written, Knob(None), exhaustive, backend)
    assert unset
    for value in (0, 32, "auto"):
        assert ask(written, Knob(value), exhaustive, backend) == unset


def test_auto_tries_every_config_of_the_exhaustive_list_in_each_size(ask):
    unset, auto = (set(ask(written, Knob(value), True, "rocm")) for value in (None, "auto"))
    assert auto == {replace(config, matrix_instr_nonkdim=size) for config in unset for size in (0, 16, 32)}


@pytest.mark.needs("mi")
@pytest.mark.parametrize("size", [32, 64, 48])
def test_a_size_removes_the_tiles_that_it_does_not_divide(ask, size):
    def tiles(value):
        return {
            (each.BLOCK_M, each.BLOCK_N, each.BLOCK_K) for each in ask(offered, Knob(value), False, LARGE)
        }

    assert tiles(size) == {(m, n, k) for m, n, k in tiles(None) if m % size == n % size == 0} != tiles(None)
