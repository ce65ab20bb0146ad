"""Whether a state column gives the outcome away, as one recorded after the decision would."""

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints, group_sum, safe_divide
from surefoot.diagnostics.independence import FEW_ROWS, quantile_bins
from surefoot.diagnostics.regressions import StateRegressions
from surefoot.diagnostics.result import Check
from surefoot.diagnostics.subject import Subject
from surefoot.regress.mars import AdaptiveBasis, Dictionary, label_codes, standardised

LEAK = 0.9
"""The share of the outcome's variance that the column must explain."""
ACCOUNTED = 0.5
"""If the action and the other columns explain this share of the rest, it is one cause among others."""
MANY_VALUES = 100


def check_leak(subject: Subject) -> Check:
    log = subject.regressions.log
    outcomes: dict[str, tuple[Floats, Ints]] = {"the row's reward": (log.reward, np.arange(log.rows))}
    if log.ended.all() and log.rows > log.episodes:
        # On every row, a column that merely names the episode would seem to predict its return.
        outcomes["the episode's return"] = log.returns()[log.episode], log.offsets[:-1]
    for column, by_state in zip(log.states.columns, log.states.values.T):
        values = by_state[log.state]
        measured = column.labels is None and np.unique(values[:1000]).size > MANY_VALUES
        for name, (outcome, rows) in outcomes.items():
            if measured:
                explained = _correlation(values[rows], outcome[rows]) ** 2
            else:
                explained = _explained(label_codes(values[rows]), outcome[rows])
            if explained > LEAK and not _innocent(subject.regressions, values, outcome, measured):
                message = (
                    f'State column "{column.name}" all but gives away {name}, whatever the action. If it was '
                    "recorded after the decision, take it out of --state: no real policy could use it."
                )
                return Check("failed", message, cause="leak", columns=[column.name])
    return Check("passed", "No state column gives away the outcome.")


def _correlation(values: Floats, outcome: Floats) -> float:
    """The larger of Pearson's and, for a copy on another scale, that of the ranks."""
    known = ~np.isnan(values)
    if known.sum() < FEW_ROWS:
        return 0.0
    pair = values[known], outcome[known]
    scales = [*map(standardised, pair)], [standardised(1.0 * quantile_bins(part, 50)) for part in pair]
    return max(abs(float(left @ right)) / len(left) for left, right in scales)


def _explained(groups: Ints, outcome: Floats) -> float:
    """The share of variance between groups, among rows that share their group."""
    size = np.bincount(groups)
    shared = size[groups] > 1
    freedom = len(groups) - np.count_nonzero(size)
    if freedom < FEW_ROWS or np.ptp(outcome[shared]) == 0:
        return 0.0
    residual = outcome - safe_divide(group_sum(groups, outcome, len(size)), size)[groups]
    return float(1 - residual @ residual / freedom / outcome[shared].var())


def _innocent(fits: StateRegressions, values: Floats, outcome: Floats, measured: bool) -> bool:
    """Whether the column is just a strong cause: others add to it, or the row before had settled it."""
    log, every, target = fits.log, fits.depth >= 0, standardised(outcome)[None]
    alone = Dictionary.of_labels(label_codes(values))
    if measured:
        # The column on the outcome's own scale, whether they rise together or not.
        ordered, rank = np.sort(target[0]), np.argsort(np.argsort(values))
        alone = sum(map(Dictionary.of_numbers, (values, ordered[rank], ordered[::-1][rank])), Dictionary())
    rest = _unexplained(alone, every, target)
    if rest > 1e-3 and _unexplained(fits.state_and_action + alone, every, target) < (1 - ACCOUNTED) * rest:
        return True
    goes_on = np.roll(fits.depth, -1) > 0
    if outcome is not log.reward or goes_on.sum() < FEW_ROWS:
        return False
    return _unexplained(fits.state_and_action, goes_on, np.roll(target, -1)) < ACCOUNTED


def _unexplained(given: Dictionary, rows: Bools, target: Floats) -> float:
    left = AdaptiveBasis(given, rows).grown(target).residuals(target)[0]
    return float(left[rows].var() / (target[0, rows].var() or 1))
