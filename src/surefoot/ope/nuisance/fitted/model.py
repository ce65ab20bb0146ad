"""The nuisance model of a log with real-valued or mixed states, and its margin for bias.

The doubly robust estimate is off by the product of the errors of Q and of the weights. Two things measure
that. The features that the weights fail to balance, priced by Q's posterior, add to the variance. And the
whole fit is repeated with a third of the episodes to learn from: if the estimate moved on the way from a
third to all, it may be as far again from the truth, either way.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Bools, Floats, group_sum, safe_divide
from surefoot.core.parallel import fit_in_threads
from surefoot.core.settings import Models
from surefoot.core.task import Task
from surefoot.data.hashing import HashSplit, Purpose
from surefoot.data.log import Log
from surefoot.data.splitting import KFold
from surefoot.ope.estimate import Moments, reach_of
from surefoot.ope.nuisance.fitted.actions import ActionCodes
from surefoot.ope.nuisance.fitted.basis import Columns
from surefoot.ope.nuisance.fitted.cases import Cases
from surefoot.ope.nuisance.fitted.fqe import LinearFQE, PhaseFit, StationarySystem
from surefoot.ope.nuisance.fitted.selection import FeatureLearner
from surefoot.ope.nuisance.fitted.target import Target
from surefoot.ope.nuisance.interface import (
    Imbalance,
    NoEstimateError,
    Nuisances,
    Policies,
    RowValues,
    Scoring,
    WeightSummary,
)
from surefoot.ope.sensitivity import TDResiduals
from surefoot.policy import PolicyTable

SMALLER_SHARE = 1 / 3
NOISE_SHARE = 0.5
"""Of the move's variance.

Taking off all of it would hide half of the biases that are as large as the noise.
"""
ENDLESS = 30
"""A policy whose episodes seem this many times longer than the longest logged one is not seen to end."""
THREADED_ROWS = 3_000


class OutOfFold(NamedTuple):
    """Arrays have an entry for each row of `Cases`, from the model of that row's own fold."""

    start: Floats
    """V(s₀), for each episode."""
    ratio: Floats
    propensity: Floats
    td_error: Floats
    density_ratio: Floats
    correction: Floats
    visits: Floats
    weights: Floats
    """Those two are means over the folds' models, and the first is for every case."""
    model_variance: float
    unsupported: float
    unsupported_reach: float

    @property
    def value(self) -> float:
        return float(self.start.mean() + self.correction.sum() / len(self.start))


class RidgeSystems:
    """The features and ridge systems learned from some of the rows. They serve any policy."""

    def __init__(self, learner: FeatureLearner) -> None:
        self.features, self.gamma, self.folds = learner.learn(), learner.gamma, learner.folds
        self.cases, self.fold = self.features.cases, learner.fold
        self.phases = [
            PhaseFit(self.features, phase.rows, self.fold, self.folds, learner.teaches)
            for phase in self.cases.phases
        ]

    def models(self, policies: Policies, horizon: int | None) -> list[LinearFQE]:
        """One for each fold."""
        targets = [Target(self.features, policy) for policy in policies]
        moments = [None if horizon else StationarySystem.of(self.phases[0], target) for target in targets]
        return [
            LinearFQE(self.phases, targets[own], fold, self.gamma, horizon, moments[own])
            for fold in range(self.folds)
            for own in [fold % len(targets)]
        ]

    def out_of_fold(self, policies: Policies, horizon: int | None) -> OutOfFold:
        cases, log, models = self.cases, self.cases.log, self.models(policies, horizon)
        mass, fold_of_row = (
            group_sum(cases.starts, None, len(cases)) / len(cases.starts),
            self.fold[: cases.rows],
        )
        fold_of_episode = self.fold[np.flatnonzero(cases.step[: cases.rows] == 0)]
        start, visits = np.zeros(log.episodes), np.zeros(len(cases))
        ratio, td_error, density_ratio, correction, weights = np.zeros((5, cases.rows))
        imbalance, lacking, visited = [0 * phase.variances for phase in self.phases], np.zeros(2), None
        for fold, model in enumerate(models):
            own, episodes = fold_of_row == fold, fold_of_episode == fold
            visited = model.visits(mass) if visited is None or len(policies) > 1 else visited
            found, share, first = model.residuals(visited), episodes.mean(), model.values(0)
            start[episodes] = first[cases.starts[episodes]] if cases.starts[0] < cases.rows else first @ mass
            ratio[own], td_error[own] = found.ratio[own], found.td_error[own]
            density_ratio[own], correction[own] = visited.density_ratio[own], found.correction[own]
            visits, weights = visits + share * visited.mass, weights + share * visited.density_ratio
            imbalance = [total + share * part for total, part in zip(imbalance, visited.imbalance)]
            lacking += share * np.array([sum(visited.unsupported), found.unsupported_reach])
        # A learned policy agrees with its own training rows more often than with others.
        scale = log.episodes * float(np.clip(weights.sum() / max(density_ratio.sum(), 1e-300), 0.5, 2))
        variance = 0.0
        for phase, gap in zip(self.phases, imbalance):
            noise = phase.weight @ td_error[phase.rows] ** 2 / max(phase.weight.sum(), 1e-9)
            variance += float(noise * (gap @ phase.inverses[0] @ gap))
        found_rows = ratio, models[0].target.propensity, td_error, scale * density_ratio, scale * correction
        return OutOfFold(start, *found_rows, visits, weights, variance, *lacking.tolist())


@dataclass(frozen=True, eq=False)
class FittedModel:
    log: Log
    task: Task
    folds: KFold
    models: Models
    first_step: int = 0
    """As `Cases` has it."""

    def fit(self, policies: Policies, with_values: bool = True) -> Nuisances:
        cases, horizon = self.cases, self.task.timing.horizon
        found, smaller = self._both(policies, horizon)
        if endless := self._is_endless(found):
            if self.task.ranges.going[0] < 0:
                raise NoEstimateError("the log never shows its episodes ending, and their losses could go on")
            found, smaller = self._both(policies, self.task.ranges.horizon)
        moved, reach = self._beyond_chance(found, smaller), found.unsupported_reach
        residual = safe_divide(found.correction * np.sign(found.density_ratio), np.abs(found.density_ratio))
        by_row = map(cases.in_log_order, (found.td_error, found.density_ratio, residual))
        values = RowValues(found.start, *by_row)
        return Nuisances(
            partial(_score, cases.log, cases.in_log_order(found.ratio), values),
            plug_in=float(found.start.mean()),
            weights=self._summary(found, residual),
            decisions=float(found.visits.sum()),
            unseen=found.unsupported,
            bias_bound=(moved + reach, moved + reach),
            model_variance=found.model_variance,
            endless=endless,
            imbalance=self._imbalance(found),
        )

    def value_in_sample(self, policy: PolicyTable) -> float:
        found = self._fits[0].out_of_fold([policy], self.task.timing.horizon)
        return (
            self._fits[0].out_of_fold([policy], self.task.ranges.horizon)
            if self._is_endless(found)
            else found
        ).value

    def _is_endless(self, found: OutOfFold) -> bool:
        return self.task.open_ended and not 0.5 < found.weights.sum() < ENDLESS * (
            self.task.ranges.horizon or 0
        )

    def rough_values(self, policies: Policies) -> list[float]:
        horizon = self.task.timing.horizon or self.task.ranges.horizon
        return [
            float(self._fits[0].models([policy], horizon)[0].values(0)[self.cases.starts].mean())
            for policy in policies
        ]

    @cached_property
    def cases(self) -> Cases:
        cases = Cases.of(self.log, self.task, self.first_step)
        if self.folds.count < 2:
            raise NoEstimateError("there are too few independent episodes to check a model on")
        if not cases.censoring_weight.any():
            raise NoEstimateError("no row of the log shows what followed it")
        return cases

    def learn(self, teaches: Bools) -> RidgeSystems:
        fold = self.folds.fold_of(self.cases.log)[self.cases.episode]
        codes, gamma = ActionCodes(self.cases), self.task.gamma
        return RidgeSystems(
            FeatureLearner(self._columns, codes, gamma, fold, self.folds.count, teaches, self.models)
        )

    @cached_property
    def _columns(self) -> Columns:
        return Columns.of(self.cases)

    @cached_property
    def _fits(self) -> list[RidgeSystems]:
        cases, _ = self.cases, self._columns.additive
        third = HashSplit.of(cases.log, SMALLER_SHARE, Purpose.REFIT)(cases.log)[cases.episode[: cases.rows]]
        return fit_in_threads(self.learn, [np.ones(cases.rows, dtype=np.bool_), third], self._threads)

    @property
    def _threads(self) -> int:
        return 1 + (self.log.rows >= THREADED_ROWS)

    def _both(self, policies: Policies, horizon: int | None) -> list[OutOfFold]:
        return fit_in_threads(lambda fit: fit.out_of_fold(policies, horizon), self._fits, self._threads)

    def _beyond_chance(self, found: OutOfFold, smaller: OutOfFold) -> float:
        """How far the estimate moved, less the part that is noise, which the scores' variance already has."""
        episode = self.cases.episode[: self.cases.rows]
        moves = (
            found.start
            - smaller.start
            + group_sum(episode, found.correction - smaller.correction, len(found.start))
        )
        return float(np.sqrt(max(moves.mean() ** 2 - NOISE_SHARE * moves.var() / len(moves), 0)))

    def _summary(self, found: OutOfFold, residual: Floats) -> WeightSummary:
        known = self.cases.censoring_weight > 0
        down, up = (np.full(len(residual), side) for side in reach_of(found.td_error[known]))
        weight, visits = np.abs(found.density_ratio) / self.log.episodes, np.full(len(residual), np.inf)
        return WeightSummary.of(TDResiduals(weight, residual, visits, down, up, found.propensity))

    def _imbalance(self, found: OutOfFold) -> Imbalance | None:
        """Negative weights are extrapolation, so only the positive ones count."""
        linear, positive = self._columns.linear, found.weights.clip(0)
        if not (positive.any() and self._columns.names):
            return None
        gap = found.visits @ linear / found.visits.sum() - positive @ linear[: len(positive)] / positive.sum()
        sizes = (np.abs(gap) / np.maximum(linear.std(axis=0), 0.3))[: len(self._columns.names)]
        return Imbalance(
            self._columns.names[int(sizes.argmax())],
            float(sizes.max()),
            positive.sum() ** 2 / (positive @ positive),
        )


def _score(log: Log, ratio: Floats, values: RowValues, scoring: Scoring) -> Moments:
    return scoring(log, ratio, values)


def fitted_tails(model: FittedModel, only_action: PolicyTable) -> "_FittedTails":
    """`model` is of a log with one action."""
    late, whole = model.cases, replace(model.cases, first_step=0)
    fit, step, log = model.learn(late.step[: late.rows] >= late.first_step), late.step, late.log
    # A cut-off row gives way to V of its state. So do endings, as far as they are thinned.
    replaced = np.zeros(len(late))
    replaced[: late.rows] = 1 - whole.censoring_weight
    replaced[late.following[late.following >= late.rows]] = 1
    mass = replaced * model.task.gamma**step * (step < (model.task.timing.horizon or np.inf))
    tails, errors = np.zeros(len(late)), np.zeros(late.rows)
    models = fit.models([only_action], model.task.timing.horizon)
    visited = models[0].visits(mass)
    for fold, fqe in enumerate(models):
        own = fit.fold == fold
        tails[own], errors[own[: late.rows]] = (
            fqe.own_values()[own],
            fqe.residuals(visited).correction[own[: late.rows]],
        )
    tails[: late.rows] -= late.reward
    rows = late.episode[: late.rows]
    return _FittedTails(
        group_sum(late.episode, mass * tails, log.episodes), group_sum(rows, errors, log.episodes)
    )


@dataclass(frozen=True, eq=False)
class _FittedTails:
    tails: Floats
    errors: Floats

    def __call__(self, part: Log) -> tuple[Floats, Floats]:
        return self.tails, self.errors
