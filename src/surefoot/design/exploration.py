"""A logging policy that reaches what the log has barely tried.

It chooses visits d(s, a) to minimise Σ w(s, a)/√(n(s, a) + N·d(s, a)), the weighted sum of the bonuses after
N more episodes. That is convex in d, so each Frank–Wolfe step plans with the sum's slope as the reward.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import vstack

from surefoot.core.arrays import Bools, Floats, group_sum, safe_divide
from surefoot.core.progress import announce
from surefoot.core.task import TimeStructure
from surefoot.data.log import Log
from surefoot.mdp.empirical import Counts, EmpiricalModel
from surefoot.mdp.markov_chain import chain_values
from surefoot.mdp.model import Model
from surefoot.mdp.solvers.discounted import plan_discounted

STEPS = 40


class PooledModel(NamedTuple):
    """Every allowed pair, with all steps pooled. An untried one is taken to act like its state's others."""

    model: Model
    rows: Floats
    start: Floats
    steps: int
    """The most that an episode is followed for."""

    @classmethod
    def of(cls, log: Log, timing: TimeStructure) -> "PooledModel":
        shape = len(log.states), len(log.actions)
        seen = EmpiricalModel.of(Counts.of(shape, log.state, log.action, log.reward, log.next_state))
        allowed: Bools = np.ones(shape, dtype=np.bool_) if log.allowed is None else log.allowed
        state, action = np.nonzero(allowed)
        pair = seen.find(state, action)
        rows = vstack([seen.transitions, seen.chain(seen.logged_policy)], format="csr")
        moves = rows[np.where(pair >= 0, pair, seen.pairs + state)][:, : shape[0]]
        model = Model(np.searchsorted(state, np.arange(shape[0] + 1)), action, np.zeros(len(state)), moves)
        steps = int(min(timing.horizon or np.inf, log.lengths.max()))
        start = group_sum(log.starts, None, shape[0]) / log.episodes
        return cls(model, np.where(pair >= 0, seen.visits[pair], 0.0), start, steps)

    @property
    def gamma(self) -> float:
        """A chance of going on that stands in for the limit on steps, so that the plan needs no clock."""
        return 1 - 1 / self.steps

    def rows_per_episode(self, policy: Floats) -> Floats:
        arrivals, here, chain = 0 * self.start, self.start, self.model.chain(policy)
        for _ in range(self.steps):
            arrivals, here = arrivals + here, here @ chain
        return arrivals[self.model.state] * policy

    def visits(self, policy: Floats) -> Floats:
        arrivals = chain_values(self.model.chain(policy).T.tocsr(), self.start, self.gamma)
        return arrivals.clip(0)[self.model.state] * policy

    def explorer(self, episodes: int) -> Floats:
        """The chance of each pair. Half the weight w is spread evenly, and half where episodes spend time."""
        model = self.model
        busy = model.by_state(self.rows)[model.state]
        weight = 1 / model.pairs + busy / max(busy.sum(), 1)
        even = 1 / np.diff(model.first_pair)[model.state]
        visits = self.visits(even)
        for step in range(STEPS):
            announce("Planning where to explore", step / STEPS)
            slope = weight / (1 + self.rows + episodes * visits) ** 1.5
            paid = replace(model, action=np.arange(model.pairs), reward=slope / slope.max())
            best = plan_discounted(paid, self.gamma, "auto", 1e-4, np.inf).policy
            visits += 2 / (step + 4) * (self.visits(model.weights(best)) - visits)
        return safe_divide(visits, model.by_state(visits)[model.state], even)
