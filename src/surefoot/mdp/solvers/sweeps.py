"""Repeated backups of one model, over all actions or along the current choice."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from surefoot.core.arrays import Floats
from surefoot.core.jit import kernel
from surefoot.core.parallel import over_rows
from surefoot.mdp.bellman import greedy
from surefoot.mdp.model import Model
from surefoot.mdp.solvers.action_elimination import (
    NO_NANS,
    CsrRows,
    EliminationState,
    add_increase,
    improve,
    row_q,
)

Kernel = Callable[..., tuple[float, float, int]]


class Sweeper:
    """Values and a choice of pair in each state, starting from one backup of V = 0."""

    values: Floats
    _spare: Floats
    low: float
    high: float
    """The least and greatest change of a value in the last sweep."""
    switched: int
    """How many choices it changed."""

    def __init__(self, model: Model, gamma: float) -> None:
        self.model, self.gamma = model, float(gamma)
        _, self.values, self.choice = greedy(model, model.reward)
        self.low, self.high, self.switched = float(self.values.min()), float(self.values.max()), model.states
        self.largest_increase = 0.0
        self._least, self._most = (self.gamma * mass for mass in model.going_on)
        self._spare, self._last_improved = np.empty(model.states), np.zeros(model.states)
        self._elimination = EliminationState.after_rewards(model, self.choice)
        self.chosen, self.edges = (
            self._elimination.pairs.picked(self.choice, model.slots),
            int(model.slots[-1]),
        )

    def improve(self, out: Floats | None = None) -> None:
        """V ← TV, with the choice greedy for the old V. The new values are written to `out`."""
        rates = self.model.reach, self._least, self._most
        self.largest_increase = add_increase(
            self.values, self._last_improved, *rates, self._elimination.increase
        )
        self._sweep(improve, 2 * self.edges, self._spare if out is None else out, self._elimination)

    def follow(self) -> None:
        """V ← T^π V, for the current choice."""
        self._sweep(_follow, self.edges, self._spare)

    def chain(self) -> csr_array:
        """P^π of the current choice."""
        return self.model.chain(self.model.weights(self.choice))

    def bracket(self) -> tuple[float, float]:
        """MacQueen's bounds: the last sweep's fixed point lies between V + the first and V + the second."""
        below = self._least if self.low > 0 else self._most
        above = self._most if self.high > 0 else self._least
        return self.low * below / (1 - below), self.high * above / (1 - above)

    def width(self) -> float:
        low, high = self.bracket()
        return high - low

    def _sweep(self, kernel: Kernel, edges: int, new: Floats, *more: object) -> None:
        old = self.values
        (low, high, switched), *others = over_rows(
            kernel, len(old), edges, self.chosen, old, self.gamma, new, *more
        )
        for part in others:
            low, high, switched = min(low, part[0]), max(high, part[1]), switched + part[2]
        self.values, self._spare, self.low, self.high, self.switched = new, old, low, high, switched


@kernel(nogil=True, fastmath=NO_NANS)
def _follow(
    first: int, stop: int, chosen: CsrRows, old: Floats, gamma: float, new: Floats
) -> tuple[float, float, int]:
    low, high = np.inf, -np.inf
    for state in range(np.uint64(first), np.uint64(stop)):
        new[state] = value = row_q(chosen, state, old, gamma)
        low, high = min(low, value - old[state]), max(high, value - old[state])
    return low, high, 0
