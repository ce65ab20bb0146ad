"""How much of what could be done the log has tried."""

from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import group_sum
from surefoot.data.log import Dataset, Log

THIN = 10


@dataclass(frozen=True)
class OverlapSummary:
    states: int
    actions: dict[str, int]
    """The rows of each."""
    pairs_seen: int
    pairs_thin: int
    """Seen fewer than THIN times."""
    rows_with_choice: float
    """The share of rows in states where more than one action was tried."""
    effective_rows: float
    """The effective sample size for judging a policy that picks evenly among each state's logged actions."""


def overlap_of(log: Dataset) -> OverlapSummary:
    visits, (state, action) = log.visits.n, np.divmod(log.visits.keys, len(log.actions))
    tried = np.bincount(state)
    if log.has_propensities:
        weight, square = log.total(_inverse_propensities)
    else:
        weights = group_sum(state, visits, 0)[state] / (visits * tried[state])
        weight, square = float(visits @ weights), float(visits @ weights**2)
    by_action = group_sum(action, visits, len(log.actions)).astype(np.int64)
    return OverlapSummary(
        states=int(np.count_nonzero(tried)),
        actions=dict(zip(map(str, log.actions), by_action.tolist())),
        pairs_seen=len(visits),
        pairs_thin=int((visits < THIN).sum()),
        rows_with_choice=float(visits @ (tried[state] > 1) / log.rows),
        effective_rows=float(weight**2 / square),
    )


def _inverse_propensities(log: Log) -> tuple[float, float]:
    weights = 1 / np.maximum(log.probabilities, 1e-100)
    return float(weights.sum()), float(weights @ weights)
