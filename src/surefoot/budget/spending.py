"""What a policy would spend, from the very episodes that taught it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from surefoot.budget.pricing import fixed_costs
from surefoot.core.arrays import Bools, Floats
from surefoot.core.settings import Settings
from surefoot.data.log import Dataset, Log
from surefoot.data.splitting import KFold
from surefoot.ope.context import EvaluationContext, costs_as_rewards
from surefoot.ope.estimate import Estimate, paired_difference
from surefoot.ope.estimators import estimate_policy
from surefoot.policy import PolicyTable

TO_FULL_SIZE = 0.5**0.5
"""Flattery falls as 1/√n where the choice is all noise, and faster otherwise."""

Learning = Callable[[Dataset], PolicyTable]


class CountedSpending:
    """In one step where each action has one cost, only the mix of cases is uncertain."""

    def __init__(self, log: Log, costs: Floats) -> None:
        self.log, self.costs = log, costs

    def cost(self, policy: PolicyTable) -> float:
        return float(self._of_episodes(policy).mean())

    def error(self, policy: PolicyTable) -> float:
        spent = self._of_episodes(policy)
        group = np.unique(self.log.split_key, return_inverse=True)[1]
        return float(np.linalg.norm(np.bincount(group, spent - spent.mean())) / len(spent))

    def flattery(self, learning: Learning) -> float:
        return 0.0

    def _of_episodes(self, policy: PolicyTable) -> Floats:
        return (policy.table @ self.costs)[policy.row(0, self.log.state)]


class ModelledSpending:
    """By off-policy evaluation, with each row's cost as its reward."""

    def __init__(self, log: Dataset, settings: Settings, fitted: bool) -> None:
        undeclared = replace(settings, reward_range=None, return_range=None, minimize=False)
        self.log, self.context = log, EvaluationContext(log.each(costs_as_rewards), undeclared)
        self.model = self.context.model_of(self.context.log, fitted)

    def cost(self, policy: PolicyTable) -> float:
        return self.model.value_in_sample(policy)

    def error(self, policy: PolicyTable) -> float:
        return math.sqrt(self._estimates([policy])["fqe"].variance)

    def flattery(self, learning: Learning) -> float:
        """How far `cost` falls short because the policy chose what was cheap by luck.

        Each half of the folds teaches a policy. The doubly robust estimate is taken once with each episode
        judging the other half's policy, and once with it judging its own. Only luck tells the two apart.
        """
        folds = self.context.folds
        if folds.count < 2:
            return 0.0
        halves = [learning(self.log.only(partial(_in_half, folds, half))) for half in range(2)]
        crossed, own = (
            self._estimates([halves[(fold + other) % 2] for fold in range(folds.count)])["mdr"]
            for other in (1, 0)
        )
        gap = paired_difference(crossed, own)
        # It is noisy itself, so it counts in so far as it stands out.
        return TO_FULL_SIZE * gap.value**3 / (gap.value**2 + gap.variance) if gap.value > 0 else 0.0

    def _estimates(self, policies: Sequence[PolicyTable]) -> dict[str, Estimate]:
        return estimate_policy(self.model, policies, self.context.task, Estimate.exact(0), markov=True).found


def spending_in(
    log: Dataset, settings: Settings, one_step: bool, fitted: bool
) -> CountedSpending | ModelledSpending:
    if one_step and fitted and (costs := fixed_costs(log.whole())) is not None:
        return CountedSpending(log.whole(), costs)
    return ModelledSpending(log, settings, fitted)


def _in_half(folds: KFold, half: int, log: Log) -> Bools:
    return folds.fold_of(log) % 2 == half
