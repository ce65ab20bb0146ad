"""UCB-VI's plan: value iteration on the counts, with the bonus that pessimism subtracts added instead."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from surefoot.core.arrays import Bools, Floats, Ints
from surefoot.core.jit import kernel
from surefoot.mdp.bonus import bernstein_bonus, hoeffding_bonus
from surefoot.online.counts import VISITS, CountArrays, empirical_target

SETTLED = 1e-5
"""Discounted sweeps stop once no value moves by this share of the ceiling."""

_hoeffding: Callable[..., Any] = njit(inline="always")(hoeffding_bonus)
_bernstein: Callable[..., Any] = njit(inline="always")(bernstein_bonus)


class Optimism(NamedTuple):
    """What the bonus is made of."""

    bernstein: bool
    iota: float
    span: float
    """The range of returns; or 0 for each pair's own, which is how far its Q lies below the best possible."""
    best_reward: float
    ceiling: Floats
    """At each step, the most that a value is thought to be."""
    untried: Floats
    """At each step, Q̄ of a pair never tried."""
    tries: float
    """A pair tried no more often than this keeps a share of that hope."""
    planned: Floats
    """Visits to each pair that are yet to come. They narrow the bonus as real ones would."""
    allowed: Bools
    """Whether each pair may be tried."""


@njit(inline="always")
def ucbvi_q(
    counts: CountArrays, pair: int, next_values: Floats, gamma: float, optimism: Optimism, ceiling: float
) -> float:
    """Q̄(s, a) = r̂ + γP̂V̄ + b."""
    q, variance = empirical_target(counts, pair, next_values, gamma, ceiling)
    n = counts[0][pair, VISITS] + optimism.planned[pair]
    return q + bonus(optimism, n, variance, ceiling - q)


@njit(inline="always")
def bonus(optimism: Optimism, n: float, variance: float, shortfall: float) -> float:
    """b(s, a), by Hoeffding's inequality or by Bernstein's."""
    span = optimism.span or max(shortfall, 0.0)
    if not optimism.bernstein:
        return _hoeffding(n, span, optimism.iota)
    if optimism.span:  # twice the sum bounds the variance of r + γV, however the two are related
        return _bernstein(n, 2 * variance, span, optimism.iota)
    return _bernstein(n + 1, variance, span, optimism.iota)  # n for n − 1, so that a second visit narrows it


@kernel(error_model="numpy")
def ucbvi(
    counts: CountArrays,
    seen: Bools,
    gamma: float,
    optimism: Optimism,
    first_step: int,
    sweeps: int,
    values: Floats,
    policy: Ints,
) -> bool:
    """π_h(s) = argmax_a Q̄_h(s, a), and V̄_h(s) = min(Q̄_h(s, π_h(s)), the most that can be).

    It runs from the last step back to `first_step`; or with one row of `values`, in place until they settle.
    It says whether they did.
    """
    visits, actions, staged = counts[0][:, VISITS], len(counts[0]) // len(seen), len(values) > 1
    for done in range(len(policy) - first_step if staged else sweeps):
        h = len(policy) - 1 - done if staged else 0
        now, after, untried, change = values[h], values[h + staged], optimism.untried[h], 0.0
        for state in range(len(seen)):
            if not seen[state]:
                now[state] = untried
        ceiling = min(optimism.ceiling[h], optimism.best_reward + gamma * after.max())
        for state in range(len(seen)):
            if not seen[state]:
                continue
            best, top = 0, -np.inf
            for pair in range(state * actions, (state + 1) * actions):
                if not optimism.allowed[pair]:
                    continue
                n = visits[pair]
                q = ucbvi_q(counts, pair, after, gamma, optimism, ceiling) if n else -np.inf
                if n <= optimism.tries:
                    q = max(q, untried / (1 + n + optimism.planned[pair]))
                # Before clipping, or all actions tie; and of equals, the one tried least.
                if q > top or (q == top and visits[pair] < visits[best]):
                    best, top = pair, q
            top = min(top, untried) if top > -np.inf else 0.0
            change = max(change, abs(top - now[state]))
            now[state], policy[h, state] = top, best % actions
        if not staged and change <= SETTLED * abs(ceiling):
            return True
    return staged
