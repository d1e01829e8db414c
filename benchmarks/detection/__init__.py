"""Plants faults in a temporary copy of torch or Triton, and says which tier catches each."""

import argparse
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor

from benchmarks.detection.faults import FAULTS, HARMLESS
from benchmarks.detection.trial import Detection, try_out

SMOKE_SHARE = 0.95


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the edits whose 'kind name' matches")
    parser.add_argument("--target", choices=FAULTS, default="gfx942")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--smoke-only", action="store_true", help="do not try the premerge tier on a miss")
    options = parser.parse_args()
    edits = [
        each for each in FAULTS[options.target] if re.search(options.pattern, f"{each.kind} {each.name}")
    ]
    if not edits:
        parser.error(f"no edit matches {options.pattern!r}")
    tiers = ["smoke"] if options.smoke_only else ["smoke", "premerge"]
    planted: list[Detection] = []
    harmless: list[Detection] = []
    print("| Kind | Edit | Caught by | As | Winner only |\n|---|---|---|---|---|", flush=True)
    with ThreadPoolExecutor(options.jobs) as threads:
        outcomes = threads.map(lambda each: try_out(each, options.target, tiers), edits)
        for edit, outcome in zip(edits, outcomes, strict=True):
            usual = "alarm" if outcome.winner_only else "passes"
            print(f"| {edit.kind} | {edit.name} | {outcome.tier or 'no tier'} | {outcome.seen} | {usual} |")
            sys.stdout.flush()
            (harmless if edit.kind == HARMLESS else planted).append(outcome)
    smoke, caught = sum(each.tier == "smoke" for each in planted), sum(bool(each.tier) for each in planted)
    alarms = sum(bool(each.tier) for each in harmless)
    both = "" if options.smoke_only else f"smoke and premerge {caught}, "
    print(f"\n{len(planted)} faults: smoke catches {smoke}, {both}", end="")
    print(f"and the winner-only test {sum(each.winner_only for each in planted)}")
    print(f"{len(harmless)} harmless edits: {alarms} alarms, ", end="")
    print(f"and {sum(each.winner_only for each in harmless)} from the winner-only test")
    escaped = not options.smoke_only and caught < len(planted)
    sys.exit(int(smoke < SMOKE_SHARE * len(planted) or escaped or alarms > 0))
