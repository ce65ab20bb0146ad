"""Whether a log's states can be counted in a table, or must be compared by their columns."""

import numpy as np

from surefoot.core.arrays import Floats, group_sum
from surefoot.data.log import Dataset

FEW_VALUES = 12
FEW_STATES = 100
SMALL_ID = 1000
ROWS_PER_MEASURED_STATE = 50
MAX_SEEN_ONCE = 0.2
ROUND_UNITS = 3600 * 10**9
"""Any unit that people round to, such as 50, 250 or a minute's 60 seconds, divides this."""


def needs_features(log: Dataset) -> bool:
    """True for measurements that seldom repeat, and for combinations of columns that seldom do."""
    visits = group_sum(log.visits.keys // len(log.actions), log.visits.n, 0)
    seen = np.flatnonzero(visits)
    columns = log.states.columns
    if log.rows >= ROWS_PER_MEASURED_STATE * len(seen) and (visits == 1).sum() <= MAX_SEEN_ONCE * log.rows:
        return False
    for place, column in enumerate(columns):
        if column.labels is None and _is_measurement(log.states.values[seen, place], visits[seen]):
            return True
    # By Good and Turing, the share of rows seen once is the chance that the next state is new.
    return (
        len(columns) > 1 and len(seen) > FEW_STATES and bool((visits == 1).sum() > MAX_SEEN_ONCE * log.rows)
    )


def _is_measurement(values: Floats, visits: Floats) -> bool:
    """As against an id: whole numbers that are small, a dense run from near 0, or scattered yet recurring."""
    known = np.isfinite(values)
    distinct, place = np.unique(values[known], return_inverse=True)
    if len(distinct) <= FEW_VALUES:
        return False
    if (distinct != np.floor(distinct)).any() or np.abs(distinct).max() >= 2**53:
        return True
    low, high = distinct[0], distinct[-1]
    if high - low <= SMALL_ID or (0 <= low <= high / 100 and high <= 10 * len(distinct)):
        return False
    # A measurement recurs only if it was rounded, and then it fills much of its grid.
    grid = (high - low) / np.gcd.reduce(np.diff(distinct).astype(np.int64), initial=ROUND_UNITS)
    seen_once = (group_sum(place, visits[known], 0) == 1).sum()
    return bool(grid <= 10 * len(distinct) or seen_once > MAX_SEEN_ONCE * visits[known].sum())
