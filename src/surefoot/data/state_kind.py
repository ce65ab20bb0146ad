"""Whether a log's states can be counted in a table, or must be compared by their columns."""

import numpy as np

from surefoot.core.arrays import Floats, group_sum
from surefoot.data.log import Dataset

FEW_VALUES = 12
FEW_STATES = 100
SMALL_ID = 1000
ROWS_PER_MEASURED_STATE = 50
MAX_SEEN_ONCE = 0.2


def needs_features(log: Dataset) -> bool:
    """True for measurements that seldom repeat, and for combinations of columns that seldom do."""
    visits = group_sum(log.visits.keys // len(log.actions), log.visits.n, 0)
    seen = np.flatnonzero(visits)
    columns = log.states.columns
    if log.rows >= ROWS_PER_MEASURED_STATE * len(seen) and (visits == 1).sum() <= MAX_SEEN_ONCE * log.rows:
        return False
    for place, column in enumerate(columns):
        if column.labels is None and _is_measurement(log.states.values[seen, place], column.name):
            return True
    # By Good and Turing, the share of rows seen once is the chance that the next state is new.
    return (
        len(columns) > 1 and len(seen) > FEW_STATES and bool((visits == 1).sum() > MAX_SEEN_ONCE * log.rows)
    )


def _is_measurement(values: Floats, name: str) -> bool:
    """As against an id: a whole number that is small, or one of a dense run from near 0, or named "state"."""
    distinct = np.unique(values[np.isfinite(values)])
    if len(distinct) <= FEW_VALUES:
        return False
    if (distinct != np.floor(distinct)).any():
        return True
    low, high = distinct[0], distinct[-1]
    dense = 0 <= low <= high / 100 and high <= 10 * len(distinct)
    return not (high / 2 - low / 2 <= SMALL_ID / 2 or dense or name == "state")
