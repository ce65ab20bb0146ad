"""The best policy at a price λ on cost, which is the best policy for the reward r − λ·c."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.core.settings import Settings
from surefoot.data.log import Dataset, Log
from surefoot.learners.interface import Learned
from surefoot.learners.registry import Recipe, learn
from surefoot.policy import FittedPolicy, PolicyMetadata, PolicyTable
from surefoot.policy.budgeted import PricedPolicy, expected_costs


@dataclass(frozen=True, eq=False)
class Relearning:
    """One call of the learner for each price. In several steps nothing less will do, as a price changes
    what is done later, and so what each action is worth now.
    """

    log: Dataset
    recipe: Recipe
    settings: Settings
    metadata: PolicyMetadata

    most_prices = 6
    """That are tried for one budget."""
    near = 0.2
    """Two policies whose costs differ by this share of the budget are mixed. What that loses against a
    policy between them goes as the square of the share."""

    @cached_property
    def free(self) -> Learned:
        """At a price of 0."""
        return learn(self.log, self.recipe, self.settings, self.metadata)

    def at(self, price: float) -> tuple[Learned, PolicyTable]:
        """The policy, and its answers in the log's states."""
        learned = self._learn(self.recipe, 1.0, price) if price else self.free
        return learned, learned.policy.tabulate(self.log.states)

    def _learn(self, recipe: Recipe, weight: float, price: float) -> Learned:
        undeclared = replace(self.settings, reward_range=None, return_range=None)
        return learn(self.log.each(partial(_charged, weight, price)), recipe, undeclared, self.metadata)


@dataclass(frozen=True, eq=False)
class Repricing(Relearning):
    """For one step, a fit of the rewards and one of the costs serve every price."""

    most_prices, near = 20, 0.01

    def at(self, price: float) -> tuple[Learned, PolicyTable]:
        table = PolicyTable.certain(
            (self._figures[0] - price * self._figures[1]).argmax(axis=1)[None], len(self.log.actions)
        )
        if not price:
            return self.free, table
        policy = PricedPolicy(self._rewards.metadata, self._rewards, self._costs, price)
        return replace(self.free, policy=policy), table

    @property
    def _rewards(self) -> FittedPolicy:
        assert isinstance(self.free.policy, FittedPolicy)
        return self.free.policy

    @cached_property
    def _costs(self) -> FittedPolicy | Floats:
        if (fixed := fixed_costs(self.log.whole())) is not None:
            return fixed
        fitted = self._learn(self.recipe, 0.0, 1.0).policy
        assert isinstance(fitted, FittedPolicy)
        return fitted

    @cached_property
    def _figures(self) -> tuple[Floats, Floats]:
        states = self.log.states.recode(self._rewards.metadata.columns)
        first = np.zeros(len(states), dtype=np.int64)
        return self._rewards.scores(states, first), expected_costs(self._costs, states)


def fixed_costs(log: Log) -> Floats | None:
    """Each action's cost, if it is the same in every row. An action that no row took gets the highest."""
    assert log.cost is not None
    costs = np.full(len(log.actions), log.cost.max())
    costs[log.action] = log.cost
    return costs if np.array_equal(costs[log.action], log.cost) else None


def _charged(weight: float, price: float, log: Log) -> Log:
    assert log.cost is not None
    return replace(log, reward=weight * log.reward - price * log.cost)
