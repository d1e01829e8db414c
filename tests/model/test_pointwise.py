"""Whatever Inductor fuses is executed and judged, without a false alarm."""

import json

import pointwise_models
import pytest


def is_right(candidate):
    """On gfx1250, LLVM leaves out some waits."""
    findings = candidate["findings"]
    are_known = findings and all(each["known"] and each["kind"] == "race" for each in findings)
    return candidate["status"] == "passed" or (candidate["status"] == "failed" and are_known)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx950", "gfx1250"])
@pytest.mark.parametrize("name", ["f16", "bf16", "f32", "prologues"])
def test_every_function_passes(gemmcheck, name, target):
    options = "--target", target, "--max-candidates", 1, "--ck-instances", 0, "--json"
    done = gemmcheck("model", f"{pointwise_models.__file__}:{name}", *options)
    fused = [each for each in json.loads(done.stdout)["problems"] if each["fused"]]
    trouble = [(each["fused"], each["candidates"]) for each in fused if not is_right(each["candidates"][0])]
    assert (done.returncode, trouble) == (0, [])
    assert len(fused) > len(pointwise_models.FUNCTIONS) * (0.6 if name == "prologues" else 0.9)
