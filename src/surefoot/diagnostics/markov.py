"""Whether the state holds all that matters; if not, what it lacks, and whether the decisions went by that."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Floats, Ints, changes, group_sum, stable_order
from surefoot.data.history import MAX_HISTORY, lagged, remembered
from surefoot.data.log import Log
from surefoot.diagnostics.covariance import Candidate
from surefoot.diagnostics.independence import ConditionalIndependenceTest, combine, depth_of, quantile_bins
from surefoot.diagnostics.regressions import StateRegressions, innovation, tamed
from surefoot.diagnostics.result import Breaks, Cause, Check
from surefoot.diagnostics.subject import Subject
from surefoot.diagnostics.time_structure import step_contexts
from surefoot.ingest.history import with_history
from surefoot.regress.mars import flags_of, label_codes, standardised

LEVEL = 0.004
LAX_LEVEL = 0.05
"""For what is asked of a state that has already failed, where a miss would let a bias through."""
MARGIN = 0.06
"""A partial correlation that explains a third of a percent of what the state leaves unexplained."""
PROPENSITY_MARGIN = 0.1
"""Wider, since a propensity is as a rule the very function of the state that the fits find hardest."""
LAGS = 2
"""How many steps are looked at one by one, and how many more are tried as a remedy."""
MEMORY = 20
"""The rows over which earlier outcomes and actions are averaged."""
NAMED = 3
LUCK, HABIT, START = (
    "the episode's earlier outcomes",
    "the episode's earlier actions",
    "the episode's first state",
)


class Lack(NamedTuple):
    """The outcome of a test of the state."""

    p_value: float
    cause: Cause = "history"
    names: tuple[str, ...] = ()


def check_markov(subject: Subject) -> Check:
    lack = _test(subject)
    if lack is None:
        if not depth_of(subject.log).any():
            return Check("untested", "No row has a past to test the state against.")
        return Check("untested", "The log is too thin to test whether the state holds all that matters.")
    if lack.p_value >= LEVEL:
        return Check("passed", "Given the state, the past does not predict what happens next.", lack.p_value)
    if lack.cause == "propensity":
        message = (
            "The state leaves out something that matters: rows with the same state and action turn out "
            "differently depending on their propensity. Add to --state whatever the decisions went by."
        )
        return Check("failed", message, lack.p_value, "ignorability", "propensity", True)
    sways = _sways_actions(subject, lack.names)
    breaks: Breaks = "ignorability" if sways else "model"
    if lack.cause == "step":
        message = (
            "The state leaves out something that matters: outcomes depend on the step. Add it to --state."
        )
        return Check("failed", message, lack.p_value, breaks, "step", sways)
    history, remedy = _remedy(subject)
    columns = [name for name in lack.names if name not in (LUCK, HABIT, START)]
    said = [_in_words(name) if name in columns else name for name in lack.names]
    message = (
        "The state leaves out something that matters: rows with the same state and action turn out "
        f"differently depending on their history ({'; '.join(said)}). "
        + ("The past also sways the decisions. " if sways else "The decisions show no sign of going by it. ")
        + remedy
    )
    return Check("failed", message, lack.p_value, breaks, "history", sways, columns, history)


def _in_words(lagged_name: str) -> str:
    name, _, lag = lagged_name.removesuffix("]").rpartition("[-")
    return f'the previous "{name}"' if lag == "1" else f'"{name}" {lag} steps before'


def _remedy(subject: Subject) -> tuple[int | None, str]:
    log = subject.log
    if log.bare_transitions:
        return None, "Add to --state the columns that the decisions went by, or try --history."
    tried = range(
        log.roles.history + 1, min(log.roles.history + LAGS + 1, MAX_HISTORY + 1, log.stats.longest)
    )
    for history in tried:
        if _is_mended(Subject(with_history(subject.regressions.log, history), subject.timing, subject.seed)):
            return history, f"--history {history} mends it, by adding that past to the state."
    partly = f"--history {tried[-1]} helps, but older rows still tell more. " if tried else ""
    return None, f"{partly}Add to --state what sets one episode apart, or a running mean of its rewards."


def _is_mended(subject: Subject) -> bool:
    if subject.exact is None:
        fits = subject.regressions
        return not fits.any_outcome_below(LAX_LEVEL, _past(fits), fits.along)
    lack = _test_exact(subject, subject.exact)
    return lack is None or lack.p_value >= LAX_LEVEL or lack.cause != "history"


def _test(subject: Subject) -> Lack | None:
    return _test_fitted(subject.regressions) if subject.exact is None else _test_exact(subject, subject.exact)


def _sways_actions(subject: Subject, names: tuple[str, ...]) -> bool:
    """The parts of the past that are named as lacking, and a lasting habit, are the first suspects."""
    if subject.exact is None:
        fits = subject.regressions
        past = [candidate._replace(margin=MARGIN / 3) for candidate in _past(fits)]
        sampling, named = replace(fits.along, follows=None), [c for c in past if c.name in (*names, HABIT)]
        return any(
            finding.p_value < level
            for some, level in ((named, LAX_LEVEL), (past, LEVEL))
            for finding in fits.predicts_actions(some, sampling)
        )
    log = subject.log
    arm = 0 * log.state if log.arm is None else log.arm[log.episode]
    state = combine(log.state, subject.timing.phase(log.step), arm)
    summaries = [*_summaries(log, subject.exact.luck).values(), quantile_bins(log.step, 8)]
    contexts = [*summaries, *(combine(state, summary) for summary in summaries)]
    return ConditionalIndependenceTest(log, state, of_actions=True).p_value(contexts) < LAX_LEVEL


def _own_names(log: Log) -> tuple[str, ...]:
    """The state's columns, less those that hold its history."""
    if not log.roles.history:
        return log.states.names
    return log.states.names[: len(remembered(log.states.columns, log.roles.history)) - 2]


def _test_fitted(fits: StateRegressions) -> Lack | None:
    log, found = fits.log, []
    if fits.depth.any():
        found = fits.predicts_outcomes(_past(fits), fits.along)
    failed = sorted((f for f in found if f.p_value < LEVEL), key=lambda finding: -finding.correlation)
    if not failed and log.propensity is not None and np.ptp(log.propensity) > 0.02:
        odds = Candidate(
            "", standardised(np.log(log.propensity / (1.01 - log.propensity))), PROPENSITY_MARGIN
        )
        for finding in fits.predicts_outcomes([odds], fits.across):
            if finding.p_value < LEVEL / 4:
                return Lack(finding.p_value, "propensity")
    return Lack(found[0].p_value, "history", tuple(f.name for f in failed[:NAMED])) if found else None


def _past(fits: StateRegressions) -> list[Candidate]:
    log, depth = fits.log, fits.depth
    columns: list[tuple[str, Floats]] = []
    for name, column, values in zip(_own_names(log), log.states.columns, log.states.values.T):
        own = values[log.state]
        if column.labels is not None:
            columns += [(name, 1.0 * flag) for flag in flags_of(label_codes(own), NAMED)]
        elif not (blank := np.isnan(own)).all():
            columns.append((name, standardised(np.where(blank, np.median(own[~blank]), own))))
    taken = [standardised(choice) for choice in fits.choices]
    others = [*((log.roles.action, choice) for choice in taken), (log.roles.reward, standardised(log.reward))]
    found, first = [], log.roles.history + 1
    for lag in range(first, min(first + LAGS, depth.max() + 1)):
        for name, values in columns:
            # The state already holds a nearer value, so only the change from that is news.
            change = tamed(innovation(lagged(values, depth, lag), np.roll(values, first - 1)))
            # Where the middle is best, what counts is whether the column was moving toward it.
            shapes = (change, change * values.clip(-2, 2)) if lag == first else (change,)
            found += [Candidate(f"{name}[-{lag}]", shape, MARGIN) for shape in shapes]
        found += [Candidate(f"{name}[-{lag}]", lagged(values, depth, lag), MARGIN) for name, values in others]
    # A hidden trait shows as lasting luck, perhaps with some actions only.
    for outcome in fits.outcomes.values():
        luck = outcome.residual.clip(*np.array([-3, 3]) * outcome.residual.std())
        found.append(Candidate(LUCK, _recent_mean(luck, depth), MARGIN))
        found += [Candidate(LUCK, _recent_mean(luck * choice, depth), MARGIN) for choice in taken]
    found += [Candidate(HABIT, _recent_mean(choice, depth), MARGIN) for choice in taken]
    return [c for c in found if np.nanmax(c.values) - np.nanmin(c.values) > 1e-4]


def _recent_mean(values: Floats, depth: Ints) -> Floats:
    before, count = np.append(0, np.cumsum(values, dtype=np.float64)), np.minimum(depth, MEMORY)
    return np.asarray((before[:-1] - before[np.arange(len(values)) - count]) / np.where(count, count, np.nan))


def _test_exact(subject: Subject, test: ConditionalIndependenceTest) -> Lack | None:
    log, pair = subject.log, subject.pair
    contexts: dict[Cause, list[Ints]] = {"history": _histories(log, pair, test.luck)}
    if contexts["history"] and subject.timing.horizon is None and not log.bare_transitions:
        contexts["step"] = step_contexts(log, pair)  # elsewhere the step has been dealt with
    if propensities_vary(log, pair):
        probability = quantile_bins(log.probabilities, 4)
        contexts["propensity"] = [combine(log.action, probability), combine(pair, probability)]
    count = sum(map(len, contexts.values()))
    if not count or not test.testable:
        return None
    p_values = {
        cause: min(test.p_value(some) * count / len(some), 1.0) for cause, some in contexts.items() if some
    }
    cause = min(p_values, key=lambda cause: p_values[cause])
    if cause != "history" or p_values[cause] >= LEVEL:
        return Lack(p_values[cause], cause)
    alone = {
        name: test.p_value([combine(log.action, summary), combine(pair, summary)])
        for name, summary in _summaries(log, test.luck).items()
    }
    best, *others = sorted(alone, key=lambda name: alone[name])[:NAMED]
    return Lack(p_values[cause], cause, (best, *(name for name in others if alone[name] < LEVEL)))


def _summaries(log: Log, luck: Floats) -> dict[str, Ints]:
    """Each part of the past alone, by name."""
    follows = depth_of(log) > 0
    rows = {
        name: label_codes(values)[log.state] for name, values in zip(log.states.names, log.states.values.T)
    }
    rows = {name: rows[name] for name in _own_names(log)}
    rows |= {log.roles.action: log.action, log.roles.reward: quantile_bins(log.reward, 3)}
    lag = log.roles.history + 1
    found = {
        f"{name}[-{lag}]": (np.roll(codes, lag) + 1) * (depth_of(log) >= lag) for name, codes in rows.items()
    }
    if follows.any() and not log.bare_transitions:
        found[START] = log.starts[log.episode]
        found[LUCK] = combine(*(quantile_bins(_earlier(part, log.episode), 3) for part in luck))
    return found


def _histories(log: Log, pair: Ints, luck: Floats) -> list[Ints]:
    """Summaries of what came before each row."""
    if not (follows := depth_of(log) > 0).any():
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
    """Whether the behaviour policy knew something besides the state."""
    if log.propensity is None:
        return False
    mean = group_sum(pair, log.propensity, pair.max() + 1)[pair] / np.bincount(pair)[pair]
    return bool((np.abs(log.propensity - mean) > 0.02 * mean).any())
