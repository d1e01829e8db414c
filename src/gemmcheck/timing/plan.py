"""How long a measurement lasts, and where it is made."""

from dataclasses import dataclass

ROUNDS = 60


@dataclass(frozen=True)
class Plan:
    rounds: int = ROUNDS
    seconds: float = 0.0  # further rounds are added until they fill this much device time
    warm_up_seconds: float = 0.03
    fresh: bool = False  # in another process than the last job, as a second measurement should be
