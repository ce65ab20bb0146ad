"""The one Bellman backup: Q = r + bonus + γ·P·V, and then the best pair of each state.

No bonus is the plug-in, a negative one is pessimism and a positive one is optimism.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from surefoot.core.arrays import Floats, Ints
from surefoot.core.jit import kernel
from surefoot.core.parallel import over_rows
from surefoot.mdp.model import Model

NO_PAIR = -1


class Backup(NamedTuple):
    q: Floats
    values: Floats
    """max_a Q(s, a), and 0 in a state with no pairs."""
    choice: Ints
    """The first pair that attains it, or NO_PAIR."""


def backup(model: Model, next_values: Floats, gamma: float, bonus: Floats | None = None) -> Backup:
    reward = model.reward if bonus is None else model.reward + bonus
    moves, q = model.transitions, np.empty(model.pairs)
    edges = moves.indptr, moves.indices, moves.data
    over_rows(_expect, len(q), len(moves.data), reward, *edges, next_values, float(gamma), q)
    return greedy(model, q)


def greedy(model: Model, q: Floats) -> Backup:
    values, choice = np.empty(model.states), np.empty(model.states, dtype=np.int64)
    over_rows(_best, len(values), len(q), model.first_pair, q, values, choice)
    return Backup(q, values, choice)


@njit(inline="always")
def q_value(
    reward: float,
    first: int,
    stop: int,
    successor: Ints | None,
    probability: Floats,
    values: Floats,
    gamma: float,
) -> float:
    """r + γ·Σ P(s')·V(s') over edges `first` to `stop`. No `successor` means all states, in order."""
    return reward + gamma * _future(first, stop, successor, probability, values)


@kernel(fastmath={"contract"})
def _future(first: int, stop: int, successor: Ints | None, probability: Floats, values: Floats) -> float:
    if successor is None:
        return dot(probability, first, values, 0, stop - first)
    total = 0.0
    for edge in range(np.uint64(first), np.uint64(stop)):  # unsigned: Numba then skips its test for -1
        total += probability[edge] * values[np.uint64(successor[edge])]
    return total


@kernel(fastmath={"contract", "reassoc"})
def dot(left: Floats, left_first: int, right: Floats, right_first: int, length: int) -> float:
    """The product of two stretches of arrays, summed in whatever order is fastest."""
    total = 0.0
    for place in range(np.uint64(length)):
        total += left[np.uint64(left_first) + place] * right[np.uint64(right_first) + place]
    return total


@kernel(nogil=True)
def _expect(
    first: int,
    stop: int,
    reward: Floats,
    first_edge: Ints,
    successor: Ints,
    probability: Floats,
    values: Floats,
    gamma: float,
    q: Floats,
) -> None:
    for pair in range(first, stop):
        q[pair] = q_value(
            reward[pair], first_edge[pair], first_edge[pair + 1], successor, probability, values, gamma
        )


@kernel(nogil=True)
def _best(first: int, stop: int, first_pair: Ints, q: Floats, values: Floats, choice: Ints) -> None:
    for state in range(first, stop):
        best, top = NO_PAIR, 0.0
        for pair in range(first_pair[state], first_pair[state + 1]):
            if best == NO_PAIR or q[pair] > top:
                best, top = pair, q[pair]
        values[state], choice[state] = top, best
