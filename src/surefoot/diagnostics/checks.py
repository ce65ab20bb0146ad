"""Tests of what the claims rest on."""

import numpy as np

from surefoot.core.arrays import Floats, Ints, changes, group_sum, safe_divide, stable_order
from surefoot.core.reducers import Span
from surefoot.core.task import TimeStructure
from surefoot.data.log import Dataset, Log
from surefoot.data.state_kind import needs_features
from surefoot.diagnostics.calendar import CALENDAR_LEVEL, association, confounding_cycle
from surefoot.diagnostics.independence import FEW_ROWS, ConditionalIndependenceTest, combine, quantile_bins
from surefoot.diagnostics.overlap import overlap_of
from surefoot.diagnostics.result import Check
from surefoot.diagnostics.stationarity import check_nearby, check_rounds, drift_check, periods
from surefoot.diagnostics.time_structure import step_contexts

__all__ = ["Check", "check_log", "propensities_vary"]

LEVEL = 0.005
"""For each of the two tests that withdraw claims, so 1% together."""
LEAK = 0.9
UNEVEN = 0.25


def check_log(log: Dataset, timing: TimeStructure, seed: int) -> dict[str, Check]:
    """The checks "markov", "drift", "leak" and "overlap", for any kind of log."""
    tested = log.sample
    pair = combine(tested.state, tested.action, timing.phase(tested.step))
    dependence = ConditionalIndependenceTest(tested, pair)
    checks = {
        "markov": _markov(tested, pair, dependence, timing),
        "drift": _drift(tested, pair, dependence),
        "leak": _leak(tested),
        "overlap": _overlap(log),
    }
    if checks["drift"].status == "untested" and needs_features(log):
        checks |= check_nearby(tested, timing, seed)
    return checks | {"drift": check_rounds(log, timing) or checks["drift"]}


def _markov(log: Log, pair: Ints, dependence: ConditionalIndependenceTest, timing: TimeStructure) -> Check:
    cycle = confounding_cycle(log, lambda trait: dependence.trend_p_value(trait[log.episode]))
    if cycle and dependence.testable:
        return Check("failed", *cycle, "ignorability", "calendar", True)
    contexts = _histories(log, pair, dependence.luck)
    if (
        contexts and timing.horizon is None and not log.bare_transitions
    ):  # elsewhere the step has been dealt with
        contexts += step_contexts(log, pair)
    if propensities_vary(log, pair) and log.propensity is not None:
        probability = quantile_bins(log.propensity, 4)
        contexts += [combine(log.action, probability), combine(pair, probability)]
    if not contexts:
        return Check("untested", "No row has a past to test the state against.")
    if not dependence.testable:
        return Check("untested", "Too few states recur to test whether the state holds all that matters.")
    return _decide(
        dependence.p_value(contexts),
        "Given the state, the past does not predict what happens next.",
        "The state leaves out something that matters: rows with the same state and action turn out "
        "differently depending on their past. Add to --state the columns that the decision makers looked at.",
    )


def _histories(log: Log, pair: Ints, luck: Floats) -> list[Ints]:
    """Summaries of what came before each row."""
    follows = (
        np.roll(log.next_state, 1) == log.state
        if log.bare_transitions and log.start_time is not None
        else log.step > 0
    )
    if not follows.any():
        return []

    def previous(values: Ints) -> Ints:
        return (np.roll(values, 1) + 1) * follows

    state, action, reward = previous(log.state), previous(log.action), previous(quantile_bins(log.reward, 3))
    contexts = [
        state,
        combine(pair, state),
        combine(log.action, action, reward),
        combine(pair, action, reward),
    ]
    if not log.bare_transitions:
        contexts.append(combine(log.action, log.starts[log.episode]))
        # A hidden trait shows as lasting luck, perhaps with one action only.
        for run in (log.episode, combine(log.episode, log.action)):
            contexts += [combine(log.action, quantile_bins(_earlier(part, run), 5)) for part in luck]
    return contexts


def _earlier(values: Floats, run: Ints) -> Floats:
    """For each row, the sum over the rows before it with the same `run`."""
    order, sums = stable_order(run), np.empty(len(values))
    before = np.cumsum(ordered := values[order]) - ordered
    firsts = np.flatnonzero(changes(run[order]))
    sums[order] = before - np.repeat(before[firsts], np.diff(firsts, append=len(run)))
    # Rounding carries a trace of the row's own value, which must not pass for its past.
    return (sums / (np.abs(values).max() or 1)).round(6)


def propensities_vary(log: Log, pair: Ints) -> bool:
    """Whether the logger knew something besides the state."""
    if log.propensity is None:
        return False
    mean = group_sum(pair, log.propensity, pair.max() + 1)[pair] / np.bincount(pair)[pair]
    return bool((np.abs(log.propensity - mean) > 0.02 * mean).any())


def _drift(log: Log, pair: Ints, dependence: ConditionalIndependenceTest) -> Check:
    if (period := periods(log)) is None:
        return Check(
            "untested", "The log does not say which rows came first, so change over time is not tested."
        )
    if not dependence.testable:
        return Check("untested", "Too few states recur to test for change over time.")
    by_period = dependence.p_value([period, combine(log.action, period), combine(pair, period)])
    if association(log.action, period) >= CALENDAR_LEVEL:
        return drift_check(log, by_period)
    # Where practice changed too, even a mild trend gives the credit to the newer action.
    place = (
        np.arange(log.episodes) if log.start_time is None else np.searchsorted(log.start_time, log.start_time)
    )
    return drift_check(log, min(1.0, 2 * by_period, 2 * dependence.trend_p_value(place[log.episode])))


def _decide(p_value: float, passed: str, failed: str) -> Check:
    return (
        Check("failed", failed, p_value, "ignorability", "history")
        if p_value < LEVEL
        else Check("passed", passed, p_value)
    )


def _leak(log: Log) -> Check:
    outcomes = {"the row's reward": log.reward}
    if log.ended.all() and log.rows > log.episodes:
        outcomes["the episode's return"] = log.returns()[log.episode]
    for column, values in zip(log.states.columns, log.states.values.T):
        if column.labels is None and np.unique(values[:1000]).size > 100:
            groups = quantile_bins(np.nan_to_num(values, nan=np.inf), 50)[log.state]
        else:
            groups = np.unique(values, return_inverse=True)[1][log.state]
        for name, outcome in outcomes.items():
            # A column that merely names the episode would seem to predict its return.
            rows = log.offsets[:-1] if outcome is not log.reward else slice(None)
            if _explained(groups[rows], outcome[rows]) > LEAK:
                return Check(
                    "failed",
                    f'State column "{column.name}" all but gives away {name}, whatever the action. If it was '
                    "recorded after the decision, take it out of --state: no real policy could use it.",
                )
    return Check("passed", "No state column gives away the outcome.")


def _explained(groups: Ints, outcome: Floats) -> float:
    """The share of variance between groups, among rows that share their group."""
    size = np.bincount(groups)
    shared = size[groups] > 1
    freedom = len(groups) - np.count_nonzero(size)
    if freedom < FEW_ROWS or np.ptp(outcome[shared]) == 0:
        return 0.0
    residual = outcome - safe_divide(group_sum(groups, outcome, len(size)), size)[groups]
    return float(1 - residual @ residual / freedom / outcome[shared].var())


def _overlap(log: Dataset) -> Check:
    coverage = overlap_of(log)
    if log.has_propensities and coverage.effective_rows < UNEVEN * log.rows:
        least = log.total(lambda part: Span.of(part.probabilities)).least
        return Check(
            "failed",
            f"Some logged actions had propensities as small as {least:.2g}: weighted by them, "
            f"the effective sample size is {coverage.effective_rows:,.0f} of {log.rows:,} rows.",
        )
    if 2 * coverage.states > log.rows:
        return Check("untested", "Too few states recur to say whether each saw several actions.")
    found = f"{coverage.rows_with_choice:.0%} of rows are in states where more than one action was tried."
    return (
        Check("passed", found)
        if coverage.rows_with_choice >= 0.5
        else Check("failed", f"Poor overlap: {found}")
    )
