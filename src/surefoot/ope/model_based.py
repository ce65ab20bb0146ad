"""The estimators that rest on a Markov state."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from surefoot.core.arrays import Floats, group_sum
from surefoot.core.reducers import Span, Sums, add_up
from surefoot.core.task import Range, Task
from surefoot.data.counting import count_transitions
from surefoot.data.hashing import HashSplit, Purpose
from surefoot.data.log import Dataset, Log
from surefoot.ope.estimate import Estimate, Moments
from surefoot.ope.nuisance.tabular import ResidualTable, TabularFQE, TDResiduals, Visit
from surefoot.ope.sensitivity import exposure_of
from surefoot.policy import PolicyTable

AnyLog = TypeVar("AnyLog", bound=Dataset)


class WeightSummary(NamedTuple):
    """What an estimate stands on: sums over the rows."""

    weight: float
    squares: float
    pull_down: float
    pull_up: float
    exposed: float
    exposure: Sums

    @classmethod
    def of(cls, errors: TDResiduals) -> "WeightSummary":
        weight, squares = errors.weight, errors.weight**2
        pulls = (float(squares @ room.clip(0)) for room in (errors.room_below, errors.room_above))
        exposed = float(weight @ (1 - errors.propensity))
        return cls._make([float(weight.sum()), float(squares.sum()), *pulls, exposed, exposure_of(errors)])

    @property
    def leverage(self) -> Range:
        weight = max(self.weight, 1e-300)
        return self.pull_down / weight, self.pull_up / weight

    @property
    def effective_rows(self) -> float:
        return self.weight**2 / self.squares if self.squares > 0 else 0.0


@dataclass(frozen=True, eq=False)
class Modelled:
    estimate: Estimate
    weight_summary: WeightSummary
    unseen: float
    """The expected number of decisions of an episode, discounted, that the log has no row for."""


def model_based(log: Dataset, policy_table: PolicyTable, task: Task) -> Modelled:
    """The policy's value in the log's own model, with the delta method's variance."""
    fqe, unseen = TabularFQE(log, policy_table, task), np.zeros(3)
    table = fqe.errors(fqe.counts, _tallying_unseen(fqe, unseen))
    moments, weight_summary, squares = log.total(partial(_error_sums, table, _from_start(fqe, log)))
    _, influence, by_episodes = moments.combined(rows=moments.n, start=moments.n)
    # Rows of an episode are uncorrelated in a Markov model, but few models are quite that.
    by_rows, of_errors, freedom, thin = squares
    by_rows += moments.n * moments.mean_square("start")
    # Each pair's variance gets one row's worth of the typical one, as a pair seen once shows none.
    variance = max(by_episodes, by_rows) + thin * of_errors / max(freedom, 1)
    bias_bound = float(unseen[1]), float(unseen[2])
    estimate = Estimate(fqe.value, influence, float(variance), weight_summary.leverage, bias_bound)
    return Modelled(estimate, weight_summary, float(unseen[0]))


def marginalised_doubly_robust(folds: list[tuple[TabularFQE, Dataset]], like: Estimate) -> Estimate:
    """Each fold corrects the other's model with occupancy ratios (Kallus and Uehara 2020)."""

    def corrected(fqe: TabularFQE, log: Dataset) -> Moments:
        table = fqe.errors(count_transitions(log, fqe.timing), fqe.visits())
        value, n, from_start = fqe.value, log.episodes, _from_start(fqe, log)

        def of_part(part: Log) -> Moments:
            influence = _by_episode(part, *table.rows(part)) + from_start[part.starts]
            return Moments.of(part, value=value + n * influence)

        return log.total(of_part)

    estimate = Estimate.mean(add_up(corrected(*fold) for fold in folds), Span(0, 0), value=1)
    # Ratios and values from one thin fold err together. The distance from `like` shows by how much.
    gap = estimate.value - like.value
    bias_bound = like.bias_bound[0] + max(gap, 0), like.bias_bound[1] + max(-gap, 0)
    variance = max(estimate.variance, like.variance)
    return replace(
        estimate, variance=variance, leverage=like.leverage, bias_bound=bias_bound, bias_in_quadrature=False
    )


def two_folds(log: Dataset, policy_table: PolicyTable, task: Task) -> list[tuple[TabularFQE, Dataset]]:
    """Two halves of the episodes, each with a critic that has not seen it; none if there is only one id."""
    hash_split = HashSplit.of(log, 0.5, Purpose.FOLDS)
    one, other = log.only(hash_split), log.only(hash_split.others)
    if not one.episodes:
        return []
    return [(TabularFQE(other, policy_table, task), one), (TabularFQE(one, policy_table, task), other)]


def as_one_action(log: AnyLog) -> tuple[AnyLog, PolicyTable]:
    """The logger as a policy: the only one there is, once the log's actions are not told apart."""
    merged = log.each(lambda part: replace(part, action=np.zeros_like(part.action), propensity=None))
    merged = replace(merged, actions=(0,), forbidden=None, roles=replace(log.roles, propensity=None))
    return merged, PolicyTable.certain(np.zeros((1, len(log.states)), dtype=np.int64), 1)


def _error_sums(table: ResidualTable, from_start: Floats, log: Log) -> tuple[Moments, WeightSummary, Floats]:
    rows, errors = table.rows(log)
    weight, error, n = errors.weight, errors.error, errors.visits
    squares = [weight**2 @ error**2, error @ error, (1 - 1 / n).sum(), weight**2 @ (1 / n)]
    moments = Moments.of(log, rows=_by_episode(log, rows, errors), start=from_start[log.starts])
    return moments, WeightSummary.of(errors), np.array(squares)


def _by_episode(log: Log, rows: np.ndarray, errors: TDResiduals) -> Floats:
    return group_sum(log.episode[rows], errors.weight * errors.error, log.episodes)


def _from_start(fqe: TabularFQE, log: Dataset) -> Floats:
    """How far an episode that starts in each state moves the value."""
    return (fqe.values(0) - fqe.value) / log.episodes * (fqe.task.fixed_starts is None)


def _tallying_unseen(fqe: TabularFQE, tally: Floats) -> Iterator[Visit]:
    """The critic's visits. `tally` gains their unseen decisions, and what those could take and add.

    An unseen action may lead to any state that was seen. From an unseen state, anything may happen.
    """
    for visit in fqe.visits():
        if len(states := np.flatnonzero(visit.unseen)):
            near = fqe.target_range(visit.step)
            far = fqe.task.ranges.continuation(fqe.timing.steps_left(visit.step))
            low, high = np.where(fqe.model(visit.step).seen[states, None], near, far).T
            values, mass = fqe.values(visit.step)[states], visit.unseen[states]
            tally += [mass.sum(), mass @ (values - low).clip(0), mass @ (high - values).clip(0)]
        yield visit
