"""From each step's probabilities on a model's pairs to the tabular policy that is saved."""

from collections.abc import Sequence

import numpy as np

from surefoot.core.arrays import Floats, Ints, factorize
from surefoot.core.task import TimeStructure
from surefoot.data.log import Dataset
from surefoot.learners.q_table import q_table
from surefoot.mdp.empirical import EmpiricalModel
from surefoot.mdp.model import pair_keys
from surefoot.policy import NO_RULE, PolicyMetadata, PolicyTable, TabularPolicy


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
    state, action = np.divmod(log.visits.keys, len(log.actions))
    states, state = factorize(state)
    pairs = pair_keys(state, action, len(log.actions))
    visits = log.visits.n.astype(np.int64)
    index = _simplified(policy_table.index[:, states])
    values = log.run(q_table, models, timing, policies, log.visits.keys)
    return TabularPolicy(
        metadata, log.states.take(states), PolicyTable(index, policy_table.table), pairs, visits, values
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
