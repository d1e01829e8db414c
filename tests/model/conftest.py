import json
import shutil
from pathlib import Path

import pytest
import user_models


@pytest.fixture
def model(gemmcheck, tmp_path):
    """Runs `gemmcheck model --json` in a folder that has the models. Gives the exit status and the report."""
    shutil.copy(user_models.__file__, tmp_path / "my models.py")

    def run(name, *options, quick=True, **variables):
        few = ("--max-candidates", 1, "--ck-instances", 0) * quick
        words = "model", f"my models.py:{name}", "--target", "gfx942", "--json", *few, *options
        done = gemmcheck(*words, cwd=tmp_path, **variables)
        assert "Traceback" not in done.stderr
        return done.returncode, json.loads(done.stdout)

    return run


@pytest.fixture
def line_of():
    """The number of the line of the models that ends in this comment."""
    lines = Path(user_models.__file__).read_text().splitlines()
    return lambda comment: next(n for n, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))
