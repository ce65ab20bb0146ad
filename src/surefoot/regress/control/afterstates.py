"""A forest on afterstates: f(s, a) = g(ŝ'(s, a), r̂(s, a)), the predicted next state and reward.

Where an action moves the state far and predictably, Q is ragged in s but plain in s'. Rows of all
actions then teach the same g, and two paths that cross are joined wherever they meet.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Floats, group_sum
from surefoot.regress.classes.forest import Forest
from surefoot.regress.classes.linear import Basis
from surefoot.regress.interface import Features, QFunction, Regression, Targets, Transitions

RANDOM_FEATURES, RIDGE = 128, 0.01
MIN_ROWS, MAX_ROWS = 200, 5000
"""Of each action, for its model. Fewer could not fit so many features, and more would add little."""
MAX_ENTRIES = 2e7
"""The afterstates of every state and action must fit in memory."""
MAX_ERROR = 0.15
"""Of what the action changes. A model that errs more would blur the actions that it is to tell apart."""
MAX_SURPRISE = 0.25
"""Of the whole move. Below this the dynamics count as nearly deterministic."""
MAX_REWARD_NOISE = 0.3
"""Of the rewards' spread. With more, the noise matters more than how sharp the values are."""

OPEN = 1e30


@dataclass(frozen=True, eq=False)
class Dynamics:
    """(ŝ', r̂)(s, a) = (s, 0) + φ(s) W_a, with rewards scaled to [0, 1]."""

    basis: Basis
    weights: Floats
    """(features, actions, columns + 1)."""

    def __call__(self, features: Features) -> Features:
        """(states, actions, columns + 1)."""
        moves = self.basis(features).dot(self.weights.reshape(len(self.weights), -1))
        after = moves.reshape(len(features), *self.weights.shape[1:])
        after[:, :, :-1] += features[:, None]
        return after.astype(np.float32, copy=False)

    def afterstates(self, features: Features) -> Features:
        return self(features).reshape(-1, self.weights.shape[2])


class DynamicsFit(NamedTuple):
    """A model, and verdicts on its errors on unseen rows."""

    dynamics: Dynamics
    precise: bool
    predictable: bool
    sure_rewards: bool


def fit_dynamics(data: Transitions, rng: np.random.Generator) -> DynamicsFit | None:
    """None where the log is too small for a model, or too large."""
    known = group_sum(data.action, data.next_state >= 0, data.actions)
    if known.min() < MIN_ROWS or data.features.size * data.actions > MAX_ENTRIES:
        return None
    basis = Basis.draw(data.features, RANDOM_FEATURES, rng)
    weights, checks, paid = [], [], data.reward[data.next_state >= 0]
    for action in range(data.actions):
        rows = rng.permutation(np.flatnonzero((data.action == action) & (data.next_state >= 0)))
        check, rows = rows[: MIN_ROWS // 4], rows[MIN_ROWS // 4 :][:MAX_ROWS]
        before = data.features[data.state[rows]]
        phi, move = basis(before).astype(np.float64), data.features[data.next_state[rows]] - before
        outcome = np.column_stack([move, (data.reward[rows] - paid.min()) / (np.ptp(paid) or 1.0)])
        weights.append(np.linalg.solve(phi.T @ phi + RIDGE * np.eye(phi.shape[1]), phi.T @ outcome))
        checks.append(check)
    dynamics, rows = Dynamics(basis, np.stack(weights, axis=1).astype(np.float32)), np.concatenate(checks)
    outcomes = dynamics(data.features[data.state[rows]])
    after, reward = outcomes[:, :, :-1], outcomes[np.arange(len(rows)), data.action[rows], -1]
    miss = after[np.arange(len(rows)), data.action[rows]] - data.features[data.next_state[rows]]
    error, effect = np.median((miss**2).sum(axis=1)), np.median(after.var(axis=1).sum(axis=1))
    moved = (data.features[data.next_state[rows]] - data.features[data.state[rows]]) ** 2
    move = np.median(moved[:, : -1 if data.layout.clock else None].sum(axis=1))
    noise = np.std(paid.min() + reward * np.ptp(paid) - data.reward[rows])
    return DynamicsFit(
        dynamics,
        error < MAX_ERROR**2 * effect,
        error < MAX_SURPRISE**2 * move,
        noise <= MAX_REWARD_NOISE * paid.std() + 1e-9 * np.abs(paid).max(),
    )


@dataclass(frozen=True, eq=False)
class AfterstateFunction:
    dynamics: Dynamics
    value: QFunction

    def __call__(self, features: Features) -> Floats:
        return self.value(self.dynamics.afterstates(features)).reshape(
            len(features), self.dynamics.weights.shape[1]
        )


@dataclass(frozen=True, eq=False)
class BoxPenalised:
    """The same, less a `price` for each unit by which an action leads outside the range of the log's."""

    function: AfterstateFunction
    low: Features
    high: Features
    price: float

    @classmethod
    def around(cls, function: AfterstateFunction, data: Transitions, price: float) -> "BoxPenalised":
        logged = function.dynamics.afterstates(data.features)[data.pair]
        low, high = logged.min(axis=0), logged.max(axis=0)
        low[-1], high[-1] = -OPEN, OPEN  # the reward is no place
        return cls(function, low, high, price)

    def __call__(self, features: Features) -> Floats:
        from surefoot.regress.kernels import charge_outside

        after = self.function.dynamics.afterstates(features)
        charge_outside(q := self.function.value(after), after, self.low, self.high, self.price)
        return q.reshape(len(features), self.function.dynamics.weights.shape[1])


@dataclass(frozen=True)
class Afterstates:
    dynamics: Dynamics
    forest: Forest

    def prepare(self, data: Transitions, rng: np.random.Generator) -> "AfterstateRegression":
        one_action = replace(
            data,
            features=self.dynamics.afterstates(data.features),
            actions=1,
            state=data.pair,
            action=np.zeros_like(data.action),
            allowed=None,
        )
        return AfterstateRegression(data, self.dynamics, self.forest.prepare(one_action, rng))


class AfterstateRegression(Regression):
    name = "forest on predicted next states"
    linear = True

    def __init__(self, data: Transitions, dynamics: Dynamics, forest: Regression) -> None:
        super().__init__(data)
        self._dynamics, self._forest = dynamics, forest
        self.rebuilds, self.errors = forest.rebuilds, forest.errors

    def function(self, targets: Targets) -> AfterstateFunction:
        return AfterstateFunction(self._dynamics, self._forest.function(targets))

    def values(self, targets: Targets) -> Floats:
        return self._forest.values(targets).reshape(-1, self.data.actions)

    def rebuild(self, targets: Targets) -> "AfterstateRegression":
        return AfterstateRegression(self.data, self._dynamics, self._forest.rebuild(targets))

    def final(self, targets: Targets, stages: int) -> "AfterstateRegression":
        return AfterstateRegression(self.data, self._dynamics, self._forest.final(targets, stages))
