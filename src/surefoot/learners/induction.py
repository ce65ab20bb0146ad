"""Backward induction and policy iteration on a log's empirical model, and the tabular policy that results."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Floats, Ints, factorize
from surefoot.core.progress import announce
from surefoot.core.task import TimeStructure
from surefoot.data.counting import count_transitions
from surefoot.data.log import Dataset
from surefoot.mdp.bellman import NO_PAIR, greedy
from surefoot.mdp.empirical import EmpiricalModel
from surefoot.mdp.markov_chain import chain_values
from surefoot.policy import NO_RULE, PolicyMetadata, PolicyTable, TabularPolicy

IMPATIENCE = 1e-6
"""Undiscounted, waiting ties with finishing, and a policy that ignores the step could wait for ever."""
SETTLED = 1e-9
MAX_SWEEPS = 5_000
"""A cap further off than this cannot change the first rule much."""
CYCLE_GRACE = 10


class StepSolution(NamedTuple):
    policy: Floats
    """The chance of taking each pair."""
    values: Floats
    """NaN where the rule has no opinion of a state."""
    dv_dq: Floats
    """∂V(s)/∂Q(s, a) of each pair, which makes the rule a Markov chain that can be solved exactly."""


BackupOperator = Callable[[EmpiricalModel, Floats, float, int], StepSolution]
"""(model, next values, γ, step) to that step's decisions."""


def best_pairs(model: EmpiricalModel, score: Floats) -> Floats:
    """1 on each state's best pair. Of pairs that tie, the one logged most wins."""
    nudge = 1e-11 * (np.abs(score[np.isfinite(score)]).max(initial=0) or 1.0)
    choice = greedy(model, score + nudge * model.logged_policy).choice
    policy = np.zeros(model.pairs)
    policy[choice[choice != NO_PAIR]] = 1
    return policy


def following(model: EmpiricalModel, policy: Floats, q: Floats) -> StepSolution:
    return StepSolution(policy, np.where(model.seen, model.by_state(policy * q), np.nan), policy)


def backward_induction(
    models: Sequence[EmpiricalModel], timing: TimeStructure, rule: BackupOperator
) -> tuple[list[Floats], Floats]:
    """The policy of each step (one, if the step does not matter), and the values at the first."""
    if timing.horizon is None:
        return _policy_iteration(models[0], timing.gamma, rule)
    gamma = timing.gamma if timing.deadline else timing.gamma * (1 - IMPATIENCE)
    steps = timing.horizon if timing.deadline else min(timing.horizon, MAX_SWEEPS)
    policies: list[Floats] = []
    values: Floats = np.zeros(models[0].states)
    for step in reversed(range(steps)):
        announce("Learning", 1 - step / steps)
        model = models[timing.phase_at(step)]
        stage = rule(model, values, gamma, step)
        typical = np.inf if timing.separate else model.typical_value(gamma, steps - step)
        values, before = _fill_unseen(model, stage.values, typical), values
        if timing.deadline:
            unchanged = policies and np.array_equal(stage.policy, policies[-1])
            policies.append(policies[-1] if unchanged else stage.policy)  # equal rules share one array
        elif _settled(values, before):
            break
    return policies[::-1] or [stage.policy], values


def _policy_iteration(
    model: EmpiricalModel, gamma: float, rule: BackupOperator
) -> tuple[list[Floats], Floats]:
    typical = model.typical_value(gamma, np.inf)
    logged = np.where(model.seen, model.by_state(model.logged_policy * model.reward), typical)
    values = chain_values(model.chain(model.logged_policy), logged, gamma)
    tried: list[int] = []
    while True:
        announce("Learning")
        stage = rule(model, values, gamma, 0)
        chain = model.chain(stage.dv_dq)
        reward = _fill_unseen(model, stage.values, typical) - gamma * (chain @ values)
        values, before = chain_values(chain, reward, gamma), values
        # A rule that re-estimates its doubts as it goes can circle among policies that nearly tie.
        tried.append(hash((stage.policy.tobytes(), (stage.dv_dq > 0).tobytes())))
        if _settled(values, before) or tried[-1] in tried[CYCLE_GRACE:-1] or len(tried) == MAX_SWEEPS:
            return [stage.policy], values


def _fill_unseen(model: EmpiricalModel, values: Floats, typical: float) -> Floats:
    """An unseen state is worth the average seen one, but no more than the logged average."""
    return np.where(np.isnan(values), min(model.average(values), typical), values)


def _settled(values: Floats, before: Floats) -> bool:
    return bool(np.abs(values - before).max() <= SETTLED * np.abs(values).max())


def models_of(log: Dataset, timing: TimeStructure) -> list[EmpiricalModel]:
    """A model for each phase, in which no backup can use a forbidden action."""
    return [EmpiricalModel.of(counts.only(log.allowed)) for counts in count_transitions(log, timing)]


def as_table(
    log: Dataset,
    timing: TimeStructure,
    models: Sequence[EmpiricalModel],
    policies: Sequence[Floats],
    metadata: PolicyMetadata,
) -> TabularPolicy:
    """`policies` holds each step's probabilities on the pairs of its model."""
    policy_table = _as_policy_table(
        [models[timing.phase_at(step)] for step in range(len(policies))], policies
    )
    # Only states seen in training are kept, so the file tells nothing of the other episodes.
    states, state = factorize(log.visits.keys // len(log.actions))
    pairs = state * len(log.actions) + log.visits.keys % len(log.actions)
    visits = log.visits.n.astype(np.int64)
    index = _simplified(policy_table.index[:, states])
    return TabularPolicy(
        metadata, log.states.take(states), PolicyTable(index, policy_table.table), pairs, visits
    )


def _as_policy_table(models: Sequence[EmpiricalModel], policies: Sequence[Floats]) -> PolicyTable:
    actions = models[0].actions
    index = np.full((len(models), models[0].states), NO_RULE, dtype=np.int32)
    table, rows = [np.eye(actions)], actions
    for step, (model, policy) in enumerate(zip(models, policies)):
        if step and policy is policies[step - 1] and model is models[step - 1]:
            index[step] = index[step - 1]
            continue
        certain = policy > 1 - 1e-12
        index[step, model.state[certain]] = model.action[certain]
        mixed = (policy > 0) & ~certain
        states, place = factorize(model.state[mixed])
        table.append(np.zeros((len(states), actions)))
        table[-1][place, model.action[mixed]] = policy[mixed]
        index[step, states] = rows + np.arange(len(states))
        rows += len(states)
    whole = np.concatenate(table)
    distinct, place = np.unique(whole[actions:], axis=0, return_inverse=True)
    renamed = np.concatenate([np.arange(actions), actions + place, [NO_RULE]]).astype(np.int32)
    return PolicyTable(renamed[index], np.concatenate([whole[:actions], distinct]))


def _simplified(index: Ints) -> Ints:
    """A state unseen at some step borrows its rule from another, and repeats of the last rule are dropped."""
    for order in (range(1, len(index)), range(len(index) - 2, -1, -1)):
        for step in order:
            index[step] = np.where(index[step] == NO_RULE, index[step - order.step], index[step])
    differing = np.flatnonzero((index != index[-1]).any(axis=1))
    return index[: differing.max(initial=-1) + 2]
