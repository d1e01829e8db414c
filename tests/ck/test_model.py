"""A model's GEMMs go through CK too."""

import json

import pytest
import user_models


@pytest.mark.slow
def test_a_fault_of_ck_in_a_slice_names_the_users_file(ck, gemmcheck):
    options = "--target", "gfx942", "--max-candidates", 1, "--strict", "--json"
    done = gemmcheck("model", f"{user_models.__file__}:sliced", *options)
    findings = json.loads(done.stdout)["findings"]
    assert (done.returncode, {each["known"] for each in findings}) == (1, {"ck-loses-view-offset"})
    assert findings[0]["sites"][0]["file"] == user_models.__file__
