"""Whether two samples are more alike than independent ones can be, as they are if they share episodes.

Each is a row of counts over the same hashed counters. Each statistic is standard normal for independent
samples, and grows with the episodes that they share.
"""

import numpy as np

from surefoot.core.arrays import Floats, Ints

ROUNDING = 0.02
"""Counts are whole, so equal ones are no infinite surprise. This share of the usual spread is allowed."""
SURE = 30.0
"""No statistic is larger, which keeps differences of them finite."""


def correlation(trained: Ints | Floats, seen: Ints | Floats) -> float:
    """Where every episode is unlike every other, sharing k of n and m episodes gives k/√(nm)."""
    first, second = trained - trained.mean(), seen - seen.mean()
    return float(first @ second / (np.sqrt((first @ first) * (second @ second)) or np.inf))


def excess_correlation(found: float, by_chance: float, counters: float) -> float:
    """Fisher's z."""
    found, by_chance = np.arctanh(np.clip([found, by_chance], ROUNDING - 1, 1 - ROUNDING))
    return min(float((found - by_chance) * np.sqrt(max(counters - 3, 0))), SURE)


def underdispersion(trained: Ints | Floats, seen: Ints | Floats) -> float:
    """The lower tail of Pearson's χ² test of homogeneity, which also serves where many episodes are alike.

    Sharing k of n and m episodes lowers χ² by about the share 2k/(n + m).
    """
    from scipy.special import gammainc, ndtri

    used = trained + seen > 0
    both, episodes = (trained + seen)[used], float((trained + seen).sum())
    share = seen.sum() / max(episodes, 1)
    if len(both) < 2 or not 0 < share < 1:
        return 0.0
    unit, mean, inverse = share * (1 - share), len(both) - 1, (1 / both).sum()
    misfit = (np.square(seen[used] - share * both) / (both * unit)).sum()
    misfit = max(misfit, min(inverse / (12 * unit), ROUNDING * mean))
    # Small counts change the variance, so the degrees of freedom are matched to it.
    variance = 2 * mean + ((1 - 6 * unit) * inverse - (1 - 4 * unit) * len(both) ** 2 / episodes) / unit
    freedom = 2 * mean**2 / max(variance, mean)
    return float(np.clip(-ndtri(gammainc(freedom / 2, misfit / mean * freedom / 2)), -SURE, SURE))
