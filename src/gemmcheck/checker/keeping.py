"""`--keep`: builds and launches a candidate once more, and leaves its files in a folder."""

import json
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock

from gemmcheck.checker import jobs
from gemmcheck.checker.text import describe_finding
from gemmcheck.core.candidate import Candidate
from gemmcheck.core.results import CandidateResult
from gemmcheck.oracle.trials import Trial
from gemmcheck.support import cache, kept
from gemmcheck.support.errors import BadInput
from gemmcheck.support.files import prepare_folder, write_atomically
from gemmcheck.support.workers.pool import Pool
from gemmcheck.support.workers.process import WorkerLost

_RESULT, _INDEX = "result.txt", ".files.json"


@dataclass(frozen=True)
class Keeping:
    folder: Path
    every: bool = False  # otherwise only the candidates that have a finding

    @classmethod
    def asked(cls, option: str, folder: Path | None, *, every: bool) -> "Keeping | None":
        if folder is None:
            if every:
                raise BadInput(f"{option}-all needs {option} DIR")
            return None
        prepare_folder(option, folder)
        return cls(folder.absolute(), every)

    def keep_all(
        self, pool: Pool, checked: Iterable[tuple[Candidate, CandidateResult]], trials: Sequence[Trial]
    ) -> None:
        wanted = [pair for pair in checked if self.every or pair[1].findings]
        with ThreadPoolExecutor(pool.size) as threads:
            list(threads.map(lambda pair: self._keep(pool, pair[0], pair[1], trials), wanted))

    def _keep(
        self, pool: Pool, candidate: Candidate, result: CandidateResult, trials: Sequence[Trial]
    ) -> None:
        """Of an earlier run's files, only those that gemmcheck wrote are removed."""
        variants = [
            str(candidate.function),
            *["forward-options"] * ("--forward-options" in candidate.arguments),
        ]
        variants += ["whole"] * ("--whole" in candidate.arguments)
        variants += [candidate.fusion.label] if candidate.fusion else []
        name = "-".join(filter(None, [candidate.name, *variants]))
        folder = self.folder / str(candidate.problem).replace(":", "_") / name
        folder.mkdir(parents=True, exist_ok=True)
        locks = cache.folder() / "locks"
        locks.mkdir(parents=True, exist_ok=True)
        with FileLock(locks / cache.digest(folder)):  # several tests may check one candidate
            with suppress(OSError, ValueError):
                for earlier in json.loads((folder / _INDEX).read_text()):
                    (folder / Path(earlier).name).unlink(missing_ok=True)
            others = set(folder.iterdir())
            try:
                pool.submit(_rebuild, candidate, trials[:1], folder, time_limit=candidate.time_limit).result()
            except WorkerLost as loss:
                with (folder / kept.LOG).open("a") as log:
                    log.write(f"{kept.stable(loss.output)}{loss}\n")
            write_atomically(folder / _RESULT, _describe(result).encode())
            written = sorted(path.name for path in set(folder.iterdir()) - others)
            write_atomically(folder / _INDEX, json.dumps(written).encode())
        result.kept = str(folder)


def _rebuild(candidate: Candidate, trials: Sequence[Trial], folder: Path) -> None:
    problem = candidate.problem
    tensors = {
        name: {"dtype": problem.dtype_of(name).torch_name, **asdict(layout)}
        for name, layout in problem.tensors.items()
    }
    with kept.into(folder, tensors):
        jobs.verify(candidate, trials, most_rounds=1)


def _describe(result: CandidateResult) -> str:
    lines = [f"{result.status}: {result.name}", result.reason, *map(describe_finding, result.findings)]
    return "\n".join(filter(None, [*lines, f"repeat: {result.command}"])) + "\n"
