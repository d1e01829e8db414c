"""mm through CK-Tile. A build takes a minute or more, so the smoke tier has one instance."""

import pytest

from gemmcheck.backends.ck import CkTile
from gemmcheck.cases.ck import in_form, problems
from gemmcheck.checker import Request
from gemmcheck.ck.instances import SERVED_BY_TILE
from gemmcheck.oracle.trials import Trial, every_trial
from gemmcheck.problem.function.options import Function

pytestmark = pytest.mark.needs("ck")
premerge, nightly = pytest.mark.tier("premerge"), pytest.mark.tier("nightly")
FIRST = CkTile(first=1)
UNPADDED = CkTile("*x32-NoPadding-CompV3-*", first=1)
PIPELINES = ("CompV3-Intrawave", "CompV4-Intrawave", "Mem-Intrawave", "Mem-Interwave")
MARKS = {
    # The fault depends on the copy of CK, which the entry cannot name.
    "bf16-rc": [pytest.mark.known_issue("ck-tile-template-predates-ck", may_be_absent=True)],
    "bf16-rr": [premerge],
    "f16-rc": [premerge, pytest.mark.known_issue("ck-tile-offers-no-f16")],
    "f16-rr": [nightly],
}
each_form = pytest.mark.parametrize(
    "form", [pytest.param(form, marks=MARKS[form]) for form in SERVED_BY_TILE["mm"]]
)


@each_form
def test_golden_and_special_values(gemm, form):
    gemm.check(Request(in_form("mm", form, 24, 16, 136), FIRST, (Trial.GOLDEN,)))
    past_a_tile = in_form("mm", form, 272, 264, 136)
    gemm.check(Request(past_a_tile, FIRST, every_trial(past_a_tile)))


def test_any_problem(gemm):
    cases = problems("mm", "bf16-rc").map(lambda problem: Request(problem, FIRST))
    gemm.holds_for(cases, examples=(4, 25, 200))


@premerge
def test_a_production_size(gemm):
    gemm.check(Request(in_form("mm", "bf16-rc", 4000, 14336, 4096), FIRST))


@premerge
def test_the_whole_function(gemm):
    gemm.check(Request(in_form("mm", "bf16-rc", 37, 72, 264), FIRST.in_function(Function(fused=("relu",)))))


@premerge
def test_rows_need_no_padding(gemm):
    gemm.check(Request(in_form("mm", "bf16-rc", 300, 256, 192), UNPADDED))


@premerge
@pytest.mark.known_issue("ck-tile-aborts-without-padding")
@pytest.mark.parametrize(("n", "k"), [(264, 192), (256, 200)])
def test_an_instance_that_needs_padding_is_not_offered_or_refuses(gemm, n, k):
    gemm.check(Request(in_form("mm", "bf16-rc", 256, n, k), UNPADDED))


@nightly
@pytest.mark.parametrize("pipeline", PIPELINES)
def test_each_pipeline_with_each_number_of_tiles(gemm, pipeline):
    for tiles in range(1, 11):
        problem = in_form("mm", "bf16-rc", 40, 72, 32 * tiles - 8 * (tiles % 2))
        gemm.check(Request(problem, CkTile(f"*x32-MNKPadding-{pipeline}-*", first=1), (Trial.INTEGERS,)))
