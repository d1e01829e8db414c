"""The files that one list of calls left on one GPU, kept so that the rules also run without it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gemmcheck.core.target import Target
from gemmcheck.support.files import (
    FIXTURES,
    read_text,
    read_versioned_json,
    write_atomically,
    write_versioned_json,
)
from gemmcheck.tunableop import process
from gemmcheck.tunableop.calls import Call
from gemmcheck.tunableop.process import BLAS_LOG, RECORDING, RESULTS, TUNING, UNTUNED, ProcessResult
from gemmcheck.tunableop.rows import Log

FOLDER = FIXTURES / "tunableop"
# By file of a recording: the settings of the process that writes it, and TunableOp's own name for it.
MODES = {
    "online": (TUNING | BLAS_LOG, RESULTS),
    "untuned": (RECORDING | BLAS_LOG, UNTUNED),
    "online_log_off": (TUNING, RESULTS),
    "untuned_log_off": (RECORDING, UNTUNED),
}
_KIND, _LIMIT = "gemmcheck TunableOp recording", 64 << 20


def run_every_mode(calls: list[Call], visible: Mapping[str, str]) -> dict[str, ProcessResult]:
    runs = process.run_each([settings for settings, _ in MODES.values()], calls, visible=visible)
    return dict(zip(MODES, runs, strict=True))


@dataclass(frozen=True)
class Recording:
    device: str
    torch: str
    rocm: bool
    calls: list[Call]
    texts: dict[str, str]  # by mode

    @classmethod
    def of(cls, target: Target, calls: list[Call], runs: Mapping[str, ProcessResult]) -> Recording:
        texts = {mode: runs[mode].files.get(name, "") for mode, (_, name) in MODES.items()}
        return cls(target.device, target.versions["torch"], target.is_amd, calls, texts)

    @classmethod
    def load(cls, folder: Path) -> Recording:
        label = read_versioned_json(folder / "recording.json", kind=_KIND, newest=1, limit=_LIMIT)
        texts = {mode: read_text(folder / f"{mode}.csv", limit=_LIMIT) for mode in MODES}
        return cls(
            label["device"], label["torch"], label["rocm"], list(map(Call.parse, label["calls"])), texts
        )

    def save(self, folder: Path) -> None:
        label = {
            "device": self.device,
            "torch": self.torch,
            "rocm": self.rocm,
            "calls": list(map(str, self.calls)),
        }
        write_versioned_json(folder / "recording.json", label, kind=_KIND, version=1)
        for mode, text in self.texts.items():
            write_atomically(folder / f"{mode}.csv", text.encode())

    def log(self, mode: str) -> Log:
        return Log.parse(self.texts[mode])
