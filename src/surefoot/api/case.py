"""What a result was judged on, kept so that its report can be worked out later."""

import hashlib
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from surefoot.api.training import Trainer
from surefoot.core.arrays import Hashes, splitmix64
from surefoot.data.fingerprints import contents
from surefoot.data.log import Choice, Dataset, Log
from surefoot.data.schema import Roles, hash_numbers
from surefoot.learners.registry import DEFAULTS
from surefoot.ope.assessment import Assessment
from surefoot.ope.context import EvaluationContext
from surefoot.policy import PolicyTable


class Budgeting(NamedTuple):
    """What learned a policy that keeps to a budget, and from which episodes."""

    trainer: Trainer
    training: Dataset


@dataclass(frozen=True, eq=False)
class Case:
    context: EvaluationContext
    policy_table: PolicyTable
    assessment: Assessment | None
    why_not_judged: str | None
    delta: float
    """This policy's share, where several were judged together."""
    segments: dict[str, Choice]
    call: str
    """The start of the Python call that gave the result."""
    options: dict[str, Any]
    """Its keywords, besides the context's settings."""
    budgeting: Budgeting | None = None

    @property
    def cross_fits_default(self) -> bool:
        """Whether this is a `fit` with the default learner, judged by cross-fitting."""
        learning = {"method": "auto"} | DEFAULTS | {"max_cost": self.options.get("max_cost")}
        crossed = self.assessment is not None and self.assessment.saved is not None
        return crossed and all(self.options.get(name) == default for name, default in learning.items())

    def data_hash(self) -> str:
        """SHA-256 over hashes of the episodes, so the file's format and unused columns do not count."""
        sums = self.context.log.total(_hash_sums)
        return hashlib.sha256(sums.astype("<u8").tobytes()).hexdigest()

    def python(self) -> str:
        log = self.context.log
        reading = {role.name: getattr(log.roles, role.name) for role in fields(Roles)}
        reading |= {"first_step": None, "adaptive": log.adaptive, "forbidden": log.forbidden and ...}
        source = repr(log.name) if log.sources else "table"
        return (
            f"log = surefoot.read({source}, {_keywords(reading)})\n"
            f"surefoot.{self.call}, {_keywords(self.options | self.context.settings.keywords())})"
        )


def _hash_sums(log: Log) -> Hashes:
    last = log.next_state[log.offsets[1:] - 1]
    words = splitmix64(contents(log) ^ splitmix64(log.episode_key))
    words = splitmix64(words ^ np.where(last < 0, last.astype(np.uint64), log.states.keys[last.clip(0)]))
    probabilities = None if log.propensity is None else log.by_episode(log.propensity * (1 + log.step))
    for numbers in (probabilities, log.start_time, log.arm):
        if numbers is not None:
            words = splitmix64(words ^ hash_numbers(numbers.astype(np.float64)))
    return np.array([splitmix64(words + np.uint64(lane)).sum() for lane in range(4)])


def _keywords(values: dict[str, Any]) -> str:
    return ", ".join(
        f"{name}={'...' if value is ... else repr(value)}"
        for name, value in values.items()
        if value is not None and value is not False
    )
