"""A policy's value in the log's own model, with the delta method's variance."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from surefoot.core.arrays import Floats, group_sum
from surefoot.core.task import Range
from surefoot.data.log import Dataset, Log
from surefoot.ope.estimate import Estimate, Moments
from surefoot.ope.nuisance.interface import WeightSummary
from surefoot.ope.nuisance.tabular.fqe import ResidualTable, TabularFQE, Visit


@dataclass
class Unseen:
    """The decisions that a model has no row for, and how far they could move the value."""

    all_decisions: float = 0.0
    decisions: float = 0.0
    below: float = 0.0
    above: float = 0.0

    @property
    def bias_bound(self) -> Range:
        return self.below, self.above

    def tallying(self, fqe: TabularFQE, share: float = 1.0) -> Iterator[Visit]:
        """The model's visits.

        An unseen action may lead to any seen state; from an unseen one, anything may.
        """
        ranges = fqe.task.ranges
        self.below += share * fqe.endless_loss
        for visit in fqe.visits():
            self.all_decisions += share * float(visit.pairs.sum())
            if len(states := np.flatnonzero(visit.unseen)):
                near = fqe.target_range(visit.step)
                far = ranges.continuation(min(fqe.timing.steps_left(visit.step), ranges.horizon or np.inf))
                low, high = np.where(fqe.model(visit.step).seen[states, None], near, far).T
                values, mass = fqe.values(visit.step)[states], share * visit.unseen[states]
                self.decisions += float(mass.sum())
                self.below += float(mass @ (values - low).clip(0))
                self.above += float(mass @ (high - values).clip(0))
            yield visit


def plug_in_estimate(fqe: TabularFQE, log: Dataset) -> tuple[Estimate, WeightSummary, float]:
    """`fqe` is the model of `log`. Also what the estimate stands on, and its unseen decisions."""
    unseen = Unseen()
    table = fqe.errors(fqe.counts, unseen.tallying(fqe))
    from_start = (fqe.values(0) - fqe.value) / log.episodes * (fqe.task.fixed_starts is None)
    moments, weights, squares = log.total(partial(_error_sums, table, from_start))
    _, influence, by_episodes = moments.combined(rows=moments.n, start=moments.n)
    # Rows of an episode are uncorrelated in a Markov model, but few models are quite that.
    by_rows, of_errors, freedom, thin = squares
    by_rows += moments.n * moments.mean_square("start")
    # Each pair's variance gets one row's worth of the typical one, as a pair seen once shows none.
    variance = max(by_episodes, by_rows) + thin * of_errors / max(freedom, 1)
    estimate = Estimate(fqe.value, influence, by_episodes, weights.leverage, unseen.bias_bound)
    return estimate.widened(float(variance) - by_episodes), weights, unseen.decisions


def _error_sums(table: ResidualTable, from_start: Floats, log: Log) -> tuple[Moments, WeightSummary, Floats]:
    rows, errors = table.rows(log)
    weight, error, n = errors.weight, errors.error, errors.visits
    squares = [weight**2 @ error**2, error @ error, (1 - 1 / n).sum(), weight**2 @ (1 / n)]
    by_episode = group_sum(log.episode[rows], weight * error, log.episodes)
    moments = Moments.of(log, rows=by_episode, start=from_start[log.starts])
    return moments, WeightSummary.of(errors), np.array(squares)
