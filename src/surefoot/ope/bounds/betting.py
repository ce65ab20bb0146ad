"""A lower bound on a mean, by betting against it (Waudby-Smith and Ramdas 2024, with constant bets)."""

from functools import partial

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.core.jit import kernel
from surefoot.core.reducers import Sums

STAKE_RATIO, BOLDEST = 2.0, 0.9
PRECISION, MAX_BISECTIONS = 1e-7, 50
DROPPED_BITS = 44
"""A tally keeps eight binary digits of each gain."""


def stakes_for(count: int) -> Floats:
    """The share of its wealth that each gambler puts on every return. They start with equal parts of 1.

    The best stake is about 3/√count over the returns' coefficient of variation, so none is far smaller.
    """
    return BOLDEST / STAKE_RATIO ** np.arange(1 + np.log(max(count, 1) ** 0.5) / np.log(STAKE_RATIO))


def tally_of(gains: Floats) -> Sums:
    """Each gain shared between its two neighbours on a fine grid. Log-wealth is concave, so it only falls."""
    bits = (np.maximum(gains, 0.0) + 0.0).view(np.int64)
    below, share = bits >> DROPPED_BITS, (bits & (1 << DROPPED_BITS) - 1) / (1 << DROPPED_BITS)
    between = share > 0
    return Sums.of(np.append(below, below[between] + 1), n=np.append(1 - share, share[between]))


def lower_bound(gains: Floats | Sums, delta: float) -> float:
    """The largest mean that betting refutes at level δ. `gains` are returns less their floor.

    Over a run of gains, the wealth may pass 1/δ at any time (Ville's inequality). A tally has only an end.
    """
    if isinstance(gains, Sums):
        values = (gains.keys << DROPPED_BITS).view(np.float64)
        refutes = partial(_refutes_at_the_end, values, gains.n, stakes_for(round(gains.n.sum())), 1 / delta)
    else:
        values = np.maximum(gains, 0.0)
        refutes = partial(_refutes, values, stakes_for(len(values)), 1 / delta)
    refuted, standing = 0.0, float(values.max(initial=0))
    for _ in range(MAX_BISECTIONS):
        if standing - refuted <= PRECISION * standing:
            break
        middle = (refuted + standing) / 2
        refuted, standing = (middle, standing) if refutes(middle) else (refuted, middle)
    return refuted


def _refutes_at_the_end(gains: Floats, times: Floats, stakes: Floats, goal: float, mean: float) -> bool:
    log_wealth = np.log1p(np.outer(stakes, gains / mean - 1)) @ times
    return bool(np.logaddexp.reduce(log_wealth) >= np.log(goal * len(stakes)))


@kernel(fastmath=True, nogil=True)
def _refutes(gains: Floats, stakes: Floats, goal: float, mean: float) -> bool:
    wealth = np.empty(len(stakes))
    for gambler in range(len(stakes)):
        wealth[gambler] = 1 / len(stakes)
    total = 0.0
    for gain in gains:
        total, odds = 0.0, gain / mean - 1
        for gambler in range(len(stakes)):
            # Giving wealth away is always safe, and keeps it clear of overflow and of slow subnormals.
            held = min(wealth[gambler] * (1 + stakes[gambler] * odds), 1e200)
            wealth[gambler] = held if held > 1e-200 else 0.0
            total += wealth[gambler]
        if total >= goal or total == 0:
            break
    return total >= goal
