"""A policy's values in the model of some episodes: fitted Q-evaluation with a table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import groupby
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import (
    TERMINATED,
    UNKNOWN_NEXT,
    Bools,
    Floats,
    Ints,
    factorize,
    group_sum,
    index_of,
    safe_divide,
    stable_order,
)
from surefoot.core.reducers import Sums
from surefoot.core.task import Range, Task, TimeStructure
from surefoot.data.counting import count_transitions
from surefoot.data.log import Dataset, Log
from surefoot.mdp.bellman import backup
from surefoot.mdp.empirical import Counts, EmpiricalModel
from surefoot.mdp.markov_chain import chain_values
from surefoot.policy import PolicyTable

NEGLIGIBLE = 1e-9


class TDResiduals(NamedTuple):
    """Row by row. The policy's value moves by `weight · error` for each."""

    weight: Floats
    error: Floats
    visits: Floats
    """How many of the rows share the row's pair."""
    room_below: Floats
    room_above: Floats
    """How far the error could reach."""
    propensity: Floats


@dataclass(frozen=True, eq=False)
class ResidualTable:
    """Rows with the same phase, state, action and outcome differ only by their reward."""

    timing: TimeStructure
    states: int
    actions: int
    keys: Ints
    """In order: those that the policy meets, as in `Counts`, with each phase's pairs after the last's."""
    entries: TDResiduals
    """For a reward of 0."""

    def rows(self, log: Log) -> tuple[Ints, TDResiduals]:
        """The rows that carry any weight, and their errors."""
        rows = np.flatnonzero(self._ever_met[pair := log.pair])
        pair = pair[rows]
        if self.timing.phases > 1:
            pair += self.timing.phase(log.step[rows]) * len(self._ever_met)
        entry = index_of(self.keys, Counts.key_of(self.states, pair, log.next_state[rows]))
        rows, entry = rows[entry >= 0], entry[entry >= 0]
        found = TDResiduals(*(column[entry] for column in self.entries))
        probabilities = found.propensity if log.propensity is None else log.propensity[rows]
        return rows, found._replace(error=found.error + log.reward[rows], propensity=probabilities)

    @cached_property
    def _ever_met(self) -> Bools:
        met = np.zeros(self.states * self.actions, dtype=np.bool_)
        met[self.keys // (self.states - UNKNOWN_NEXT) % len(met)] = True
        return met


class Visit(NamedTuple):
    """Where the policy is at one step; with no horizon, the last visit sums all the steps from there on."""

    step: int
    pairs: Floats
    """Discounted occupancy."""
    unseen: Floats
    """Of each state, the occupancy that goes on with an action that the model lacks."""


class RowValues(NamedTuple):
    """Row by row: V(s), Q(s, a) and γV(s′)."""

    here: Floats
    taken: Floats
    future: Floats


class TabularFQE:
    """Where the model lacks the policy's action, the state's logged actions stand in for it."""

    def __init__(self, log: Dataset, policy_table: PolicyTable, task: Task) -> None:
        self.policy_table, self.task = policy_table, task
        self.timing, self.gamma = task.timing, task.gamma
        self.counts = count_transitions(log, self.timing)
        self.models = [EmpiricalModel.of(counts) for counts in self.counts]
        self._credible = [1 - _lucky_loop(model) for model in self.models]
        self.steps = self.timing.horizon or policy_table.n_stages
        self._followed: tuple[tuple[int, int], Floats, Floats] | None = None
        starts = log.stats.starts if task.fixed_starts is None else Sums.of(task.fixed_starts)
        self.start = group_sum(starts.keys, starts.n, self.models[0].states) / starts.n.sum()
        self._values = self._evaluate()
        self.value = float(self.start @ self.values(0))

    def model(self, step: int) -> EmpiricalModel:
        return self.models[self.timing.phase_at(step)]

    def values(self, step: int) -> Floats:
        return self._values[min(max(self.steps - step, 0), len(self._values) - 1)]

    def target_range(self, step: int) -> Range:
        """What r + γV(s′) could be at `step`, with any reward in range and any state seen."""
        return self.task.target_range(self.gamma * self.values(step + 1), step)

    def visits(self) -> Iterator[Visit]:
        occupancy = self.start
        for step in range(self.steps):
            model, (policy, lacking) = self.model(step), self._follow(step)
            if self.timing.horizon is None and step == self.steps - 1:
                occupancy = chain_values(model.chain(policy).T.tocsr(), occupancy, self.gamma).clip(0)
            pairs = occupancy[model.state] * policy
            yield Visit(step, pairs, occupancy * lacking)
            occupancy = self.gamma * (model.arrivals @ pairs)
            if occupancy.sum() < NEGLIGIBLE:
                return

    def errors(self, counts: list[Counts], visits: Iterable[Visit]) -> ResidualTable:
        """r + γV(s′) − Q(s, a) of the counted rows, averaged over the steps where the policy meets them."""
        states, actions = counts[0].shape
        by_phase, keys, entries = groupby(visits, lambda visit: self.timing.phase_at(visit.step)), [], []
        for (phase, own), model, counted in zip(by_phase, self.models, counts):
            pair = model.find(*np.divmod(counted.pair, actions))
            known = np.flatnonzero(np.append(self._ever_followed(phase), False)[pair])
            pair, after = pair[known], counted.outcome[known]
            found = self._errors(model, own, pair, counted.n[known], after)
            met = found.weight > 0
            keys.append(Counts.key_of(states, phase * states * actions + counted.pair[known], after)[met])
            entries.append(np.array(found)[:, met])
        return ResidualTable(
            self.timing, states, actions, np.concatenate(keys), TDResiduals(*np.hstack(entries))
        )

    def along(self, log: Log) -> RowValues:
        result = RowValues(*np.zeros((3, log.rows)))
        order = stable_order(log.step)
        edges = np.searchsorted(log.step[order], np.arange(min(self.steps, log.lengths.max(initial=0))))
        for step, rows in enumerate(np.split(order, edges[1:])):
            model, values, state = self.model(step), self.values(step + 1), log.state[rows]
            q = backup(model, values, self.gamma).q
            pair, here = model.find(state, log.action[rows]), self.values(step)[state]
            going_on = np.append(safe_divide(q - model.reward, 1 - model.ending), self.gamma * values[-1])[
                pair
            ]
            after = log.next_state[rows]
            result.here[rows], result.taken[rows] = here, np.where(pair >= 0, np.append(q, 0)[pair], here)
            result.future[rows] = np.where(
                after == UNKNOWN_NEXT, going_on, self.gamma * values[after] * (after >= 0)
            )
        return result

    def _errors(
        self, model: EmpiricalModel, visits: Iterable[Visit], pair: Ints, rows: Floats, after: Ints
    ) -> TDResiduals:
        """Of one phase's entries. Visits are summed as they come, as a long horizon has too many to keep."""
        pairs, pair = factorize(pair)
        source, target, moves = pairs[pair], np.maximum(after, 0), model.transitions[pairs]
        reached, sums = np.zeros(len(pair)), np.zeros((4, len(pairs)))
        for step, occupied, _ in visits:
            values = self.gamma * self.values(step + 1)
            reached += occupied[source] * values[target]
            occupied = occupied[pairs]
            for total, each in zip(sums, (1, moves @ values, *self.target_range(step))):
                total += occupied * each
        occupancy, (mean_future, low, high) = sums[0][pair], safe_divide(sums[1:], sums[0])[:, pair]
        going_on = safe_divide(mean_future, 1 - model.ending[source])
        # Rows with a known next state speak for the cut-off rows too.
        n, going, known = (
            group_sum(pair, rows * kept, 0)[pair] for kept in (1, after != TERMINATED, after >= 0)
        )
        surprise = safe_divide(going, known) * (safe_divide(reached, occupancy) - going_on) * (after >= 0)
        expected = model.reward[source] + mean_future
        error = (going_on + surprise) * (after != TERMINATED) - expected
        return TDResiduals(
            occupancy / n, error, n, expected - low, high - expected, model.logged_policy[source]
        )

    def _ever_followed(self, phase: int) -> Bools:
        """Of that phase's pairs, at least those that the policy takes at some step."""
        steps = np.flatnonzero(self.timing.phase(np.arange(self.steps)) == phase)
        steps = steps[: max(self.policy_table.n_stages - steps[0], 1)]
        return reduce(np.logical_or, (self._follow(step)[0] > 0 for step in steps.tolist()))

    def _follow(self, step: int) -> tuple[Floats, Floats]:
        """The chance of each pair, and of each state the chance of an action that the model lacks."""
        key = self.timing.phase_at(step), min(step, self.policy_table.n_stages - 1)
        if self._followed is None or self._followed[0] != key:
            model = self.model(step)
            policy = self.policy_table.probability(step, model.state, model.action) * self._credible[key[0]]
            lacking = 1 - model.by_state(policy)
            lacking[lacking < NEGLIGIBLE] = 0
            self._followed = key, policy + lacking[model.state] * model.logged_policy, lacking
        return self._followed[1:]

    def _evaluate(self) -> list[Floats]:
        """V with 0, 1, 2… steps left, for as long as it changes."""
        model = self.model(self.steps - 1)
        values: list[Floats] = [np.zeros(model.states)]
        steps = self.steps
        if self.timing.horizon is None:
            steps, policy = steps - 1, self._follow(steps - 1)[0]
            reward = np.where(
                model.seen, model.by_state(policy * model.reward), model.typical_value(self.gamma, np.inf)
            )
            values = [chain_values(model.chain(policy), reward, self.gamma)] * 2
        for step in reversed(range(steps)):
            model, policy = self.model(step), self._follow(step)[0]
            seen = model.by_state(policy * backup(model, values[-1], self.gamma).q)
            values.append(np.where(model.seen, seen, model.average(seen)))
            steady = len(self.models) == 1 and self.policy_table.n_stages == 1
            if steady and np.abs(values[-1] - values[-2]).max() <= NEGLIGIBLE * np.abs(values[-1]).max():
                break
        return values


def _lucky_loop(model: EmpiricalModel) -> Floats:
    """For a pair whose few rows all stayed put, the chance that this was luck and the way out is unseen.

    Taken at its word, one such row would hold the policy there for good.
    """
    stays = model.transitions[np.arange(model.pairs), model.state] > 1 - NEGLIGIBLE if model.pairs else False
    return stays * 0.5 ** np.minimum(model.visits, 100)
