"""The known issues of offline tuning explain their own faults and no others."""

import pytest

from gemmcheck.checker.known_issues import KnownIssues
from gemmcheck.core.target import Target
from gemmcheck.tunableop.offline import Replay, lost_key

GEMM, FUSED = "GemmTunableOp_Half_NN,nn_", "GemmAndBiasTunableOp_Half_NN,nn_"
KNOWN = KnownIssues(Target("gfx942", emulated=True, versions={"torch": "2.13.0", "triton": "3.7.1"}))


def test_a_key_that_is_tuned_or_openly_declined_for_a_size_of_1_is_not_lost():
    key = GEMM + "8_1_4_ld_8_4_8"
    assert lost_key(Replay(key, [key], None, [])) is None
    assert lost_key(Replay(key, [], None, ["Skipped tuning for: nn_8_1_4_ld_8_4_8"])) is None


@pytest.mark.parametrize(
    "replay",
    [
        Replay(GEMM + "8_6_4_ld_8_4_8", [], None, []),
        Replay(GEMM + "8_6_4_ld_8_4_8", [], None, ["Skipped tuning for: nn_8_6_4_ld_8_4_8"]),
        Replay(GEMM + "8_1_4_ld_8_4_8", [], None, []),
        Replay(GEMM + "8_6_4_ld_9_4_8", [GEMM + "8_6_4_ld_8_4_8"], None, []),
        Replay(GEMM + "8_60_4_ld_9_4_8", [GEMM + "8_59_4_ld_9_4_8"], None, []),
        Replay(GEMM + "8_6_4_ld_8_4_8", [], "AssertionError: ", []),
        Replay(FUSED + "8_6_4_ld_8_4_8", [], "RuntimeError: shapes differ", []),
    ],
)
def test_another_way_of_losing_a_key_is_a_new_finding(replay):
    finding = lost_key(replay)
    KNOWN.label([finding], {})
    assert (finding.kind, finding.known) == ("key-lost", None)
