"""A snapshot: one torch's config list, and a record of every kernel that it offers for the probes."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gemmcheck.core.target import Target
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.gate.recorded_kernels import OfferedKernels, RecordedKernel
from gemmcheck.problem import Problem
from gemmcheck.support.errors import BadInput
from gemmcheck.support.files import read_versioned_json, write_versioned_json

MAX_BYTES = 256 << 20
_KIND = "gemmcheck snapshot"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Snapshot:
    target: Target
    configs: list[TritonConfig]
    offerings: dict[Problem, OfferedKernels]


def write(path: Path, snapshot: Snapshot) -> None:
    body = {
        **snapshot.target.to_json(),
        "configs": [config.to_dict() for config in snapshot.configs],
        "problems": {str(problem): _to_json(each) for problem, each in snapshot.offerings.items()},
    }
    write_versioned_json(path, {**body, "checksum": _checksum(body)}, kind=_KIND, version=_FORMAT_VERSION)


def read(path: Path) -> Snapshot:
    document = read_versioned_json(path, kind=_KIND, newest=_FORMAT_VERSION, limit=MAX_BYTES)
    body = {key: value for key, value in document.items() if key not in ("format", "format_version")}
    if body.pop("checksum", None) != _checksum(body):
        raise BadInput(f"{path}: damaged or edited: its checksum does not match; take the snapshot again")
    try:
        problems = {Problem.parse(name): each for name, each in body["problems"].items()}
        return Snapshot(
            Target.from_json(body),
            [TritonConfig.from_mapping(config) for config in body["configs"]],
            {problem: _from_json(problem, each) for problem, each in problems.items()},
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise BadInput(f"{path}: damaged: {error!r}") from None


def _checksum(body: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def _to_json(offering: OfferedKernels) -> dict[str, Any]:
    return {
        "crash": offering.crash,
        "entries": [[str(written), offered and str(offered)] for written, offered in offering.entries],
        "kernels": [
            {key: value for key, value in asdict(kernel).items() if key != "problem"}
            for kernel in offering.kernels
        ],
    }


def _from_json(problem: Problem, document: dict[str, Any]) -> OfferedKernels:
    entries = [
        (TritonConfig.parse(written), TritonConfig.parse(offered) if offered else None)
        for written, offered in document["entries"]
    ]
    kernels = [RecordedKernel(problem, **kernel) for kernel in document["kernels"]]
    return OfferedKernels(entries, len(kernels), kernels, crash=document["crash"])
