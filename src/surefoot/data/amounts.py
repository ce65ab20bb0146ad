"""Actions that are amounts, such as doses and prices, and the levels that stand for them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from surefoot.core.arrays import Floats, Ints, distinct, group_sum
from surefoot.data.log import Dataset, Log

AnyLog = TypeVar("AnyLog", bound=Dataset)

FEW_AMOUNTS = 20
MIN_LEVELS, MAX_LEVELS = 14, 24
"""Neighbouring levels then differ by about a twentieth of the range."""
MIN_ROWS_PER_CODE = 5
TAIL = 0.01
"""The share of rows at each end whose amounts are too rare to be advised."""
COMMON = 0.05
"""An amount with this share of the rows has as many as a level would."""
CROWDED = 0.3
"""If an even grid would put this share of the rows on one level, the amounts are too skewed for it."""
STEPS = (1, 2, 5, 2.5, 1.5, 3, 4)
"""Times a power of ten, from the roundest down."""


def needs_levels(log: Dataset) -> bool:
    """Whether the action is an amount with too many values to advise each. Many codes need many rows each."""
    if not log.actions:
        return True
    if not log.is_amount or len(log.actions) <= FEW_AMOUNTS:
        return False
    count = len(log.actions)
    rows = group_sum(log.visits.keys % count, log.visits.n, count)
    return not (isinstance(log.actions[0], int) and np.median(rows) >= max(MIN_ROWS_PER_CODE, count / 4))


def choose_levels(amounts: Floats) -> tuple[float, ...]:
    """Round numbers that span the well-logged range, and every amount that is common."""
    values, rows = np.unique(amounts, return_counts=True)
    if len(values) <= FEW_AMOUNTS:
        return tuple(values.tolist())
    is_common = rows >= COMMON * len(amounts)
    common, spread = values[is_common], np.repeat(values[~is_common], rows[~is_common])
    finest = 1.0 if (values % 1 == 0).all() else 0.0
    low, high = np.quantile(spread, [TAIL, 1 - TAIL], method="nearest")
    grid = _even_grid(low, high, finest)
    if len(grid) < 2 or np.bincount(nearest_level(grid, spread)).max() > CROWDED * len(spread):
        grid = _rounded_quantiles(spread, finest)
    if len(common) and len(grid) > 1:  # 1.99 takes the place of 2
        grid = grid[np.abs(grid[:, None] - common).min(axis=1) > np.gradient(grid) / 3]
    levels = distinct(np.append(grid, common))
    return tuple(levels[distinct(nearest_level(levels, values))].tolist())


def nearest_level(levels: Floats, amounts: Floats) -> Ints:
    """The place of the nearest of the sorted `levels`; the lower, where two are as near."""
    return np.searchsorted(levels[:-1] / 2 + levels[1:] / 2, amounts)


def with_levels(log: AnyLog, levels: Sequence[float]) -> AnyLog:
    """With each action the level nearest to its amount.

    Propensities are dropped, since that of an amount is not that of its level.
    """
    grid = distinct(np.array(levels, dtype=np.float64))
    actions = tuple(map(int, grid) if (grid % 1 == 0).all() else grid.tolist())
    roles = replace(log.roles, levels=actions, propensity=None)

    def round_part(part: Log) -> Log:
        amounts = part.logged_amounts()
        return replace(part, action=nearest_level(grid, amounts), unrounded=amounts, propensity=None)

    return replace(log.each(round_part), actions=actions, roles=roles)


def _even_grid(low: float, high: float, finest: float) -> Floats:
    """The multiples of the roundest step that gives enough levels, and not too many."""
    if not 0 < high - low < math.inf:
        return np.array([low])
    power = math.floor(math.log10((high - low) / MAX_LEVELS))
    steps = [factor * 10.0**exponent for factor in STEPS for exponent in (power, power + 1)]
    steps = [step for step in steps if not finest or step % 1 == 0] or [finest]

    def shortfall(step: float) -> float:
        count = (high - low) // step + 1
        return max(MIN_LEVELS - count, count - MAX_LEVELS, 0)

    step = min(steps, key=shortfall)
    return _tidy(step * np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1))


def _rounded_quantiles(amounts: Floats, finest: float) -> Floats:
    """Levels with about as many rows each, rounded as far as keeps them apart."""
    shares = np.linspace(TAIL, 1 - TAIL, FEW_AMOUNTS)
    targets = distinct(np.quantile(amounts, shares, method="nearest"))
    gaps = np.diff(targets, prepend=-np.inf, append=np.inf)
    room = np.minimum(np.minimum(gaps[:-1], gaps[1:]), np.ptp(amounts))
    unit = np.maximum(10 ** np.floor(np.log10(room)), finest)
    return distinct(_tidy(np.round(targets / unit) * unit).clip(amounts.min(), amounts.max()))


def _tidy(levels: Floats) -> Floats:
    """0.3, where arithmetic gave 0.30000000000000004."""
    return np.array([float(f"{level:.15g}") + 0.0 for level in levels])
