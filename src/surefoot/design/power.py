"""Power analysis: how large a gain `fit` could certify by replay after more episodes.

Certifying needs the gain to exceed two margins: from the policy's value down to the replay's bound, and from
the logged value up to its ceiling. The first has a part that shrinks with the number of replays m, and a part
that grows with it, as replays use up the judging rows of their pairs and fall to the floor. Betting picks the
best m by itself, so the forecast does too.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from surefoot.core.arrays import UNKNOWN_NEXT, Floats, group_sum, index_of
from surefoot.core.task import Task
from surefoot.data.counting import count_transitions
from surefoot.data.log import Log
from surefoot.design.sizing import LoggedMargin, PowerAnalysis
from surefoot.ope.bounds.betting import BOLDEST, stakes_for
from surefoot.ope.bounds.certification import LOGGED_SHARE
from surefoot.ope.bounds.replay import replay_steps, usable_rows
from surefoot.ope.context import EvaluationContext
from surefoot.ope.nuisance.tabular.fqe import TabularFQE
from surefoot.policy import PolicyTable

REPLAY_SHARES = np.geomspace(1e-2, 1, 30)
SAMPLED_PAIRS = 2_000
WINNERS = 2.0
"""About how many of the gamblers' stakes are close enough to the best to add to the wealth. Without it,
forecasts that already err high are up to a fifth higher."""


@dataclass(frozen=True, eq=False)
class Occupancy:
    """Arrays have an entry for each pair of each phase's model, one model after another."""

    visits: Floats
    """In one replay."""
    stake: Floats
    """The value that is lost if every replay that needs the pair falls to the floor there."""
    logged: Floats
    """In one episode that is followed only for as long as the log's were."""
    value: float
    variance: float
    """Of one episode's return."""
    unfinished: float
    """The discounted chance that an episode outlasts what a replay can follow."""

    @classmethod
    def of(cls, log: Log, policy_table: PolicyTable, task: Task) -> "Occupancy":
        timing, gamma = task.timing, task.gamma
        steps = replay_steps(timing, log)
        if not usable_rows(log, log.stats).all():
            steps = max(min(steps, int(log.lengths.max()) - 1), 1)
        valued = TabularFQE.of(log, policy_table, task)
        counted = TabularFQE.of(
            log, policy_table, replace(task, timing=replace(timing, gamma=1.0, horizon=steps))
        )
        first = np.cumsum([0, *(model.pairs for model in valued.models)])
        visits, stake, logged = np.zeros((3, first[-1]))
        followed = _still_followed(log, steps)
        variance = float(valued.start @ (valued.values(0) - valued.value) ** 2)
        for step, pairs, _ in counted.visits():
            phase = timing.phase_at(step)
            own = slice(first[phase], first[phase + 1])
            visits[own] += pairs
            model, left = (
                valued.model(step),
                np.array(min(timing.steps_left(step), task.ranges.horizon or math.inf)),
            )
            height = valued.values(step)[model.state] - task.ranges.worst_continuation(left)
            stake[own] += gamma**step * pairs * height.clip(0)
            logged[own] += followed[step] * pairs
            noise = model.target_variance(valued.values(step + 1), gamma)
            variance += gamma ** (2 * step) * float(pairs @ noise)
        going = 0.0 if steps == timing.horizon else gamma**steps * pairs @ (1 - model.ending)
        return cls(visits, stake, logged, valued.value, variance, float(going))


def usual_visits(context: EvaluationContext) -> Floats:
    """`Occupancy.logged` for today's practice, by counting."""
    timing, visits = context.task.timing, []
    for whole, usual in zip(
        count_transitions(context.log, timing), count_transitions(context.practice, timing)
    ):
        pairs = np.unique(whole.pair)
        visits.append(group_sum(index_of(pairs, usual.pair), usual.n, len(pairs)))
    return np.concatenate(visits) / context.practice.episodes


def _still_followed(log: Log, steps: int) -> Floats:
    """The chance that an episode which lasts to each step has not been cut off before it (Kaplan–Meier)."""
    cut = np.bincount(log.lengths[~log.ended], minlength=steps)[:steps]
    went_on = cut + np.bincount(log.step, minlength=steps)[:steps]
    return np.cumprod(1 - cut / np.maximum(went_on, 1))


class ReplayPower(PowerAnalysis):
    """For a trial of the policy whose traffic that is, beside more of today's practice."""

    def __init__(self, context: EvaluationContext, traffic: Occupancy) -> None:
        log, task, delta = context.log.whole(), context.task, context.settings.delta
        self._logged = LoggedMargin(context)
        self._level = (1 - LOGGED_SHARE) * delta / (1 + (log.propensity is not None))
        self._height, self._variance = max(traffic.value - task.ranges.floor, 1e-300), traffic.variance

        # A sample of the pairs, by how much of the value rides on them.
        order = np.argsort(traffic.visits)
        riding = np.cumsum(traffic.stake[order]) / self._height
        marks = (np.arange(SAMPLED_PAIRS) + 0.5) / SAMPLED_PAIRS * riding[-1]
        pair, times = np.unique(order[np.searchsorted(riding, marks)], return_counts=True)
        self._weight, self._demand = times * riding[-1] / SAMPLED_PAIRS, traffic.visits[pair]
        self._from_trial, self._from_usual = traffic.logged[pair], usual_visits(context)[pair]
        usable = usable_rows(log, log.stats)
        cut_off = (log.next_state[usable] == UNKNOWN_NEXT).sum() / max(usable.sum(), 1)
        self._certain_loss = cut_off * riding[-1] + traffic.unfinished

    def margin(self, new: float, usual_share: float) -> float:
        return self._logged.after(usual_share * new) + self._replay_margin(new, usual_share)

    def _replay_margin(self, new: float, usual_share: float) -> float:
        replays = new * REPLAY_SHARES
        supply = new * (usual_share * self._from_usual + (1 - usual_share) * self._from_trial)
        demand = replays[:, None] * self._demand
        # Both are about Poisson. But a replay that came by a trial's row finds that episode's next row
        # waiting, so a pair runs out only where its demand is the greater.
        unlucky = ndtr((demand + 0.5 - supply) / np.sqrt(demand + supply + 1e-9))
        starved = (unlucky * (demand > 1.001 * supply)) @ self._weight
        losing = -np.expm1(-starved - self._certain_loss)
        lost = np.cumsum(np.diff(replays, prepend=0) * (losing + np.r_[losing[0], losing[:-1]]) / 2) / replays
        evidence = math.log(max(len(stakes_for(round(new))) / WINNERS, 1) / self._level)
        spread = np.sqrt(2 * (self._variance + lost * (1 - lost) * self._height**2) * evidence / replays)
        width = np.hypot(spread, self._height * evidence / BOLDEST / replays)
        return float(np.min(lost * self._height + width))
