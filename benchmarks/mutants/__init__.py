"""Judges a seeded sample of mechanical mutants of torch 2.13, first with the gate and then with the suites.

Every judgement is added to the journal at once, so the same command resumes a run that was stopped. Exits
with status 1 if the sample is unfinished, a survivor is unexplained, or a target is missed.
"""

import argparse
import json
import random
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from benchmarks.mutants import judges
from benchmarks.mutants.population import Mutant, mutants
from gemmcheck.checker import Checker
from gemmcheck.gate.lowering import installed_configs
from gemmcheck.inductor.source_tree import installed_tree
from gemmcheck.support.files import read_toml

HERE = Path(__file__).parent
SUITES_SHARE = 0.95
_FORMAT_VERSION = 1


class Journal:
    """One line of JSON for each judgement. None is ever replaced, so a score is that of the first try."""

    def __init__(self, path: Path) -> None:
        self._path = path
        lines = path.read_text().splitlines() if path.exists() else []
        self.entries = {(each["judge"], each["mutant"]): each for each in map(json.loads, lines)}

    def complete(self, judge: str, sample: list[Mutant], run: Callable[[Mutant], judges.Judgement]) -> None:
        for mutant in sample:
            if (judge, mutant.name) not in self.entries:
                start, judgement = time.monotonic(), run(mutant)
                entry = {"format_version": _FORMAT_VERSION, "judge": judge, "mutant": mutant.name}
                entry |= asdict(judgement) | {"seconds": round(time.monotonic() - start)}
                self.entries[judge, mutant.name] = entry
                with self._path.open("a") as file:
                    print(json.dumps(entry), file=file)
                print(f"{judge}: {mutant.name}: {judgement.verdict} in {entry['seconds']} s", flush=True)

    def of(self, judge: str, sample: list[Mutant]) -> dict[str, dict]:
        return {
            each.name: self.entries[judge, each.name] for each in sample if (judge, each.name) in self.entries
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--gate", type=int, default=60, metavar="N", help="the size of the sample")
    parser.add_argument("--suites", type=int, default=30, metavar="N", help="of those that change a result")
    parser.add_argument(
        "--journal", type=Path, metavar="FILE", help=f"{HERE.name}/seed-SEED.jsonl by default"
    )
    parser.add_argument("--report-only", action="store_true", help="judge nothing more")
    options = parser.parse_args()
    population = mutants(installed_tree())
    sample = random.Random(options.seed).sample(population, len(population))[: options.gate]
    journal = Journal(options.journal or HERE / f"seed-{options.seed}.jsonl")
    survivors = read_toml(HERE / "survivors.toml")

    def harmful() -> list[Mutant]:
        failed = {name for name, each in journal.of("gate", sample).items() if each["verdict"] == "fail"}
        return [each for each in sample if each.name in failed or survivors.get(each.name, {}).get("harmful")]

    if not options.report_only:
        with Checker("gfx942") as checker:
            target, configs = checker.target, checker.pool.submit(installed_configs).result()
        journal.complete("gate", sample, lambda each: judges.by_gate(each, target, configs))
        journal.complete("suites", harmful()[: options.suites], lambda each: judges.by_suites(each, target))
    print(f"{len(sample)} of {len(population)} mutants, seed {options.seed}, emulated gfx942")
    gated, tested = journal.of("gate", sample), journal.of("suites", harmful()[: options.suites])
    is_met = [_report_gate(gated, survivors), _report_suites(tested)]
    sys.exit(not all(is_met) or len(gated) < options.gate or len(tested) < options.suites)


def _report_gate(judged: dict[str, dict], survivors: dict[str, dict]) -> bool:
    print(f"The gate has judged {len(judged)}: {_counts(judged)}")
    missed = unexplained = 0
    for name, entry in judged.items():
        if entry["verdict"] != "fail":
            explanation = survivors.get(name, {})
            unexplained += not explanation
            missed += bool(explanation.get("harmful")) and entry["verdict"] in ("pass", "needs-timing")
            print(f"  {name}: {entry['verdict']} ({entry['where']}). {explanation.get('why', 'UNEXPLAINED')}")
    print(f"It passed {missed} that are known to change a result; {unexplained} survivors are unexplained.")
    return not missed and not unexplained


def _report_suites(judged: dict[str, dict]) -> bool:
    missed = [name for name, entry in judged.items() if entry["verdict"] not in ("smoke", "premerge")]
    print(f"The suites have judged {len(judged)} that change a result: {_counts(judged)}")
    print(*(f"  missed: {name}\n" for name in missed), sep="", end="")
    return len(missed) <= (1 - SUITES_SHARE) * len(judged)


def _counts(judged: dict[str, dict]) -> str:
    """A mutant that does not even compile is easy to catch, so those are counted apart."""
    counts = Counter(
        each["verdict"] + " (does not compile)" * (each["kinds"] == ["compile-error"])
        for each in judged.values()
    )
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
