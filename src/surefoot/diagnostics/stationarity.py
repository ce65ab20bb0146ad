"""Whether what actions do stays the same over time, and from round to round."""

import math

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints, group_sum, safe_divide
from surefoot.data.log import Log
from surefoot.diagnostics.calendar import CALENDAR_LEVEL, association
from surefoot.diagnostics.covariance import Candidate
from surefoot.diagnostics.independence import clusters_of, combine, quantile_bins
from surefoot.diagnostics.result import Check
from surefoot.diagnostics.subject import Subject

LEVEL, ROUNDS_LEVEL = 0.004, 0.002
MARGIN = 0.03
"""The correlation of a trend that moves an outcome by a tenth of its deviation from first to last."""
ADVICE = "so the rounds cannot be compared. Fit on the last round alone, with its usual and trial episodes."


def check_drift(subject: Subject) -> Check:
    log = subject.tested
    if log.start_time is None and log.roles.episode is None:
        return Check(
            "untested", "The log does not say which rows came first, so change over time is not tested."
        )
    time = np.arange(log.episodes) if log.start_time is None else log.start_time
    place = np.searchsorted(np.sort(time), time) / log.episodes
    period = quantile_bins(time[log.episode], 4) // 2
    shapes = [place, np.cos(2 * math.pi * place), np.cos(3 * math.pi * place), 1.0 * (place >= 0.85)]
    if (p_value := _change_p_value(subject, period, shapes)) is None:
        return Check("untested", "The log is too thin to test for change over time.")
    if sways := association(log.action, period) < CALENDAR_LEVEL:
        # Where practice changed too, even a mild trend gives the credit to the newer action.
        p_value = min(1.0, 2 * p_value, 2 * subject.trend_p_value(place))
    order = "over time" if log.start_time is not None else "from the first episode ids to the last"
    if p_value >= LEVEL:
        return Check("passed", f"What an action does in a state stays the same {order}.", p_value)
    message = (
        f"What an action does in a state changes {order}, so the past may not speak for the future. "
        "Fit on the latest episodes, or add what changed to --state."
    )
    return Check("failed", message, p_value, "comparison", "time", sways)


def _change_p_value(subject: Subject, period: Ints, shapes: list[Floats]) -> float | None:
    """Outcomes are compared between each row's `period`, or else regressed on `shapes` of each episode."""
    log, fits = subject.tested, subject.regressions
    if subject.exact is None:
        candidates = [Candidate("", shape[log.episode], MARGIN) for shape in shapes]
        found = fits.predicts_outcomes(candidates, fits.across)
        return found[0].p_value if found else None
    contexts = [period, combine(log.action, period), combine(subject.pair, period)]
    return subject.exact.p_value(contexts, clusters_of(log)) if subject.exact.testable else None


def check_rounds(log: Log, subject: Subject) -> Check | None:
    """A failed check, or None. Only the last round values the policy, but all rounds value the practice."""
    if log.last_round.all():
        return None
    last = subject.tested.last_round
    if subject.exact is None:
        starts = _shift_p_value(subject.regressions.worth[subject.tested.offsets[:-1]], last)
    else:
        starts = _shift_p_value(_earlier_returns(log, subject), log.last_round)
    change = _change_p_value(subject, 1 * last[subject.tested.episode], [1.0 * last])
    for p_value, fault in (
        (starts, "The last round began in better or worse states than those before"),
        (change, "What an action does in a state changed in the last round"),
    ):
        if p_value is not None and p_value < ROUNDS_LEVEL:
            return Check("failed", f"{fault}, {ADVICE}", p_value, "comparison", "rounds", True)
    return None


def _earlier_returns(log: Log, subject: Subject) -> Floats:
    """Each start is scored by the mean earlier return from it, so that only a shift that matters is seen."""
    earlier, states = log.starts[~log.last_round], len(log.states)
    returns = log.first_steps(subject.timing.horizon).returns(subject.timing.gamma)[~log.last_round]
    means = safe_divide(group_sum(earlier, returns, states), group_sum(earlier, None, states), returns.mean())
    return means[log.starts]


def _shift_p_value(score: Floats, last: Bools) -> float:
    from scipy.special import ndtr

    if last.all() or not last.any() or score.std() <= 1e-6 * np.abs(score).max():
        return 1.0
    error = score.std() * math.sqrt(1 / last.sum() + 1 / (~last).sum())
    return float(2 * ndtr(-abs(score[last].mean() - score[~last].mean()) / error))
