import pytest
import triton

from gemmcheck.amdgpu.architectures import ARCHITECTURES
from gemmcheck.checker import architecture_for
from gemmcheck.checker import checker as module
from gemmcheck.core.target import Target
from gemmcheck.inductor import requirements
from gemmcheck.support.errors import CannotCheck


@pytest.mark.parametrize(
    ("gpu", "emulated"), [*((name, None) for name in ARCHITECTURES), ("gfx1100", "gfx942")]
)
def test_auto_uses_an_mi_gpu_and_no_other(monkeypatch, tmp_path, gpu, emulated):
    monkeypatch.setattr(module, "_AMD_DRIVER", tmp_path)
    monkeypatch.setattr(module, "find_gpus", lambda: (1, Target(gpu, emulated=False)))
    assert module._resolve("auto")[0] == emulated
    assert architecture_for("auto") == (emulated or gpu)


def test_a_triton_that_cannot_build_for_the_target_names_one_that_can(monkeypatch):
    def refuse(*_):
        raise RuntimeError("PassManager::run failed")

    monkeypatch.setattr(triton, "__version__", "3.5.1")
    monkeypatch.setattr(triton, "compile", refuse)
    requirements.check_target(ARCHITECTURES["gfx942"])
    with pytest.raises(CannotCheck, match=r"Triton 3\.5\.1 cannot build for gfx1250\. Triton 3\.6 and later"):
        requirements.check_target(ARCHITECTURES["gfx1250"])
