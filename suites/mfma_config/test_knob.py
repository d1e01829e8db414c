"""`torch._inductor.config.rocm.mfma_nonkdim` and `TORCHINDUCTOR_MFMA_NONKDIM` select the MFMA size.

The default is what the configs of the default list get; the sweep is what the exhaustive list tries.
"""

import pytest

from gemmcheck.checker import Checker
from gemmcheck.gate.inspection import Knob, offered, written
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


def sizes(configs):
    return {config.matrix_instr_nonkdim for config in configs}


@pytest.mark.parametrize("value", TABLE, ids=repr)
def test_patching_the_config_sets_the_sweep_and_the_default(ask, value):
    sweep, default = TABLE[value]
    assert sizes(ask(written, Knob(value), True, "rocm")) == sweep
    assert sizes(ask(written, Knob(value), False, "rocm")) == {default}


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
    sweep, default = TABLE[value]
    assert (sizes(exhaustive), sizes(listed)) == (sweep, {default})


@pytest.mark.parametrize("backend", ["cuda", "xpu", "cpu"])
@pytest.mark.parametrize("exhaustive", [False, True], ids=["default", "exhaustive"])
def test_other_backends_keep_their_lists(ask, backend, exhaustive):
    unset = ask(written, Knob(None), exhaustive, backend)
    assert unset
    for value in (0, 32, "auto"):
        assert ask(written, Knob(value), exhaustive, backend) == unset


def test_auto_only_adds_to_the_exhaustive_list(ask):
    unset, auto = (set(ask(written, Knob(value), True, "rocm")) for value in (None, "auto"))
    assert unset < auto
    assert sizes(auto - unset) == {32}


@pytest.mark.needs("mi")
@pytest.mark.parametrize("size", [32, 64, 48])
def test_a_size_removes_the_tiles_that_it_does_not_divide(ask, size):
    def tiles(value):
        return {
            (each.BLOCK_M, each.BLOCK_N, each.BLOCK_K) for each in ask(offered, Knob(value), False, LARGE)
        }

    assert tiles(size) == {(m, n, k) for m, n, k in tiles(None) if m % size == n % size == 0} != tiles(None)
