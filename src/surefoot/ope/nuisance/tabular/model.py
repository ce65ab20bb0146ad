"""The nuisance model of a log whose states recur. Everything in it is summed by partition."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from surefoot.core.arrays import Floats, group_sum
from surefoot.core.reducers import Sums, add_up
from surefoot.core.task import Task
from surefoot.data.counting import count_transitions
from surefoot.data.log import Dataset, Log
from surefoot.data.splitting import KFold
from surefoot.mdp.empirical import Counts
from surefoot.ope.estimate import Moments
from surefoot.ope.nuisance.interface import (
    NoEstimateError,
    Nuisances,
    Policies,
    RowValues,
    Scoring,
    WeightSummary,
)
from surefoot.ope.nuisance.tabular.fqe import ResidualTable, TabularFQE
from surefoot.ope.nuisance.tabular.plug_in import Unseen, plug_in_estimate
from surefoot.ope.nuisance.tabular.propensity import CountedPropensities
from surefoot.policy import PolicyTable


@dataclass(frozen=True, eq=False)
class _Fold:
    """What scores one fold's episodes."""

    policy: PolicyTable
    propensities: CountedPropensities | None
    fqe: TabularFQE | None = None
    residuals: ResidualTable | None = None
    episodes: int = 0

    def score(self, scoring: Scoring, log: Log) -> Moments:
        chosen = self.policy.probability(log.step if self.policy.n_stages > 1 else 0, log.state, log.action)
        propensity = self.propensities.of_rows(log) if self.propensities else log.probabilities
        return scoring(log, chosen / np.maximum(propensity, 1e-300), self._values(log))

    def summary(self, log: Log) -> WeightSummary:
        assert self.residuals
        return WeightSummary.of(self.residuals.rows(log)[1])

    def _values(self, log: Log) -> RowValues | None:
        if self.fqe is None or self.residuals is None:
            return None
        (rows, found), (density_ratio, residual) = self.residuals.rows(log), np.zeros((2, log.rows))
        density_ratio[rows], residual[rows] = self.episodes * found.weight, found.error
        own = self.fqe.task.fixed_starts is None
        start = self.fqe.values(0)[log.starts] if own else np.full(log.episodes, self.fqe.value)
        taken, future = self.fqe.along(log)
        return RowValues(start, log.reward + future - taken, density_ratio, residual)


@dataclass(frozen=True, eq=False)
class TabularModel:
    log: Dataset
    task: Task
    folds: KFold

    def fit(self, policies: Policies, with_values: bool) -> Nuisances:
        stages = max(policy.n_stages for policy in policies)
        counted = None if self.log.has_propensities else CountedPropensities.of(self.log, stages)
        if len(policies) > 1:
            return self._cross_fit(policies, counted)
        fqe, whole = self._fqe(policies[0]), _Fold(policies[0], counted)
        estimate, weights, unseen = plug_in_estimate(fqe, self.log)
        if with_values and self.folds.count > 1:
            nuisances = self._cross_fit([policies[0]] * self.folds.count, counted)
            return replace(nuisances, direct=estimate, weights=weights, unseen=unseen)
        score = partial(_score, [(self.log, whole)])
        return Nuisances(
            score, fqe.value, weights, weights.weight, unseen, (0, 0), direct=estimate, endless=fqe.endless
        )

    def value_in_sample(self, policy: PolicyTable) -> float:
        return self._fqe(policy).value

    def rough_values(self, policies: Policies) -> list[float]:
        return [self._fqe(policy).value for policy in policies]

    def _fqe(self, policy: PolicyTable) -> TabularFQE:
        return TabularFQE(self._counts, self.log.stats.starts, policy, self.task)

    @cached_property
    def _counts(self) -> list[Counts]:
        return count_transitions(self.log, self.task.timing)

    @cached_property
    def _parts(self) -> list[tuple[Dataset, list[Counts], Sums]]:
        """Each fold's episodes, their counts and their starts."""
        tests = map(self.log.only, self.folds.choices())
        return [(test, count_transitions(test, self.task.timing), test.stats.starts) for test in tests]

    def _cross_fit(self, policies: Policies, counted: CountedPropensities | None) -> Nuisances:
        scored, unseen, plug_in, endless = [], Unseen(), 0.0, False
        for fold, (policy, (test, counts, _)) in enumerate(zip(policies, self._parts)):
            if test.episodes == self.log.episodes:
                raise NoEstimateError("all the episodes belong together, so none is left to judge on")
            if test.episodes:
                training = add_up(part[1:] for other, part in enumerate(self._parts) if other != fold)
                fqe, share = (
                    TabularFQE(*training, policy, self.task, shrunk=True),
                    test.episodes / self.log.episodes,
                )
                residuals = fqe.errors(counts, unseen.tallying(fqe, share), pooled=True)
                scored.append((test, _Fold(policy, counted, fqe, residuals, self.log.episodes)))
                plug_in, endless = plug_in + share * fqe.value, endless or fqe.endless

        score = partial(_score, scored)
        weights = add_up(test.total(fold.summary) for test, fold in scored)
        return Nuisances(
            score,
            plug_in,
            weights,
            unseen.all_decisions,
            unseen.decisions,
            unseen.bias_bound,
            endless=endless,
        )


def _score(folds: list[tuple[Dataset, _Fold]], scoring: Scoring) -> Moments:
    return add_up(test.total(partial(fold.score, scoring)) for test, fold in folds)


def tabular_tails(log: Dataset, only_action: PolicyTable, task: Task, settled: int) -> "_TabularTails":
    """`log` has one action. The model is that of its rows from the step `settled` on."""
    counts = count_transitions(log, task.timing, first_step=settled)
    starts = log.total(partial(_open_ends, task, settled))
    fqe = TabularFQE(counts, starts, only_action, task)
    return _TabularTails(fqe, fqe.errors(counts, fqe.visits()), float(starts.n.sum()), settled)


@dataclass(frozen=True, eq=False)
class _TabularTails:
    fqe: TabularFQE
    residuals: ResidualTable
    mass: float
    settled: int

    def __call__(self, part: Log) -> tuple[Floats, Floats]:
        last, task = part.offsets[1:] - 1, self.fqe.task
        going = ~part.ended & (part.lengths < (task.timing.horizon or np.inf))
        tails = task.gamma ** (part.lengths - 1) * self.fqe.along(part)[1][last] * going
        rows, found = self.residuals.rows(part)
        errors = self.mass * found.weight * found.error * (part.step[rows] >= self.settled)
        return tails, group_sum(part.episode[rows], errors, part.episodes)


def _open_ends(task: Task, settled: int, log: Log) -> Sums:
    """The last states of cut-off episodes, each with the discount of what follows it."""
    going = ~log.ended & (log.lengths < (task.timing.horizon or np.inf))
    return Sums.of(log.state[log.offsets[1:] - 1], n=np.maximum(going * task.gamma**log.lengths, 1e-300))
