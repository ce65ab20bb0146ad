"""Weights that make the log's rows stand for the ones a policy would meet: d^π(s, a) / d^log(s, a).

The policy's visits to a state are shared among the nearby rows that took the same action, and follow
those rows to their next states. No product of ratios is formed, so long episodes do not blow them up.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Floats, group_sum, safe_divide
from surefoot.regress.censoring import NextValueImputer
from surefoot.regress.classes.trees import Trees
from surefoot.regress.interface import Transitions

STAND_IN = 1e-3
"""The relative weight of a row whose action the policy takes nearby, but not in that very state."""
NEGLIGIBLE = 1e-4
MAX_ITERATIONS = 300
MAX_ENTRIES = 2e7


class TransitionOperator(NamedTuple):
    """Where one step takes the visits to each state."""

    weights: Callable[[Floats], Floats]
    """Visits to each state → the weight of each row."""
    unseen: Floats
    """Of each state, the chance of an action that no row nearby took."""


class DensityRatio:
    def __init__(
        self, data: Transitions, successors: NextValueImputer, trees: Trees, propensity: Floats
    ) -> None:
        self.data, self.successors = data, successors
        self._leaves, self._cells = trees.walk(data.features), trees.leaves * data.actions
        self._row_cells = self._leaves.take(data.state, axis=1) * np.uint32(data.actions) + data.action
        self._propensity = propensity

    def spread(self, probabilities: Floats) -> TransitionOperator:
        from scipy.sparse import csr_array

        data, trees = self.data, len(self._leaves)
        claim = np.tile((probabilities.ravel()[data.pair] + STAND_IN) / self._propensity, trees)
        claims = group_sum(self._row_cells.ravel(), claim, self._cells)
        share = safe_divide(claim, claims[self._row_cells.ravel()]).reshape(trees, -1)
        to_rows = csr_array(
            (share.T.ravel(), self._row_cells.T.ravel(), np.arange(data.rows + 1) * trees),
            (data.rows, self._cells),
        )
        state, action = np.nonzero(probabilities)
        cells = (self._leaves[:, state] * np.uint32(data.actions) + action).T.ravel()
        ends = np.concatenate([[0], np.bincount(state, None, data.states).cumsum()]) * trees
        to_cells = csr_array(
            (np.repeat(probabilities[state, action] / trees, trees), cells, ends), (data.states, self._cells)
        )
        from_states = to_cells.T
        return TransitionOperator(lambda visits: to_rows @ (from_states @ visits), to_cells @ (claims == 0))

    def onward(self, weights: Floats) -> Floats:
        """The visits to each state one step later."""
        return self.successors.arrivals(weights, self.data.states)

    def for_ever(self, start: Floats, spread: TransitionOperator, gamma: float) -> tuple[Floats, Floats]:
        """The discounted visits to each state, d = start + γ onward(d), and what is left unsolved."""
        from scipy.sparse.linalg import LinearOperator, gmres

        def begun(visits: Floats) -> Floats:
            return visits - gamma * self.onward(spread.weights(visits))

        restart = int(np.clip(MAX_ENTRIES / len(start), 10, MAX_ITERATIONS))
        operator = LinearOperator((len(start), len(start)), begun, dtype=np.float64)
        slack = NEGLIGIBLE / np.sqrt(len(start))
        visits = gmres(
            operator, start, rtol=0, atol=slack, restart=restart, maxiter=MAX_ITERATIONS // restart
        )[0]
        return visits, np.abs(start - begun(visits))
