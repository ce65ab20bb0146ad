"""Optimistic value iteration on a tally: Q̄ = r̂ + γP̂V̄ + b, and V̄ = min(max_a Q̄, the most that can be).

The backup and the bonuses are the ones that pessimism subtracts. Only the loops are here, compiled whole,
because a plan is made before every episode.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from surefoot.core.arrays import TERMINATED, Bools, Floats, Ints
from surefoot.core.jit import kernel
from surefoot.mdp.bellman import q_value
from surefoot.mdp.bonus import bernstein_bonus, hoeffding_bonus
from surefoot.online.buffer import Experience, outcomes

VISITS, ENDINGS, MOVES, REWARDS, SQUARES = range(5)
FIRST, STOP, ROOM = range(3)

CEILING, UNTRIED = range(2)
"""Columns of `limits`: the most that a value is thought to be, and the value of a pair never tried."""
SETTLED = 1e-5

_hoeffding: Callable[..., Any] = njit(inline="always")(hoeffding_bonus)
_bernstein: Callable[..., Any] = njit(inline="always")(bernstein_bonus)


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

    def add(self, rows: Experience) -> None:
        state, action, reward = rows["state"].copy(), rows["action"].copy(), rows["reward"].copy()
        outcome = outcomes(rows, rows["next_state"])
        tables = self.sums, self.edges, self.seen, self.rewards, self.successor, self.count
        self.successor, self.count, self._used = _add(state, action, reward, outcome, *tables, self._used)

    def random_share(self) -> float:
        """Of the pairs tried twice or more, the share whose outcome has varied. It starts from 1."""
        return _random_share(self.sums, self.edges)


@kernel()
def _random_share(sums: Floats, edges: Ints) -> float:
    varied = repeated = 1
    for pair in range(len(sums)):
        if sums[pair, VISITS] > 1:
            outcomes = edges[pair, STOP] - edges[pair, FIRST] + (sums[pair, ENDINGS] > 0)
            noisy = sums[pair, SQUARES] * sums[pair, VISITS] > sums[pair, REWARDS] ** 2 * (1 + 1e-9)
            varied, repeated = varied + (outcomes > 1 or noisy), repeated + 1
    return varied / repeated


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


@kernel(error_model="numpy")
def sweep(
    tally: tuple[Floats, Ints, Ints, Floats, Bools],
    planned: Floats,
    limits: Floats,
    gamma: float,
    bonus: tuple[bool, float, float, float],
    first_step: int,
    sweeps: int,
    values: Floats,
    policy: Ints,
) -> None:
    """Backward induction to `first_step`; or with one row of `values`, sweeps in place until they settle.

    `bonus` is (whether Bernstein's, ι, span, the best reward). A span of 0 stands for each pair's own: how
    far its Q lies below the best reward followed by the best state, or below the ceiling.
    `planned` visits narrow the bonus as real ones would; a negative number forbids the pair.
    """
    sums, edges, successor, count, seen = tally
    bernstein, iota, span, best_reward = bonus
    actions, staged = len(sums) // len(seen), len(values) > 1
    squares = np.empty(len(seen))
    for done in range(len(policy) - first_step if staged else sweeps):
        step = len(policy) - 1 - done if staged else 0
        now, after = values[step], values[step + staged]
        ceiling, untried, change = limits[step, CEILING], limits[step, UNTRIED], 0.0
        for state in range(len(seen)):
            if not seen[state]:
                now[state] = untried
            squares[state] = after[state] * after[state]
        ceiling = min(ceiling, best_reward + gamma * after.max())
        for state in range(len(seen)):
            if not seen[state]:
                continue
            best, top = 0, -np.inf
            for pair in range(state * actions, (state + 1) * actions):
                n = sums[pair, VISITS]
                if planned[pair] < 0:
                    continue
                if n == 0:
                    q = untried / (1 + planned[pair])
                else:
                    first, stop, reward = edges[pair, FIRST], edges[pair, STOP], sums[pair, REWARDS] / n
                    # Cut-off rows go where the pair's other rows went. With no others, that is unknown.
                    going_on = 1 - sums[pair, ENDINGS] / n
                    share = going_on / max(sums[pair, MOVES], 1.0)
                    q = q_value(reward, first, stop, successor, count, after, gamma * share)
                    second = q_value(0.0, first, stop, successor, count, squares, gamma * gamma * share)
                    variance = max(second - (q - reward) ** 2 + sums[pair, SQUARES] / n - reward**2, 0.0)
                    if first == stop:
                        q += going_on * limits[step + staged, CEILING] * gamma
                    n += planned[pair]
                    width = span or max(ceiling - q, 0.0)
                    if not bernstein:
                        q += _hoeffding(n, width, iota)
                    elif span:  # twice the sum bounds the variance of r + γV, however the two are related
                        q += _bernstein(n, 2 * variance, width, iota)
                    else:  # with n for n − 1, so that a second visit narrows it
                        q += _bernstein(n + 1, variance, width, iota)
                # Before clipping, or all actions tie; and of equals, the one tried least.
                if q > top or (q == top and sums[pair, VISITS] < sums[best, VISITS]):
                    best, top = pair, q
            top = min(top, untried) if top > -np.inf else 0.0
            change = max(change, abs(top - now[state]))
            now[state], policy[step, state] = top, best % actions
            if not staged:
                squares[state] = top * top
        if not staged and change <= SETTLED * abs(ceiling):
            break
