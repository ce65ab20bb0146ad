"""A policy's values in the model of some episodes: fitted Q-evaluation with a table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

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
from surefoot.ope.sensitivity import TDResiduals
from surefoot.policy import PolicyTable

NEGLIGIBLE = 1e-9
LUCKY_ROWS = 6
"""More rows than this that all stayed put are taken at their word."""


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


class TabularFQE:
    """Where the model lacks the policy's action, the state's logged actions stand in for it.

    If the policy was learned from these counts, its Q is `shrunk` toward the state's mean, which takes out
    the winner's curse.
    """

    def __init__(
        self, counts: list[Counts], starts: Sums, policy_table: PolicyTable, task: Task, shrunk: bool = False
    ) -> None:
        self.counts, self.policy_table, self.task = counts, policy_table, task
        self.timing, self.gamma = task.timing, task.gamma
        self.models = [EmpiricalModel.of(each) for each in counts]
        self._credible = [1 - _lucky_loop(model) for model in self.models]
        self.steps = self.timing.horizon or policy_table.n_stages
        self._followed: tuple[tuple[int, int], Floats, Floats] | None = None
        starts = starts if task.fixed_starts is None else Sums.of(task.fixed_starts)
        self.start = group_sum(starts.keys, starts.n, self.models[0].states) / starts.n.sum()
        self._trust: list[Floats] | None = None
        self._values = self._evaluate()
        if shrunk:
            first_steps = (self.timing.phase(np.arange(self.steps)) == phase for phase in range(len(counts)))
            following = [self.values(int(steps.argmax()) + 1) for steps in first_steps]
            self._trust = [_trust(model, later, self.gamma) for model, later in zip(self.models, following)]
            self._values = self._evaluate()
        self.value = float(self.start @ self.values(0))

    @classmethod
    def of(cls, log: Dataset, policy_table: PolicyTable, task: Task) -> "TabularFQE":
        return cls(count_transitions(log, task.timing), log.stats.starts, policy_table, task)

    @property
    def endless(self) -> bool:
        """Whether most episodes come to states from which the policy is never seen to end."""
        return self._ending_in_traps(1.0 * (self._stopping > 0)) > 0.5

    @property
    def endless_loss(self) -> float:
        """What is lost in such states before the count stops, which may be only the start of it."""
        return self._ending_in_traps(np.maximum(-self.values(self.steps), 0))

    def q(self, step: int, following: Floats | None = None) -> Floats:
        model = self.model(step)
        q = backup(model, self.values(step + 1) if following is None else following, self.gamma).q
        if self._trust is None:
            return q
        usual = model.by_state(model.logged_policy * q)[model.state]
        return usual + self._trust[self.timing.phase_at(step)] * (q - usual)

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
            # A few lucky rows can make a loop, which one more row like the state's others would break.
            moving = (
                policy if self._trust is None else _blend(model, policy, model.visits / (model.visits + 1))
            )
            if self.timing.horizon is None and step == self.steps - 1:
                occupancy = chain_values(self._chain(moving).T.tocsr(), occupancy, self.gamma).clip(0)
            pairs = occupancy[model.state] * policy
            yield Visit(step, pairs, occupancy * lacking)
            occupancy = self.gamma * (model.arrivals @ (occupancy[model.state] * moving))
            if occupancy.sum() < NEGLIGIBLE:
                return

    def errors(self, counts: list[Counts], visits: Iterable[Visit], pooled: bool = False) -> ResidualTable:
        """r + γV(s′) − Q(s, a) of the counted rows, averaged over the steps where the policy meets them.

        A pair's visits are shared among its counted rows or, if `pooled`, among those and the model's own.
        """
        states, actions = counts[0].shape
        by_phase, keys, entries = groupby(visits, lambda visit: self.timing.phase_at(visit.step)), [], []
        for (phase, own), model, counted in zip(by_phase, self.models, counts):
            pair = model.find(*np.divmod(counted.pair, actions))
            known = np.flatnonzero(np.append(self._ever_followed(phase), False)[pair])
            pair, after = pair[known], counted.outcome[known]
            found = self._errors(model, own, pair, counted.n[known], after, pooled)
            met = found.weight > 0
            keys.append(Counts.key_of(states, phase * states * actions + counted.pair[known], after)[met])
            entries.append(np.array(found)[:, met])
        return ResidualTable(
            self.timing, states, actions, np.concatenate(keys), TDResiduals(*np.hstack(entries))
        )

    def along(self, log: Log) -> tuple[Floats, Floats]:
        """Q(s, a) and γV(s′) of each row, at its own step."""
        taken, future = np.zeros((2, log.rows))
        order = stable_order(log.step)
        edges = np.searchsorted(log.step[order], np.arange(min(self.steps, log.lengths.max(initial=0))))
        for step, rows in enumerate(np.split(order, edges[1:])):
            model, values, state = self.model(step), self.gamma * self.values(step + 1), log.state[rows]
            pair, after = model.find(state, log.action[rows]), log.next_state[rows]
            going_on = np.append(
                safe_divide(model.transitions @ values, 1 - model.ending, values[-1]), values[-1]
            )
            taken[rows] = np.where(pair >= 0, np.append(self.q(step), 0)[pair], self.values(step)[state])
            future[rows] = np.where(after == UNKNOWN_NEXT, going_on[pair], values[after] * (after >= 0))
        return taken, future

    def _errors(
        self,
        model: EmpiricalModel,
        visits: Iterable[Visit],
        pair: Ints,
        rows: Floats,
        after: Ints,
        pooled: bool,
    ) -> TDResiduals:
        """Of one phase's entries. Visits are summed as they come, as a long horizon has too many to keep."""
        pairs, pair = factorize(pair)
        source, target, moves = pairs[pair], np.maximum(after, 0), model.transitions[pairs]
        reached, sums = np.zeros(len(pair)), np.zeros((5, len(pairs)))
        for step, occupied, _ in visits:
            values = self.gamma * self.values(step + 1)
            reached += occupied[source] * values[target]
            occupied = occupied[pairs]
            future = moves @ values
            q = model.reward[pairs] + future if self._trust is None else self.q(step)[pairs]
            for total, each in zip(sums, (1, future, q, *self.target_range(step))):
                total += occupied * each
        occupancy, (mean_future, expected, low, high) = sums[0][pair], safe_divide(sums[1:], sums[0])[:, pair]
        going_on = safe_divide(mean_future, 1 - model.ending[source])
        # Rows with a known next state speak for the cut-off rows too.
        n, going, known = (
            group_sum(pair, rows * kept, 0)[pair] for kept in (1, after != TERMINATED, after >= 0)
        )
        surprise = safe_divide(going, known) * (safe_divide(reached, occupancy) - going_on) * (after >= 0)
        error = (going_on + surprise) * (after != TERMINATED) - expected
        n = n + pooled * model.visits[source]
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
            if self._trust is not None:
                policy = _blend(model, policy, self._trust[0])
            typical = model.typical_value(self.gamma, self.task.ranges.horizon or np.inf)
            reward = np.where(model.seen, model.by_state(policy * model.reward), typical)
            values = [chain_values(self._chain(policy), reward, self.gamma)] * 2
        for step in reversed(range(steps)):
            model, policy = self.model(step), self._follow(step)[0]
            seen = model.by_state(policy * self.q(step, values[-1]))
            values.append(np.where(model.seen, seen, model.average(seen)))
            steady = len(self.models) == 1 and self.policy_table.n_stages == 1
            if steady and np.abs(values[-1] - values[-2]).max() <= NEGLIGIBLE * np.abs(values[-1]).max():
                break
        return values

    def _chain(self, policy: Floats) -> csr_array:
        chain = self.models[0].chain(policy)
        return csr_array(diags_array(1 - self._stopping) @ chain) if self._stopping.any() else chain

    @cached_property
    def _stopping(self) -> Floats:
        """The chance that the count stops in each state, where the policy is never seen to end an episode.

        Gains there count for as long as the longest episode. Losses count for as long as the log has seen
        them.
        """
        model = self.models[0]
        if not self.task.open_ended:
            return np.zeros(model.states)
        policy = self._follow(self.steps - 1)[0]
        trapped = ~_can_reach(model.chain(policy), (model.by_state(policy * model.ending) > 0) | ~model.seen)
        rows = policy * model.visits * trapped[model.state]
        if rows @ model.reward <= 0:
            return trapped / (model.by_state(rows) + 1)
        return trapped / (self.task.ranges.horizon or 1)

    def _ending_in_traps(self, figure: Floats) -> float:
        if not self._stopping.any():
            return 0.0
        *_, last = self.visits()
        return float((self.models[0].by_state(last.pairs) * self._stopping) @ figure)


def _can_reach(chain: csr_array, goal: Bools) -> Bools:
    from scipy.sparse.csgraph import breadth_first_order

    source, target = chain.nonzero()
    root, goals = len(goal), np.flatnonzero(goal)
    edges = np.append(target, np.full(len(goals), root)), np.append(source, goals)
    reached = np.zeros(root + 1, dtype=np.bool_)
    reached[breadth_first_order(csr_array((np.ones(len(edges[0])), edges), (root + 1,) * 2), root)[0]] = True
    return reached[:root]


def _blend(model: EmpiricalModel, policy: Floats, kept: Floats) -> Floats:
    """Each pair keeps that share of its probability, and the rest goes as the log went."""
    return policy * kept + (1 - model.by_state(policy * kept))[model.state] * model.logged_policy


def _trust(model: EmpiricalModel, following: Floats, gamma: float) -> Floats:
    """n/(n + m) of each pair, where m is the noise of one row over the variance of true advantages."""
    q, n = backup(model, following, gamma).q, model.visits
    noise = n @ model.target_variance(following, gamma) / max((n - 1).sum(), 1)
    between = n @ (q - model.by_state(model.logged_policy * q)[model.state]) ** 2
    rows = model.by_state(n)
    scale = (rows - safe_divide(model.by_state(n**2), rows)).sum()
    signal = max(between - noise * (model.pairs - model.seen.sum()), 0) / max(scale, 1e-9)
    return safe_divide(n * signal, n * signal + noise, 1.0)


def _lucky_loop(model: EmpiricalModel) -> Floats:
    """For a pair whose few rows all stayed put, the chance that this was luck and the way out is unseen.

    Taken at its word, one such row would hold the policy there for good.
    """
    stays = model.transitions[np.arange(model.pairs), model.state] > 1 - NEGLIGIBLE if model.pairs else False
    return stays * (model.visits <= LUCKY_ROWS) * 0.5 ** np.minimum(model.visits, LUCKY_ROWS)
