"""Whether the day of the week, or the hour, sways both the decisions and what follows them."""

from collections.abc import Callable

import numpy as np

from surefoot.core.arrays import Floats, Ints, group_sum, safe_divide
from surefoot.core.reducers import Sums
from surefoot.data.log import Log
from surefoot.diagnostics.result import Check

HOUR = 3600
CYCLES = {"the day of the week": (24 * HOUR, 7), "the time of day": (4 * HOUR, 6)}
"""The seconds in each period, and how many periods make the cycle."""
CALENDAR_LEVEL = 0.01
"""For each of two tests that must both fire."""
TESTED_ACTIONS = 4


def confounding_cycle(log: Log, follows: Callable[[Floats], float]) -> Check | None:
    """A failed check, or None. A cycle that sways only the outcomes is noise, and does no harm.

    `follows` gives the p-value for "no outcome rises or falls with this figure of each episode".
    """
    if not log.dated or log.start_time is None:
        return None
    first = log.action[log.offsets[:-1]]
    for name, (seconds, periods) in CYCLES.items():
        period = (log.start_time // seconds % periods).astype(np.int64)
        if (of_actions := association(first, period)) < CALENDAR_LEVEL:
            # What misleads is an outcome that follows how popular an action was in the period.
            tested = commonest(first)[: len(log.actions) - 1]
            shares = (
                safe_divide(group_sum(period, first == a, 0), group_sum(period, None, 0)) for a in tested
            )
            if (
                of_outcomes := len(tested) * min(follows(share[period]) for share in shares)
            ) < CALENDAR_LEVEL:
                message = f"Both decisions and outcomes change with {name}. Add it to --state."
                return Check(
                    "failed", message, max(of_actions, of_outcomes), "ignorability", "calendar", True
                )
    return None


def commonest(action: Ints) -> Ints:
    return np.argsort(-np.bincount(action))[:TESTED_ACTIONS]


def association(action: Ints, period: Ints) -> float:
    """The p-value of Pearson's test."""
    from scipy.special import chdtrc

    periods, by_action, by_period = int(period.max()) + 1, np.bincount(action), np.bincount(period)
    cells = Sums.of(action * periods + period)
    expected = by_action[cells.keys // periods] * by_period[cells.keys % periods] / len(action)
    freedom = (np.count_nonzero(by_action) - 1) * (np.count_nonzero(by_period) - 1)
    return (
        float(chdtrc(freedom, max(safe_divide(cells.n**2, expected).sum() - len(action), 0)))
        if freedom
        else 1.0
    )
