"""Cross-fitted FQE on real-valued states, and its doubly robust correction (Kallus and Uehara 2020):

    value = mean V(s₀) + Σ w(s, a) · (r + γV(s′) − Q(s, a)),

where w makes the logged rows stand for the policy's own. The fit and the weights are both approximate,
and no sampling interval covers that. The correction shows how large the fit's error is, so the interval
is widened by all of it again: it holds if the weights remove at least half of that error.
`allowances` adds what the correction cannot show.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import TERMINATED, UNKNOWN_NEXT, Floats, group_sum, safe_divide
from surefoot.core.task import Range, Task
from surefoot.data.features import Encoded, encode
from surefoot.data.log import Log
from surefoot.ope.estimate import Estimate, by_group
from surefoot.ope.model_based import Modelled, WeightSummary
from surefoot.ope.nuisance.bias import past_the_edge, unfitted_confounding
from surefoot.ope.nuisance.density_ratio import NEGLIGIBLE, DensityRatio
from surefoot.ope.nuisance.propensity import estimate_propensities
from surefoot.ope.nuisance.tabular import RowValues, TDResiduals
from surefoot.policy import PolicyTable
from surefoot.regress import Auto, Forest, Goal, fitted_q_evaluation
from surefoot.regress.censoring import NextValueImputer
from surefoot.regress.fitted_q import StageFunction, expected, nearest_stage
from surefoot.regress.support import neighbourhoods


class Values(NamedTuple):
    v: Floats
    """(halves, states): V by the fit that serves each half."""
    taken: Floats
    """Q(s, a) of each row."""


class CrossFittedFQE:
    def __init__(
        self, encoded: Encoded, policy_table: PolicyTable, most_rows: int, rng: np.random.Generator
    ) -> None:
        self.encoded, self.data, self.goal, self._policy_table = (
            encoded,
            encoded.data,
            encoded.goal,
            policy_table,
        )
        self.successors, self.half = NextValueImputer(self.data), self.data.folds(2, rng)
        self.steps = None if encoded.clock else self.goal.horizon
        """How many steps count, unless the states themselves keep the time."""
        changes = np.append(True, (policy_table.index[1:] != policy_table.index[:-1]).any(axis=1))
        self._first_alike = np.maximum.accumulate(np.arange(policy_table.n_stages) * changes)
        self._probabilities = lru_cache(1)(self._probabilities_under)
        self._values, self._future = lru_cache(2)(self._values_under), lru_cache(1)(self._future_under)
        self._stages = [self._fit(self.half != half, most_rows, rng) for half in (0, 1)]

    def rule_at(self, step: int) -> int:
        """The first step whose rule holds from then until `step`."""
        return int(self._first_alike[min(step, self._policy_table.n_stages - 1)]) if self.goal.staged else 0

    def probabilities(self, step: int) -> Floats:
        return self._probabilities(self.rule_at(step))

    def values(self, step: int) -> Values:
        return self._values(*self._key(step))

    def future(self, step: int) -> Floats:
        """γV(s′) of each row, had it been met at `step`."""
        return np.zeros(self.data.rows) if step + 1 == self.steps else self._future(*self._key(step + 1))

    def errors(self, step: int) -> Floats:
        return self.data.reward + self.future(step) - self.values(step).taken

    def along(self) -> RowValues:
        """For the rows within the horizon, each at its own step."""
        step, result = self.encoded.log.step, RowValues(*np.zeros((3, self.data.rows)))
        steps = min(self.steps or 1, int(step.max()) + 1)
        for now in range(steps):
            rows = np.flatnonzero(step == now) if self.steps else np.arange(len(step))
            values = self.values(now)
            result.here[rows] = values.v[self.half[rows], self.data.state[rows]]
            result.taken[rows], result.future[rows] = values.taken[rows], self.future(now)[rows]
        return RowValues(*(part[step < (self.goal.horizon or np.inf)] for part in result))

    def _fit(self, rows: np.ndarray, most_rows: int, rng: np.random.Generator) -> tuple[StageFunction, ...]:
        rows = np.flatnonzero(rows if rows.any() else ~rows)
        if len(rows) > most_rows:
            # Whole episodes where there are enough of them, and otherwise stretches.
            parts = -(-len(rows) // most_rows)
            rows = rows[self.data.take(rows)[0].folds(parts, rng) == 0]
        part, kept = self.data.take(rows)
        goal = self.goal
        goal = Goal(goal.gamma, goal.horizon, goal.staged, None if goal.step is None else goal.step[kept])
        probabilities = lru_cache(1)(lambda rule: self._probabilities(rule)[kept])
        function_class = Auto(Forest(trees=None, rebuilds=1))
        return fitted_q_evaluation(
            part, lambda step: probabilities(self.rule_at(step)), function_class, goal, rng
        ).stages

    def _key(self, step: int) -> tuple[int, int]:
        return self.rule_at(step), nearest_stage(self._stages[0], (self.steps or 0) - step).steps_left

    def _probabilities_under(self, rule: int) -> Floats:
        return self._policy_table.table[self._policy_table.row(self.encoded.step + rule, self.encoded.state)]

    def _values_under(self, rule: int, steps_left: int) -> Values:
        low, high = (
            np.atleast_1d(x)[:, None] for x in self.goal.possible_range(self.data, steps_left or None)
        )
        v, taken = np.empty((2, self.data.states)), np.empty(self.data.rows)
        for half, stages in enumerate(self._stages):
            q = nearest_stage(stages, steps_left).function(self.data.features).clip(low, high)
            v[half], own = expected(q, self._probabilities(rule)), self.half == half
            taken[own] = q.ravel()[self.data.pair[own]]
        return Values(v, taken)

    def _future_under(self, rule: int, steps_left: int) -> Floats:
        first, second = (
            self.successors.values(v, v.min(), v.max()) for v in self._values(rule, steps_left).v
        )
        return self.goal.gamma * np.where(self.half == 0, first, second)


class FittedModel:
    def __init__(self, log: Log, policy_table: PolicyTable, task: Task, seed: int, most_rows: int) -> None:
        rng = np.random.default_rng([seed, 5])
        encoded = encode(log, task.timing, task.fixed_starts, by_step=policy_table.n_stages > 1)
        self.log, self.data, self.task = encoded.log, encoded.data, task
        self.fqe = fqe = CrossFittedFQE(encoded, policy_table, most_rows, rng)
        worth = fqe.values(0).v.mean(axis=0)
        self._start: Floats = group_sum(encoded.starts, None, self.data.states) / len(encoded.starts)
        self._trees = neighbourhoods(self.data, worth[self.data.state], rng)

        self._from_start = np.zeros(log.episodes)
        self.plain = float(self._start @ worth)
        """FQE's own estimate."""
        if task.fixed_starts is None:
            firsts = fqe.values(0).v[fqe.half[self.log.offsets[:-1]], encoded.starts]
            self.plain = float(firsts.mean())
            self._from_start = (firsts - self.plain) / log.episodes

    @cached_property
    def propensity(self) -> Floats:
        if self.log.propensity is not None:
            return self.log.propensity
        if self.data.actions == 1:
            return np.ones(self.data.rows)
        return estimate_propensities(self.data, self._trees, self.fqe.half)

    @cached_property
    def corrected(self) -> Modelled:
        fqe, log, data = self.fqe, self.log, self.data
        (weight, weighted_error), (visited, unseen) = np.zeros((2, log.rows)), np.zeros((2, self.data.states))
        for step, weights, carried, dropped in self._visits():
            weight, visited, unseen = weight + weights, visited + carried, unseen + dropped
            weighted_error += weights * fqe.errors(step)
        weight, unseen = weight.clip(0), unseen.clip(0)
        correction = float(weighted_error.sum())
        by_row = weighted_error - weight * correction / max(weight.sum(), 1e-300)
        influence = group_sum(log.episode, by_row, log.episodes) + self._from_start
        variance = max(influence @ influence, by_row @ by_row + self._from_start @ self._from_start)

        # A cut-off row borrows its outcome, which then counts more than once.
        cut_off, going_on = (
            weight @ rows for rows in (data.next_state == UNKNOWN_NEXT, data.next_state != TERMINATED)
        )
        variance /= max(1 - cut_off / max(going_on, 1e-300), 1e-3) ** 2

        value, taken, worth = self.plain + correction, fqe.values(0).taken, fqe.values(0).v.mean(axis=0)
        (low, high), (floor, ceiling) = self._target_range(worth), self.task.bounds
        room = (taken - low).clip(0), (high - taken).clip(0)
        errors = TDResiduals(
            weight, safe_divide(weighted_error, weight), np.full(log.rows, np.inf), *room, self.propensity
        )
        missed, lost = past_the_edge(data, worth, visited, weight)
        bias = abs(correction)
        if log.propensity is None:
            bias += unfitted_confounding(data, self.propensity, weight, taken, errors.error)
        bias_bound = (
            float(bias + missed[0] + unseen @ (worth - low).clip(0) + lost * max(value - floor, 0)),
            float(bias + missed[1] + unseen @ (high - worth).clip(0) + lost * max(ceiling - value, 0)),
        )
        weight_summary, pooled = WeightSummary.of(errors), by_group(log, influence)
        estimate = Estimate(
            value, pooled, float(variance), weight_summary.leverage, bias_bound, bias_in_quadrature=False
        )
        return Modelled(estimate, weight_summary, float(unseen.sum()))

    @property
    def uncorrected(self) -> Estimate:
        """FQE, with an interval that holds the corrected one."""
        estimate = self.corrected.estimate
        shift = abs(estimate.value - self.plain)
        return replace(
            estimate,
            value=self.plain,
            bias_bound=(estimate.bias_bound[0] + shift, estimate.bias_bound[1] + shift),
        )

    def _target_range(self, worth: Floats) -> Range:
        task, timing = self.task, self.task.timing
        future = timing.gamma * worth * (timing.horizon != 1)
        ends = np.array([task.target_range(future, step) for step in (0, (timing.clock or 1) - 1)])
        return float(ends.min()), float(ends.max())

    def _visits(self) -> Iterator[tuple[int, Floats, Floats, Floats]]:
        """Each step, its rows' weights, and the visits to each state that rows do and do not carry on."""
        fqe, gamma, visits = self.fqe, self.task.gamma, self._start
        flow = DensityRatio(self.data, fqe.successors, self._trees, self.propensity)
        spread_under = lru_cache(1)(lambda rule: flow.spread(fqe.probabilities(rule)))
        unsolved: Floats = np.zeros(len(visits))
        if fqe.steps is None:
            visits, unsolved = flow.for_ever(visits, spread_under(0), gamma)
        for step in range(fqe.steps or 1):
            spread = spread_under(fqe.rule_at(step))
            weights = spread.weights(visits)
            yield step, weights, visits * (1 - spread.unseen), visits * spread.unseen + unsolved
            visits = gamma * flow.onward(weights)
            if np.abs(visits).sum() < NEGLIGIBLE:
                return
