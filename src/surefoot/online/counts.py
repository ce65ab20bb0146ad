"""Counts that grow a few rows at a time, laid out so that a kernel can plan on them without a copy."""

import numpy as np
from numba import njit

from surefoot.core.arrays import TERMINATED, Bools, Floats, Ints
from surefoot.core.jit import kernel
from surefoot.online.buffer import Experience, outcomes

VISITS, ENDINGS, MOVES, REWARDS, SQUARES = range(5)
FIRST, STOP, ROOM = range(3)

CountArrays = tuple[Floats, Ints, Ints, Floats]


class OnlineCounts:
    """Pair s·A + a has gone `count[e]` times to `successor[e]`, for e from its FIRST to its STOP edge."""

    def __init__(self, states: int, actions: int) -> None:
        self.states, self.actions = states, actions
        self.sums = np.zeros((states * actions, 5))
        self.edges = np.zeros((states * actions, 3), dtype=np.int64)
        self.successor: Ints = np.zeros(64, dtype=np.int64)
        self.count: Floats = np.zeros(64)
        self.seen = np.zeros(states, dtype=np.bool_)
        self.rewards = np.array([[np.inf, -np.inf]] * 2)
        """The least and the greatest reward of the rows that went on, and of those that ended."""
        self._used = 0

    @property
    def arrays(self) -> CountArrays:
        return self.sums, self.edges, self.successor, self.count

    def add(self, rows: Experience) -> None:
        state, action, reward = rows["state"].copy(), rows["action"].copy(), rows["reward"].copy()
        outcome = outcomes(rows, rows["next_state"])
        tables = self.sums, self.edges, self.seen, self.rewards, self.successor, self.count
        self.successor, self.count, self._used = _add(state, action, reward, outcome, *tables, self._used)

    def summary(self) -> tuple[float, float]:
        """The share of the pairs tried twice or more whose outcome has varied, which starts from 1; and the
        mean visits of the pairs tried."""
        return _summary(self.sums, self.edges)


@kernel()
def _summary(sums: Floats, edges: Ints) -> tuple[float, float]:
    varied, repeated, tried, rows = 1, 1, 0, 0.0
    for pair in range(len(sums)):
        tried, rows = tried + (sums[pair, VISITS] > 0), rows + sums[pair, VISITS]
        if sums[pair, VISITS] > 1:
            outcomes = edges[pair, STOP] - edges[pair, FIRST] + (sums[pair, ENDINGS] > 0)
            noisy = sums[pair, SQUARES] * sums[pair, VISITS] > sums[pair, REWARDS] ** 2 * (1 + 1e-9)
            varied, repeated = varied + (outcomes > 1 or noisy), repeated + 1
    return varied / repeated, rows / max(tried, 1)


@kernel()
def _add(
    state: Ints,
    action: Ints,
    reward: Floats,
    outcome: Ints,
    sums: Floats,
    edges: Ints,
    seen: Bools,
    extremes: Floats,
    successor: Ints,
    count: Floats,
    used: int,
) -> tuple[Ints, Floats, int]:
    for row in range(len(state)):
        pair, ended = state[row] * (len(sums) // len(seen)) + action[row], int(outcome[row] == TERMINATED)
        seen[state[row]] = True
        extremes[ended, 0] = min(extremes[ended, 0], reward[row])
        extremes[ended, 1] = max(extremes[ended, 1], reward[row])
        sums[pair, VISITS] += 1
        sums[pair, ENDINGS] += ended
        sums[pair, REWARDS] += reward[row]
        sums[pair, SQUARES] += reward[row] * reward[row]
        if outcome[row] < 0:
            continue
        sums[pair, MOVES] += 1
        edge, stop = edges[pair, FIRST], edges[pair, STOP]
        while edge < stop and successor[edge] != outcome[row]:
            edge += 1
        if edge == edges[pair, ROOM]:  # the pair's edges move to the end, with twice the room
            size = stop - edges[pair, FIRST]
            while used + 2 * size + 1 > len(count):
                successor, count = np.concatenate((successor, successor)), np.concatenate((count, count))
            for place in range(size):
                successor[used + place] = successor[stop - size + place]
                count[used + place] = count[stop - size + place]
            edges[pair, FIRST], edge, stop = used, used + size, used + size
            edges[pair, ROOM] = used = used + 2 * size + 1
        if edge == stop:
            successor[edge], count[edge], edges[pair, STOP] = outcome[row], 0.0, edge + 1
        count[edge] += 1
    return successor, count, used


@njit(inline="always")
def empirical_target(
    counts: CountArrays, pair: int, values: Floats, gamma: float, unknown: float
) -> tuple[float, float]:
    """r̂ + γP̂V of a pair that was tried, and the variance of r plus that of γV.

    Truncated rows go where the pair's other rows went. With no others, they go to a state worth `unknown`.
    """
    sums, edges, successor, count = counts
    n, first, second = sums[pair, VISITS], 0.0, 0.0
    for edge in range(edges[pair, FIRST], edges[pair, STOP]):
        value = gamma * values[successor[edge]]
        first, second = first + count[edge] * value, second + count[edge] * value * value
    reward, going_on = sums[pair, REWARDS] / n, 1 - sums[pair, ENDINGS] / n
    share = going_on / max(sums[pair, MOVES], 1.0)
    variance = max(share * second - (share * first) ** 2 + sums[pair, SQUARES] / n - reward**2, 0.0)
    return reward + (share * first if sums[pair, MOVES] else going_on * gamma * unknown), variance
