"""Saves what this machine's GPU logs, as a recording: `python -m gemmcheck.tunableop.record FOLDER`."""

import argparse
from pathlib import Path

from gemmcheck.checker import Checker
from gemmcheck.tunableop.generated_calls import calls_for
from gemmcheck.tunableop.recording import Recording, run_every_mode

_CALLS_OF_EACH_FUNCTION = 16


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    with Checker("gpu") as checker:
        target, visible_gpu = checker.target, checker.visible_gpu
    calls = calls_for(target, _CALLS_OF_EACH_FUNCTION, seed=1)
    Recording.of(target, calls, run_every_mode(calls, visible_gpu)).save(folder)
    print(f"recorded {len(calls)} calls on {target} in {folder}")


if __name__ == "__main__":
    main()
