"""The columns that a policy's advice goes by.

Only the advice on logged rows is used, so this serves a table of rules or a function too.
"""

from dataclasses import dataclass
from functools import cache
from itertools import permutations

import numpy as np

from surefoot.core.arrays import Ints, factorize, group_sum
from surefoot.explain.decisions import Decisions

MAX_DRIVERS = 4
MIN_SHARE = 0.03
"""A column that explains less may only be making up for the coarse bins of a correlated one."""
MIN_FREEDOM = 0.25
"""The share of decisions that must be left to measure the variation inside cells."""


@dataclass(frozen=True)
class Driver:
    column: str
    share: float
    """Of the variation in the advice, the share that this column explains."""


def drivers_of(decisions: Decisions) -> dict[int, Driver]:
    """By place among the columns, the strongest first.

    A set of columns explains the adjusted R² of the advice on the cells of their bins. Columns are added
    greedily, the idle ones are dropped, and the rest share that R² by their Shapley values.
    """
    target = decisions.target - decisions.target.mean(axis=0)
    size, total = len(target), float((target**2).sum())
    if total <= 1e-12 * (decisions.target**2).sum():
        return {}
    bins, candidates = decisions.bins, decisions.candidates(target)

    @cache
    def cells(chosen: tuple[int, ...]) -> Ints:
        if not chosen:
            return np.zeros(size, dtype=np.int64)
        last = bins[chosen[-1]]
        return factorize(cells(chosen[:-1]) * (int(last.max()) + 1) + last)[1]

    def explained(chosen: tuple[int, ...]) -> float:
        rows = np.bincount(cell := cells(chosen))
        if size - len(rows) < MIN_FREEDOM * size:
            return 0.0
        within = total - sum((group_sum(cell, each, 0) ** 2 / rows).sum() for each in target.T)
        return 1 - within / (size - len(rows)) / (total / (size - 1))

    def without(chosen: tuple[int, ...], place: int) -> tuple[int, ...]:
        return tuple(other for other in chosen if other != place)

    chosen: tuple[int, ...] = ()
    for _ in range(min(MAX_DRIVERS, len(candidates))):
        chosen = max(((*chosen, place) for place in candidates if place not in chosen), key=explained)
    # The last of several that say the same goes first, so the user's own column outlasts the step.
    while chosen:
        fewer = max((without(chosen, place) for place in reversed(chosen)), key=explained)
        if explained(chosen) - explained(fewer) >= MIN_SHARE:
            break
        chosen = fewer

    orders, shares = list(permutations(chosen)), dict.fromkeys(chosen, 0.0)
    worth = cache(lambda some: explained(tuple(sorted(some))))
    for order in orders:
        for before, place in enumerate(order):
            gained = worth(frozenset(order[: before + 1])) - worth(frozenset(order[:before]))
            shares[place] += float(gained) / len(orders)
    ranked = sorted(chosen, key=lambda place: -shares[place])
    return {place: Driver(decisions.columns[place].name, shares[place]) for place in ranked}
