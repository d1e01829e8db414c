"""Judges what the offline tuner did with an untuned row."""

from dataclasses import dataclass

from gemmcheck.core.results import Finding
from gemmcheck.tunableop.keys import Key


@dataclass(frozen=True)
class Replay:
    key: str
    tuned: list[str]
    error: str | None
    warnings: list[str]


def lost_key(replay: Replay) -> Finding | None:
    """The tuner must tune exactly the row's key. It may decline a size of 1, if it says so."""
    op, _, parameters = replay.key.partition(",")
    key = Key.parse(op, parameters)
    is_vector = 1 in (key.m, key.n, key.k)
    declined = not replay.tuned and any(parameters in warning for warning in replay.warnings)
    if not replay.error and (replay.tuned == [replay.key] or (is_vector and declined)):
        return None
    seen = f"raised {replay.error}" if replay.error else f"tuned {', '.join(replay.tuned) or 'nothing'}"
    facts = {
        "stage": "offline-tuning",
        "key_kind": key.kind,
        "layout": key.layout,
        **_causes(key, replay.tuned),
    }
    return Finding("key-lost", f"offline tuning {seen}; required {replay.key}", facts=facts)


def _causes(key: Key, tuned: list[str]) -> dict[str, bool]:
    """What tells the known ways of losing a key apart."""
    shapes = ((key.m, key.k), (key.k, key.n), (key.m, key.n))  # of BLAS's A, B and C
    flags, leading = key.transposes + "n", (key.lda or 0, key.ldb or 0, key.ldc or 0)
    dense = [shape[flag != "n"] for shape, flag in zip(shapes, flags, strict=True)]
    return {
        # A matrix of one row or column, with other strides than a new tensor of its shape has.
        "odd_vector": any(
            1 in shape and (flag != "n" or given < usual)
            for shape, flag, given, usual in zip(shapes, flags, leading, dense, strict=True)
        ),
        "padding_dropped": set(leading) <= {key.m, key.n, key.k}
        and tuned == [str(key._replace(lda=dense[0], ldb=dense[1]))],
        "rows_clipped": tuned == [str(key._replace(n=max(leading[2], key.k)))],
    }
