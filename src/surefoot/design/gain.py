"""The policy that the whole log teaches, and what it is likely to gain.

No episode is kept from that policy, so its value is estimated three ways. Its own model flatters it. Policies
learned on half the log fall short of it. A cross-fitted correction is less biased, but wild where the log is
thin, so it is held between those two and averaged with the second. This guides a plan, and is never a claim.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Bools, safe_divide
from surefoot.core.progress import announce
from surefoot.data.counting import count_transitions
from surefoot.data.log import Dataset, Log
from surefoot.diagnostics.independence import combine
from surefoot.learners.registry import Recipe, learn
from surefoot.ope.context import EvaluationContext
from surefoot.ope.model_based import model_based
from surefoot.ope.nuisance.tabular import TabularFQE
from surefoot.policy import PolicyMetadata, PolicyTable

FOLDS, HALVINGS = 8, 2


@dataclass(frozen=True, eq=False)
class GainEstimate:
    policy_table: PolicyTable
    gain: float
    error: float
    """The gain's standard error."""

    @classmethod
    def of(cls, context: EvaluationContext, metadata: PolicyMetadata) -> "GainEstimate":
        test = Pupil(context, metadata)
        policy_table = test.learn(context.log)
        halves, variance = np.mean([test.by_halves() for _ in range(HALVINGS)], axis=0)
        middle = np.median(
            [TabularFQE(context.log, policy_table, context.task).value, halves, test.cross_fitted()]
        )
        value = (halves + middle) / 2
        error = np.hypot(variance**0.5, (value - halves) / 2)  # what lifts it above the halves is less sure
        return cls(
            policy_table, float(np.clip(value, *context.task.bounds)) - context.logged.value, float(error)
        )


class Pupil:
    def __init__(self, context: EvaluationContext, metadata: PolicyMetadata) -> None:
        self.context, self.metadata = context, metadata
        self.random = np.random.default_rng([context.settings.seed, 4])

    def learn(self, log: Dataset) -> PolicyTable:
        announce("Estimating the gain")
        return learn(log, Recipe("shrinkage"), self.context.settings, self.metadata).policy.tabulate(
            log.states
        )

    def by_halves(self) -> tuple[float, float]:
        """The value that each half gives the other's policy, and the variance of its gain."""
        context, value = self.context, 0.0
        variance = context.logged.variance
        for _, teachers, judges in self._folds(2):
            estimate = model_based(judges, self.learn(teachers), context.task).estimate
            value += estimate.value / 2
            variance += estimate.variance / 4 - estimate.covariance(context.logged)
        return value, max(variance, 0.0)

    def cross_fitted(self) -> float:
        """Each fold's errors correct what the other folds' model says of their own policy."""
        log, task, total = self.context.log.whole(), self.context.task, 0.0
        pair = combine(log.state, log.action, task.timing.phase(log.step))
        rows = np.bincount(pair)[pair]
        for held, teachers, judges in self._folds(FOLDS):
            fqe = TabularFQE(teachers, self.learn(teachers), task)
            met, errors = fqe.errors(count_transitions(judges, task.timing), fqe.visits()).rows(judges)
            # A small fold lacks most pairs, so rows are weighed by the teachers' counts and not its own.
            weight = safe_divide(errors.weight * errors.visits, rows[held[log.episode]][met] - errors.visits)
            total += fqe.values(0)[judges.starts].sum() + teachers.episodes * weight @ errors.error
        return total / log.episodes

    def _folds(self, count: int) -> Iterator[tuple[Bools, Log, Log]]:
        log = self.context.log.whole()
        fold = self.random.permutation(log.episodes) % count
        for held in (fold == number for number in range(min(count, log.episodes))):
            yield held, log.take(np.flatnonzero(~held)), log.take(np.flatnonzero(held))
