"""A snapshot: one torch's config list, every kernel that it offers for the probes, and Inductor's source."""

from __future__ import annotations

import base64
import hashlib
import json
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gemmcheck.core.target import Target
from gemmcheck.core.triton_config import TritonConfig
from gemmcheck.gate.recorded_kernels import OfferedKernels, RecordedKernel
from gemmcheck.inductor.source_tree import INDUCTOR, SourceTree
from gemmcheck.problem import Problem
from gemmcheck.support.errors import BadInput
from gemmcheck.support.files import read_versioned_json, write_versioned_json

MAX_BYTES = 256 << 20
_KIND = "gemmcheck snapshot"
_FORMAT_VERSION = 2  # version 1 has no source


@dataclass(frozen=True)
class Snapshot:
    target: Target
    configs: list[TritonConfig]
    offerings: dict[Problem, OfferedKernels]
    source: SourceTree | None = None


def write(path: Path, snapshot: Snapshot) -> None:
    body = {
        **snapshot.target.to_json(),
        "configs": [config.to_dict() for config in snapshot.configs],
        "problems": {str(problem): _to_json(each) for problem, each in snapshot.offerings.items()},
        "source": snapshot.source and _packed(snapshot.source),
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
            _unpacked(body["source"]) if body.get("source") else None,
        )
    except (KeyError, TypeError, ValueError, AttributeError, zlib.error) as error:
        raise BadInput(f"{path}: damaged: {error!r}") from None


def _packed(source: SourceTree) -> str:
    return base64.b64encode(zlib.compress(json.dumps(asdict(source)).encode())).decode()


def _unpacked(text: str) -> SourceTree:
    source = SourceTree(**json.loads(zlib.decompressobj().decompress(base64.b64decode(text), MAX_BYTES)))
    for name in source.inductor:
        if not name.startswith(f"{INDUCTOR}/") or ".." in Path(name).parts:
            raise ValueError(f"{name} is no file of Inductor")
    return source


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
