"""Whether what actions do stays the same from round to round and, where no state recurs, over time."""

import math
from statistics import NormalDist

import numpy as np

from surefoot.core.arrays import TERMINATED, Floats, Ints, group_sum, safe_divide
from surefoot.core.task import TimeStructure
from surefoot.data.features import Encoded, encode
from surefoot.data.log import Dataset, Log
from surefoot.data.splitting import in_rounds
from surefoot.diagnostics.calendar import commonest, confounding_cycle
from surefoot.diagnostics.independence import FEW_ROWS, ConditionalIndependenceTest, combine, quantile_bins
from surefoot.diagnostics.result import Check
from surefoot.regress.support import neighbourhoods

LEVEL = 0.002
ADVICE = "so the rounds cannot be compared. Fit on the last round alone, with its usual and trial episodes."

MIN_SHIFT = 0.1
"""In standard deviations of the outcome. A smaller one may be the neighbourhoods' own coarseness."""


def periods(log: Log) -> Ints | None:
    """For each row, the quarter of the log in which its episode began, if the log tells."""
    if log.start_time is None and log.roles.episode is None:
        return None
    return quantile_bins(log.episode if log.start_time is None else log.start_time[log.episode], 4) // 2


def drift_check(log: Log, p_value: float) -> Check:
    order = "over time" if log.start_time is not None else "from the first episode ids to the last"
    if p_value >= 0.005:
        return Check("passed", f"What an action does in a state stays the same {order}.", p_value)
    return Check(
        "failed",
        f"What an action does in a state changes {order}, so the past may not speak for the future. "
        "Fit on the latest episodes, or add what changed to --state.",
        p_value,
        "comparison",
        "time",
    )


def check_rounds(log: Dataset, timing: TimeStructure) -> Check | None:
    """A failed check, or None. Only the last round values the policy, but all rounds value the practice."""
    if not in_rounds(log) or log.last_round.all():
        return None
    if (p_value := _starts_p_value(log, timing)) < LEVEL:
        return Check(
            "failed",
            f"The last round began in better or worse states than those before, {ADVICE}",
            p_value,
            "comparison",
            "rounds",
        )
    tested = log.sample
    pair, last = (
        combine(tested.state, tested.action, timing.phase(tested.step)),
        1 * tested.last_round[tested.episode],
    )
    dependence = ConditionalIndependenceTest(tested, pair)
    if (
        dependence.testable
        and (p_value := dependence.p_value([last, combine(tested.action, last), combine(pair, last)])) < LEVEL
    ):
        return Check(
            "failed",
            f"What an action does in a state changed in the last round, {ADVICE}",
            p_value,
            "comparison",
            "rounds",
        )
    return None


def _starts_p_value(log: Log, timing: TimeStructure) -> float:
    """Each start is scored by the mean earlier return from it, so that only a shift that matters is seen."""
    last, starts, states = log.last_round, log.starts, len(log.states)
    returns = log.first_steps(timing.horizon).returns(timing.gamma)[~last]
    means = safe_divide(
        group_sum(starts[~last], returns, states), group_sum(starts[~last], None, states), returns.mean()
    )
    score = means[starts]
    error = score.std() * math.sqrt(1 / last.sum() + 1 / (~last).sum())
    if error <= 1e-12 * np.abs(score).max():
        return 1.0
    return 2 * NormalDist().cdf(-abs(score[last].mean() - score[~last].mean()) / error)


def check_nearby(log: Log, timing: TimeStructure, seed: int) -> dict[str, Check]:
    """The drift check; and the Markov check only if it fails, as passing would say little."""
    if periods(log) is None or log.episodes < FEW_ROWS:
        return {}
    surprises = _Surprises(encode(log, timing), np.random.default_rng([seed, 6]))
    time = np.arange(log.episodes) if log.start_time is None else log.start_time
    checks = {"drift": drift_check(log, surprises.p_value(np.searchsorted(np.sort(time), time)))}
    if cycle := confounding_cycle(log, surprises.p_value):
        checks["markov"] = Check("failed", *cycle, "ignorability", "calendar", True)
    return checks


class _Surprises:
    """How each row's reward, and its ending, differ from those of its cells, one in each tree."""

    def __init__(self, encoded: Encoded, rng: np.random.Generator) -> None:
        self._episode, self._data = encoded.log.episode, encoded.data
        data, self._outcomes = encoded.data, []
        for outcome in (data.reward, 1.0 * (data.next_state == TERMINATED)):
            if np.ptp(outcome) > 0:
                leaves = neighbourhoods(data, outcome, rng).walk(data.features).take(data.state, axis=1)
                cells = leaves.astype(np.int64) * data.actions + data.action
                self._outcomes.append((cells, _less_neighbours(outcome, cells) / outcome.std()))

    def p_value(self, trait: Floats | Ints) -> float:
        """For "no outcome rises or falls with this `trait` of the episodes", with Bonferroni's correction."""
        data, scores = self._data, []
        scaled = trait.astype(np.float64)[self._episode] / float(np.ptp(trait) or 1)
        for cells, surprise in self._outcomes:
            unusual = _less_neighbours(scaled, cells)
            for rows in [np.ones(data.rows), *(data.action == action for action in commonest(data.action))]:
                by_episode = group_sum(data.episode, surprise * unusual * rows, 0)
                large = abs(by_episode.sum()) > MIN_SHIFT * (unusual**2 @ rows) + 1e-9
                scores.append(abs(by_episode.sum()) / math.sqrt(by_episode @ by_episode) if large else 0.0)
        return min(1.0, len(scores) * math.erfc(max(scores) / math.sqrt(2))) if scores else 1.0


def _means(groups: Ints, values: Floats) -> Floats:
    return safe_divide(group_sum(groups, values, 0), group_sum(groups, None, 0))


def _less_neighbours(values: Floats, cells: Ints) -> Floats:
    return values - _means(cells.ravel(), np.tile(values, len(cells)))[cells].mean(axis=0)
