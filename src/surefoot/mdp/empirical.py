"""The empirical kernel P̂(s′ | s, a) = count(s, a, s′)/n(s, a), and the sparse counts that it is made from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array, csr_array

from surefoot.core.arrays import (
    TERMINATED,
    UNKNOWN_NEXT,
    Bools,
    Floats,
    Ints,
    factorize,
    group_sum,
    index_of,
    safe_divide,
)
from surefoot.core.reducers import Sums
from surefoot.mdp.model import Model, pair_keys


def empirical_kernel(count: csr_array, n: Floats) -> csr_array:
    """P̂(s′ | s, a) = count(s, a, s′)/n(s, a), with a row for each pair (s, a)."""
    return scale_rows(count, 1 / n)


def scale_rows(matrix: csr_array, factor: Floats) -> csr_array:
    """The result shares its layout with `matrix`, zeros included."""
    data = matrix.data * np.repeat(factor, np.diff(matrix.indptr))
    return csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


@dataclass(frozen=True, eq=False)
class Counts:
    """One entry for each (state, action, outcome) seen, in that order.

    An outcome is a next state, TERMINATED or UNKNOWN_NEXT.
    """

    states: int
    actions: int
    keys: Ints
    n: Floats
    reward_sum: Floats
    reward_squares: Floats

    @classmethod
    def of(
        cls, shape: tuple[int, int], state: Ints, action: Ints, reward: Floats, next_state: Ints
    ) -> "Counts":
        keys = cls.key_of(shape[0], pair_keys(state, action, shape[1]), next_state)
        return cls._from(shape, Sums.of(keys, reward, reward**2))

    @staticmethod
    def key_of(states: int, pair: Ints, outcome: Ints) -> Ints:
        return pair * (states - UNKNOWN_NEXT) + (outcome - UNKNOWN_NEXT)

    def __add__(self, other: "Counts") -> "Counts":
        if self.shape != other.shape:
            raise ValueError(f"cannot add counts of shapes {self.shape} and {other.shape}")
        return self._from(self.shape, self._sums + other._sums)

    @property
    def shape(self) -> tuple[int, int]:
        return self.states, self.actions

    @property
    def pair(self) -> Ints:
        """s·A + a of each entry."""
        return self.keys // (self.states - UNKNOWN_NEXT)

    @property
    def outcome(self) -> Ints:
        return self.keys % (self.states - UNKNOWN_NEXT) + UNKNOWN_NEXT

    def only(self, allowed: Bools | None) -> "Counts":
        """Without the pairs that are false in `allowed`, which is (states, actions)."""
        if allowed is None:
            return self
        kept = allowed.ravel()[self.pair]
        return Counts(*self.shape, self.keys[kept], self.n[kept], *(c[kept] for c in self._sums.columns))

    @property
    def _sums(self) -> Sums:
        return Sums(self.keys, self.n, (self.reward_sum, self.reward_squares))

    @classmethod
    def _from(cls, shape: tuple[int, int], sums: Sums) -> "Counts":
        return cls(*shape, sums.keys, sums.n, *sums.columns)


@dataclass(frozen=True, eq=False)
class EmpiricalModel(Model):
    """r̂ and P̂ of the pairs seen.

    A truncated row counts toward the reward and toward the probability of going on; where it went is
    imputed from the pair's other rows. Dropping it would tilt the model toward ending. If there is no
    other row, it goes to one extra state, the last, which has no pairs.
    """

    actions: int
    visits: Floats
    ending: Floats
    reward_squares: Floats
    """E[r²] of each pair."""
    reward_moves: csr_array
    """E[r·1(s')], laid out like `transitions`."""
    usual_visits: Floats | None = None
    """Those of `visits` that the behaviour policy made, if an explorer made the others."""

    @classmethod
    def of(cls, counts: Counts) -> "EmpiricalModel":
        keys, pair = factorize(counts.pair)
        outcome, size, nowhere = counts.outcome, len(keys), counts.states
        visits = group_sum(pair, counts.n, size)
        ended = group_sum(pair, counts.n * (outcome == TERMINATED), size)
        moved = group_sum(pair, counts.n * (outcome >= 0), size)

        edge = np.flatnonzero((outcome >= 0) | ((outcome == UNKNOWN_NEXT) & (moved == 0)[pair]))
        imputed = safe_divide(visits - ended, moved, 1.0)[pair[edge]]
        successor = np.where(outcome[edge] >= 0, outcome[edge], nowhere).astype(np.int32)
        first_edge = np.searchsorted(pair[edge], np.arange(size + 1)).astype(np.int32)

        def matrix(sums: Floats) -> csr_array:
            return csr_array((sums[edge] * imputed, successor, first_edge), (size, nowhere + 1))

        return cls(
            first_pair=np.searchsorted(keys // counts.actions, np.arange(nowhere + 2)),
            action=keys % counts.actions,
            reward=group_sum(pair, counts.reward_sum, size) / visits,
            transitions=empirical_kernel(matrix(counts.n), visits),
            actions=counts.actions,
            visits=visits,
            ending=ended / visits,
            reward_squares=group_sum(pair, counts.reward_squares, size) / visits,
            reward_moves=scale_rows(matrix(counts.reward_sum), 1 / visits),
        )

    @cached_property
    def keys(self) -> Ints:
        """s·A + a of each pair."""
        return pair_keys(self.state, self.action, self.actions)

    @cached_property
    def seen(self) -> Bools:
        """Whether each state has any pair."""
        return np.diff(self.first_pair) > 0

    @cached_property
    def logged_policy(self) -> Floats:
        """How often each pair was chosen in its state."""
        return self.visits / self.by_state(self.visits)[self.state]

    @cached_property
    def arrivals(self) -> csc_array:
        """Pᵀ, which carries occupancy forward."""
        return self.transitions.T

    def stopped(self, probability: Floats, payoff: Floats) -> "EmpiricalModel":
        """The model in which each pair has a further `probability` of ending, and then adds its `payoff`."""
        return replace(
            self,
            reward=self.reward + probability * payoff,
            reward_squares=self.reward_squares + probability * payoff * (2 * self.reward + payoff),
            ending=self.ending + probability * (1 - self.ending),
            transitions=scale_rows(self.transitions, 1 - probability),
            reward_moves=scale_rows(self.reward_moves, 1 - probability),
        )

    def find(self, state: Ints, action: Ints) -> Ints:
        """The number of each (state, action) pair, or -1 if it was never seen."""
        return index_of(self.keys, pair_keys(state, action, self.actions))

    def target_variance(self, next_values: Floats, gamma: float) -> Floats:
        """The variance of r + γV(s') over each pair's rows."""
        future = gamma * next_values
        second = self.reward_squares + 2 * (self.reward_moves @ future) + self.transitions @ future**2
        variance = second - (self.reward + self.transitions @ future) ** 2
        return np.where(variance > 1e-13 * second, variance, 0.0)  # the rest is rounding

    def average(self, values: Floats) -> float:
        """The mean of one value a state, over the rows."""
        return float(self.visits @ values[self.state] / max(self.visits.sum(), 1.0))

    def typical_value(self, gamma: float, steps: float) -> float:
        """What `steps` more steps are worth if each is like the average row: a stand-in for the unseen."""
        rows = max(self.visits.sum(), 1.0)
        going_on = gamma * (1 - self.visits @ self.ending / rows)
        return float(self.visits @ self.reward / rows * discounted_steps(going_on, steps))


def discounted_steps(gamma: float, steps: float) -> float:
    """1 + γ + … + γ^(steps − 1); `steps` may be infinite."""
    return steps if gamma == 1 else (1 - gamma**steps) / (1 - gamma)
