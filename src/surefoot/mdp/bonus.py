"""The widths of the lecture's confidence bounds."""

import math

import numpy as np

from surefoot.core.arrays import Floats


def log_factor(states: int, actions: int, horizon: float, delta: float) -> float:
    """ι = log(8SAH/δ)."""
    return math.log(8 * states * actions * horizon / delta)


def hoeffding_bonus(n: Floats, span: float, iota: float) -> Floats:
    """b = span·√(ι/2n). With rewards in [0, 1], the span of the values is H."""
    return span * np.sqrt(iota / (2 * n))


def bernstein_bonus(n: Floats, variance: Floats, span: float, iota: float) -> Floats:
    """Maurer and Pontil's (2009) empirical Bernstein width, from the variance with divisor n."""
    freedom = np.maximum(n - 1, 1)
    return np.sqrt(2 * variance * iota / freedom) + 7 * span * iota / (3 * freedom)
