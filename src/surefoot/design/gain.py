"""The policy that the whole log teaches, and what it is likely to gain.

No episode is kept from that policy, so its value is estimated three ways. Its own model flatters it. Policies
learned on half the log fall short of it. A cross-fitted correction is less biased, but wild where the log is
thin, so it is held between those two and averaged with the second. This guides a plan, and is never a claim.
"""

from dataclasses import dataclass

import numpy as np

from surefoot.core.progress import announce
from surefoot.data.log import Dataset
from surefoot.data.splitting import KFold
from surefoot.learners.registry import Recipe, learn
from surefoot.ope.context import EvaluationContext
from surefoot.ope.estimators import estimate_policy
from surefoot.ope.nuisance.tabular.fqe import TabularFQE
from surefoot.ope.nuisance.tabular.plug_in import plug_in_estimate
from surefoot.policy import PolicyMetadata, PolicyTable

HALVINGS = 2


@dataclass(frozen=True, eq=False)
class GainEstimate:
    policy_table: PolicyTable
    gain: float
    error: float
    """The gain's standard error."""

    @classmethod
    def of(cls, context: EvaluationContext, metadata: PolicyMetadata) -> "GainEstimate":
        trainer = _Trainer(context, metadata)
        policy_table = trainer.learn(context.log)
        halves, variance = np.mean([trainer.by_halves(seed) for seed in range(HALVINGS)], axis=0)
        own = TabularFQE.of(context.log, policy_table, context.task).value
        value = (halves + np.median([own, halves, trainer.cross_fitted()])) / 2
        error = np.hypot(variance**0.5, (value - halves) / 2)  # what lifts it above the halves is less sure
        return cls(
            policy_table, float(np.clip(value, *context.task.bounds)) - context.logged.value, float(error)
        )


@dataclass(frozen=True, eq=False)
class _Trainer:
    context: EvaluationContext
    metadata: PolicyMetadata

    def learn(self, log: Dataset) -> PolicyTable:
        announce("Estimating the gain")
        return learn(log, Recipe("shrinkage"), self.context.settings, self.metadata).policy.tabulate(
            log.states
        )

    def by_halves(self, seed: int) -> tuple[float, float]:
        """The value that each half gives the other's policy, and the variance of its gain."""
        context, value = self.context, 0.0
        variance = context.logged.variance
        for train, test, _ in KFold.of(context.log, HALVINGS * context.settings.seed + seed, 2).splits(
            context.log
        ):
            estimate = plug_in_estimate(TabularFQE.of(test, self.learn(train), context.task), test)[0]
            value += estimate.value / 2
            variance += estimate.variance / 4 - estimate.covariance(context.logged)
        return value, max(variance, 0.0)

    def cross_fitted(self) -> float:
        context, log = self.context, self.context.log
        policies = tuple(map(self.learn, context.folds.training_sets(log)))
        return (
            estimate_policy(context.model_of(log), policies, context.task, context.logged, markov=True)
            .found["mdr"]
            .value
        )
