"""The next round of data: to prove a gain that shows, or to look for one."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from surefoot.core.arrays import Floats, Ints, factorize, group_sum
from surefoot.core.progress import announce
from surefoot.data.counting import count_transitions
from surefoot.data.log import Log
from surefoot.design.exploration import PooledModel
from surefoot.design.gain import GainEstimate
from surefoot.design.power import Occupancy, PowerAnalysis
from surefoot.diagnostics.overlap import THIN
from surefoot.ope.context import EvaluationContext
from surefoot.policy import NO_RULE, PolicyMetadata, PolicyTable, TabularPolicy

Aim = Literal["auto", "certify", "explore"]
Outlook = Literal["certified", "promising", "unclear", "no gain", "blocked"]

SHOWS = 1.645
"""Standard errors by which a gain must clear 0 to be worth proving."""
RANGE = 1.282
"""Standard errors either side of the gain that give the forecast's 80% range."""
SMALL_GAIN = 0.1
"""As a share of the spread of returns."""
FEW_THIN_PAIRS = 0.02
SPARE = 2
"""The default budget is this many times the forecast, which is enough only about half the time."""


@dataclass(frozen=True)
class Needed:
    """New episodes to certify the gain. None stands for more than any number."""

    episodes: int | None
    low: int | None
    high: int | None


@dataclass(frozen=True, eq=False)
class Design:
    outlook: Outlook
    aim: Aim
    gain: float
    gain_error: float
    needed: Needed | None
    thin_share: float
    """Of the allowed pairs, those with too few rows."""
    planned_episodes: int
    usual_episodes: int
    policy: TabularPolicy
    state: Ints
    action: Ints
    logged_rows: Floats
    planned_rows: Floats
    """For each of those pairs, the rows that the log has and that the policy's episodes should add."""


def design_round(
    context: EvaluationContext, metadata: PolicyMetadata, certified: bool, budget: int | None, aim: Aim
) -> Design:
    log, task = context.log.whole(), context.task
    prospect, ground = GainEstimate.of(context, metadata), PooledModel.of(log, task.timing)
    thin_share = float(np.mean(ground.rows < THIN))
    outlook = "certified" if certified else _outlook(context, prospect, thin_share)
    if aim == "auto":
        aim = "certify" if outlook in ("promising", "certified") else "explore"

    policy_table, needed, share = prospect.policy_table, None, 0.0
    traffic = Occupancy.of(log, policy_table, task)
    announce("Forecasting")
    forecast = PowerAnalysis(context, traffic)
    if outlook == "promising":
        gain, error = prospect.gain, RANGE * prospect.error
        needed = Needed(*map(forecast.episodes, (gain, gain + error, gain - error)))
    if budget is None:
        wanted = SPARE * needed.episodes if needed and needed.episodes and aim == "certify" else log.episodes
        budget = 0 if outlook in ("certified", "no gain", "blocked") else wanted

    model = ground.model
    if aim == "certify":
        share, visits = forecast.best_usual_share(budget or log.episodes), _pooled(context, traffic, ground)
    else:
        probabilities = ground.explorer(budget or log.episodes)
        policy_table, visits = (
            _as_policy_table(log, ground, probabilities),
            ground.rows_per_episode(probabilities),
        )
    usual = round(share * budget)
    return Design(
        outlook=outlook,
        aim=aim,
        gain=prospect.gain,
        gain_error=prospect.error,
        needed=needed,
        thin_share=thin_share,
        planned_episodes=budget - usual,
        usual_episodes=usual,
        policy=_as_policy(log, policy_table, replace(metadata, method="collect")),
        state=model.state,
        action=model.action,
        logged_rows=ground.rows,
        planned_rows=(budget - usual) * visits,
    )


def _outlook(context: EvaluationContext, prospect: GainEstimate, thin_share: float) -> Outlook:
    if context.checks["markov"].failed or context.checks["drift"].failed:
        return "blocked"
    rounding = 1e-7 * float(np.abs(context.log.whole().reward).max())
    if prospect.gain > SHOWS * prospect.error + rounding:
        return "promising"
    spread = float(context.practice.whole().returns(context.task.gamma).std())
    small = prospect.gain + SHOWS * prospect.error <= SMALL_GAIN * spread + rounding
    return "no gain" if small and thin_share <= FEW_THIN_PAIRS else "unclear"


def _pooled(context: EvaluationContext, traffic: Occupancy, ground: PooledModel) -> Floats:
    """The rows that one episode adds to each allowed pair, over all phases."""
    log, model = context.log, ground.model
    pairs = np.concatenate([np.unique(counts.pair) for counts in count_transitions(log, context.task.timing)])
    rows = group_sum(pairs, traffic.logged, len(log.states) * len(log.actions))
    return rows[model.state * len(log.actions) + model.action]


def _as_policy_table(log: Log, ground: PooledModel, probabilities: Floats) -> PolicyTable:
    table = np.zeros((len(log.states), len(log.actions)))
    table[ground.model.state, ground.model.action] = probabilities
    return PolicyTable(np.arange(len(table))[None], table)


def _as_policy(log: Log, policy_table: PolicyTable, metadata: PolicyMetadata) -> TabularPolicy:
    actions = len(log.actions)
    index = np.where(
        policy_table.table.sum(axis=1)[policy_table.index] > 0, policy_table.index + actions, NO_RULE
    )
    table = np.concatenate([np.eye(actions), policy_table.table])
    pairs, pair = factorize(log.state.astype(np.int64) * actions + log.action)
    return TabularPolicy(metadata, log.states, PolicyTable(index, table), pairs, np.bincount(pair))
