"""How much of what could be done the log has tried."""

import math
from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import group_sum
from surefoot.core.reducers import Span
from surefoot.data.log import Dataset, Log
from surefoot.diagnostics.independence import FEW_ROWS
from surefoot.diagnostics.neighbours import blocks_of
from surefoot.diagnostics.regressions import StateRegressions
from surefoot.diagnostics.result import Check
from surefoot.diagnostics.subject import Subject

THIN = 10
UNEVEN = 0.25
"""The least effective sample size, as a share of the rows."""
SAME_AMOUNT = 0.25
"""In deviations of all amounts. Rounding and errors of fit stay within it."""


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


def check_overlap(log: Dataset, subject: Subject) -> Check:
    summary = overlap_of(log)
    if log.has_propensities and summary.effective_rows < UNEVEN * log.rows:
        least = log.total(lambda part: Span.of(part.probabilities)).least
        message = (
            f"Some logged actions had propensities as small as {least:.2g}: weighted by them, "
            f"the effective sample size is {summary.effective_rows:,.0f} of {log.rows:,} rows."
        )
        return Check("failed", message, cause="weights")
    if subject.exact is not None and 2 * summary.states <= log.rows:
        share, where = summary.rows_with_choice, "in"
    elif log.rows >= 2 * FEW_ROWS:
        share, where = _share_with_choice(subject.regressions), "among like"
    else:
        return Check("untested", "The log is too thin to say whether each state saw several actions.")
    found = f"{share:.0%} of rows are {where} states where more than one action was tried."
    return (
        Check("passed", found)
        if share >= 0.5
        else Check("failed", f"Poor overlap: {found}", cause="no choice")
    )


def _share_with_choice(fits: StateRegressions) -> float:
    """Rows are alike if the state predicts like actions for them. Each is compared with about √n others."""
    log = fits.log
    if not fits.actions:
        return 0.0
    if log.amount is not None:
        departures = np.abs(fits.actions[0].residual)[blocks_of(fits.actions[0].fitted[:, None], FEW_ROWS)]
        return float((departures.max(axis=1) > SAME_AMOUNT).mean())
    predicted = np.column_stack([regression.fitted for regression in fits.actions])
    action = log.action[blocks_of(predicted, max(math.isqrt(log.rows) // 2, FEW_ROWS // 2))]
    return float((action != action[:, :1]).any(axis=1).mean())
