"""What the state predicts: the reward, the ending, the worth of the next state, and the action."""

from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np

from surefoot.core.arrays import TERMINATED, Floats, Ints, factorize, splitmix64
from surefoot.core.task import TimeStructure
from surefoot.data.log import Log
from surefoot.data.terms import state_terms, step_terms, with_action
from surefoot.diagnostics.covariance import Candidate, CovarianceTest, Finding, Sampling
from surefoot.diagnostics.independence import TESTED_ACTIONS, clusters_of, depth_of
from surefoot.regress.mars import AdaptiveBasis, Dictionary, flags_of, standardised

MAX_ROWS, MAX_CELLS = 40_000, 600_000
"""Of rows, and of rows times columns. With more, a test could only find what lies inside its margin."""
MIN_EPISODES = 200
"""Long episodes are cut short before fewer than this are taken."""
STRETCH = 50
"""Rows of one episode that count as a cluster where, if the state is Markov, each row is one."""
MIN_EVENTS = 10
LOOK_AHEAD, LOOK_DISCOUNT = 12, 0.85
"""A state's worth is told by the rewards that soon follow. Later ones add mostly noise."""
WORTH_TERMS = 12


def bounded(log: Log, seed: int) -> Log:
    """Random episodes, in their own order, with few enough rows to regress on."""
    most = min(MAX_ROWS, MAX_CELLS // (len(log.states.columns) + 2))
    if log.rows <= most:
        return log
    unit = (
        np.arange(log.episodes, dtype=np.uint64) // np.uint64(STRETCH)
        if log.bare_transitions
        else log.episode_key
    )
    order = np.argsort(splitmix64(splitmix64(unit) ^ np.uint64(seed % 2**64)), kind="stable")
    count = max(int(np.searchsorted(np.cumsum(log.lengths[order]), most)), MIN_EPISODES)
    some = log.take(np.sort(order[:count]))
    return some.first_steps(int(np.searchsorted(np.cumsum(np.bincount(some.step)), most)) + 1)


class StateRegressions:
    """Each is fitted when first needed. The step counts as a part of the state."""

    def __init__(self, log: Log, timing: TimeStructure, seed: int) -> None:
        self.timing, self.seed, self._source = timing, seed, log

    @cached_property
    def log(self) -> Log:
        return bounded(self._source, self.seed)

    @cached_property
    def depth(self) -> Ints:
        return depth_of(self.log)

    @cached_property
    def across(self) -> Sampling:
        """For a Z that whole episodes or groups may share."""
        cluster = self._stretches if self.log.bare_transitions else clusters_of(self.log)
        return Sampling(cluster, self._stretches)

    @cached_property
    def along(self) -> Sampling:
        """For a Z that is made of earlier rows."""
        cluster = self._stretches if self.log.group_key is None else clusters_of(self.log)
        return Sampling(cluster, self._stretches, self.depth > 0)

    @cached_property
    def _stretches(self) -> Ints:
        return np.cumsum(self.depth % STRETCH == 0)

    @cached_property
    def state(self) -> Dictionary:
        return state_terms(self.log) + step_terms(self.log)

    @cached_property
    def state_and_action(self) -> Dictionary:
        return with_action(self.state, self.log)

    @cached_property
    def choices(self) -> list[Floats]:
        """The action as numbers: the amount, or a flag for each of the commonest."""
        if (amount := self.log.amount) is not None:
            return [amount] if np.ptp(amount) else []
        return [1.0 * flag for flag in flags_of(factorize(self.log.action)[1], TESTED_ACTIONS)]

    @cached_property
    def worth(self) -> Floats:
        """Of each row's state, roughly, in deviations of the reward. Changes of no worth do no harm."""
        log, to_go = self.log, np.zeros(self.log.rows)
        if not self.depth.any():
            return to_go
        # Where every step pays alike, what varies is how long the episode lasts.
        reward = standardised(log.reward) if np.ptp(log.reward) else 1.0 * (log.next_state == TERMINATED)
        for lag in range(min(LOOK_AHEAD, self.depth.max() + 1)):
            to_go += LOOK_DISCOUNT**lag * np.roll(reward * (self.depth >= lag), -lag)
        target = standardised(to_go)[None]
        # Neighbouring rows share their rewards, and so are less evidence than they seem.
        overlap = min(log.rows / np.count_nonzero(self.depth == 0), LOOK_AHEAD) / 3
        basis = AdaptiveBasis(self.state, self.depth >= 0, all_linear=False)
        return np.asarray(basis.grown(target, max(overlap, 1), WORTH_TERMS).fitted(target)[0] * to_go.std())

    @cached_property
    def outcomes(self) -> dict[str, CovarianceTest]:
        log, given = self.log, self.state_and_action
        contrasts = np.array([standardised(choice) for choice in self.choices]).reshape(-1, log.rows)
        found = {}
        if np.ptp(log.reward):
            found["the reward"] = CovarianceTest(given, log.reward, contrasts)
        free = log.step + 1 != self.timing.clock
        ends = log.next_state == TERMINATED
        if MIN_EVENTS <= (ends & free).sum() <= free.sum() - MIN_EVENTS:
            found["whether the episode ends"] = CovarianceTest(given, np.where(free, ends, np.nan), contrasts)
        goes_on = np.roll(self.depth, -1) > 0
        if goes_on.sum() >= MIN_EVENTS and self.worth.std() > 1e-4:
            change = innovation(np.where(goes_on, np.roll(self.worth, -1), np.nan), self.worth)
            if np.nanstd(change) > 1e-4:
                given += Dictionary.of_numbers(self.worth)
                # Both are parts of one step's surprise, and a bias in either is measured against the whole.
                noise = found["the reward"].residual.var() / np.nanvar(change) if "the reward" in found else 0
                found["the next state"] = CovarianceTest(given, change, contrasts, float(noise))
        return found

    @cached_property
    def actions(self) -> list[CovarianceTest]:
        return self.actions_given(Dictionary())

    def actions_given(self, more: Dictionary) -> list[CovarianceTest]:
        log, given = self.log, self.state + more
        if log.arm is not None:
            given += Dictionary.of_labels(log.arm[log.episode])
        return [CovarianceTest(given, choice, np.zeros((0, log.rows), np.float32)) for choice in self.choices]

    def predicts_outcomes(self, candidates: list[Candidate], sampling: Sampling) -> list[Finding]:
        return strongest(self.outcomes.values(), candidates, sampling)

    def any_outcome_below(self, level: float, candidates: list[Candidate], sampling: Sampling) -> bool:
        """Whether `predicts_outcomes` would find a p-value below `level`. It stops at the first."""
        return any(found.p_value < level for found in _findings(self.outcomes.values(), candidates, sampling))

    def predicts_actions(self, candidates: list[Candidate], sampling: Sampling) -> list[Finding]:
        return strongest(self.actions, candidates, sampling)


def _findings(
    regressions: Collection[CovarianceTest], candidates: list[Candidate], sampling: Sampling
) -> Iterator[Finding]:
    for regression in regressions:
        yield from regression.test(candidates, sampling, len(regressions) * len(candidates))


def strongest(
    regressions: Collection[CovarianceTest], candidates: list[Candidate], sampling: Sampling
) -> list[Finding]:
    """The best finding for each name, best first."""
    best: dict[str, Finding] = {}
    findings = _findings(regressions, candidates, sampling)
    for finding in sorted(findings, key=lambda found: (found.p_value, -found.correlation)):
        best.setdefault(finding.name, finding)
    return list(best.values())


def innovation(values: Floats, current: Floats) -> Floats:
    """`values` less their regression on `current`, so that a slow column is measured by its changes."""
    known = ~np.isnan(values)
    centred = current[known] - current[known].mean()
    # A few jumps, such as resets, drag the regression's slope from 1. The usual change then tells more.
    options = values - current * (centred @ values[known] / (centred @ centred or 1)), values - current
    return min(options, key=lambda left: float(np.ptp(np.quantile(left[known], [0.1, 0.9]))))


def tamed(values: Floats) -> Floats:
    """Standardised where known, so that a few jumps do not drown the usual changes."""
    known, found = ~np.isnan(values), values.copy()
    if values[known].std() > 1e-4:
        found[known] = standardised(values[known])
    return found
