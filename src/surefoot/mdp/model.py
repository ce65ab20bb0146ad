"""A model stored by (state, action) pair, so that pairs that are unseen or forbidden cost nothing."""

import math
import sys
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from surefoot.core.arrays import Bools, Floats, Ints, group_sum

PATCH = 8
"""How many neighbouring states share one entry of `reach`."""
LEAK = 1e-12
"""A row that is this close to 1 differs from it only by rounding."""


def pair_keys(state: Ints, action: Ints, actions: int) -> Ints:
    """s·A + a, the number of a pair among all S·A. `np.divmod` by A undoes it."""
    return state.astype(np.int64, copy=False) * actions + action


@dataclass(frozen=True, eq=False)
class Model:
    """State s owns pairs `first_pair[s]` to `first_pair[s + 1]`, and may own none.

    `transitions` is (pairs, states). What a row lacks of 1 is the probability that the episode ends.
    """

    first_pair: Ints
    action: Ints
    reward: Floats
    transitions: csr_array

    @property
    def states(self) -> int:
        return len(self.first_pair) - 1

    @property
    def pairs(self) -> int:
        return len(self.reward)

    @cached_property
    def state(self) -> Ints:
        """The state of each pair."""
        return np.repeat(np.arange(self.states), np.diff(self.first_pair))

    @cached_property
    def max_pairs(self) -> int:
        """In any one state, and at least 1."""
        return int(np.diff(self.first_pair).max(initial=1))

    @cached_property
    def dense(self) -> bool:
        """Whether every row lists every state, in order."""
        return self.transitions.nnz == self.pairs * self.states and self.transitions.has_canonical_format

    @cached_property
    def row_sums(self) -> Floats:
        """The probability that the episode goes on after each pair."""
        return self.transitions @ np.ones(self.states)

    @property
    def may_end(self) -> Bools:
        return self.row_sums < 1 - LEAK

    @cached_property
    def going_on(self) -> tuple[float, float]:
        """The least and greatest probability of going on. It is 0 from a state with no pairs."""
        least = self.row_sums.min() if np.diff(self.first_pair).all() else 0.0
        return float(least), float(self.row_sums.max(initial=0.0))

    @cached_property
    def slots(self) -> Ints:
        """Offsets that give each state room for the longest of its rows."""
        longest = np.zeros(self.states + 1, dtype=np.int64)
        acting = np.flatnonzero(np.diff(self.first_pair))
        longest[acting + 1] = np.maximum.reduceat(np.diff(self.transitions.indptr), self.first_pair[acting])
        return np.cumsum(longest).astype(self.transitions.indptr.dtype)

    @cached_property
    def reach(self) -> Ints:
        """(patches, 2): the first and last patch of states that each patch can move to."""
        moves = self.transitions
        first_edge = moves.indptr[self.first_pair[:-1:PATCH]]
        reach = np.zeros((len(first_edge), 2), dtype=np.int64)
        if self.dense:
            reach[:, 1] = len(reach) - 1
        else:
            moving = np.flatnonzero(np.diff(first_edge, append=moves.nnz))
            for side, extreme in enumerate([np.minimum, np.maximum]):
                reach[moving, side] = extreme.reduceat(moves.indices, first_edge[moving]) // PATCH
        return reach

    @cached_property
    def rounding(self) -> float:
        """The allowance for rounding in one backup, as a share of the largest value."""
        longest = int(np.diff(self.slots).max(initial=0))
        return (2 + math.sqrt(longest)) * sys.float_info.epsilon

    def weights(self, choice: Ints) -> Floats:
        """The policy that always takes pair `choice[s]`, where that is not negative."""
        weights = np.zeros(self.pairs)
        weights[choice[choice >= 0]] = 1.0
        return weights

    def by_state(self, values: Floats) -> Floats:
        """The sum of `values` over each state's pairs."""
        return group_sum(self.state, values, self.states)

    def chain(self, weights: Floats) -> csr_array:
        """P^π, (states, states), for the policy that takes each pair with probability `weights`."""
        used = np.flatnonzero(weights)
        first_used = np.searchsorted(used, self.first_pair)
        return csr_array((weights[used], used, first_used), (self.states, self.pairs)) @ self.transitions

    def under(self, weights: Floats) -> "Model":
        """The model whose one pair in each state is to act as that policy does."""
        states = np.arange(self.states + 1)
        return Model(states, 0 * states[1:], self.by_state(weights * self.reward), self.chain(weights))

    def actions_of(self, choice: Ints) -> Ints:
        """The action of each chosen pair, and -1 where there is none."""
        return self._action_or_none.take(choice)

    @cached_property
    def _action_or_none(self) -> Ints:
        return np.append(self.action, -1).astype(np.int32)
