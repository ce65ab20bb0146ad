"""Where a policy's advice differs from the logged practice."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Floats, Ints, group_sum
from surefoot.core.reducers import Sums
from surefoot.data.log import Dataset
from surefoot.data.schema import Label
from surefoot.data.state_kind import needs_features
from surefoot.learners.policy_tree import grow_rules, some_rows
from surefoot.policy import PolicyTable
from surefoot.policy.tree_nodes import leaf_numbers, leaves_of

LISTED = 20
SMALLEST_GROUP = 30


@dataclass(frozen=True)
class Change:
    state: str
    usual: Label
    advised: Label
    rows: int
    """How many logged decisions in this state the policy would have changed."""
    usual_share: float
    advised_share: float
    """How often the log shows each of the two actions in this state."""


@dataclass(frozen=True)
class Changes:
    share: float
    """Of all logged decisions, those that the policy would have changed."""
    states: int
    """In how many states it mostly advises another action than the usual one."""
    largest: list[Change]
    unit: str = "state"
    """Or "group", if each of those states is a group of them."""


def changes_of(log: Dataset, policy_table: PolicyTable) -> Changes:
    """By state; or, where states are single people's, by a few groups in which the advice is alike."""
    actions, grouped = len(log.actions), needs_features(log)
    rule, state, action, n = log.cases(policy_table.n_stages)
    advice = policy_table.table.argmax(axis=1)[policy_table.row(rule, state)]
    place_of, describe = places_of(log, policy_table)
    place = place_of[state]
    states = int(place.max()) + 1
    changed = group_sum(place, n * (1 - policy_table.probability(rule, state, action)), states)
    rows = group_sum(place, n, states)
    usual, advised = (_commonest(place, taken, n, states, actions) for taken in (action, advice))
    usual_rows, advised_rows = (group_sum(place, n * (action == a[place]), states) for a in (usual, advised))
    differing = np.flatnonzero(usual != advised)
    largest = [
        Change(
            describe(state),
            log.actions[usual[state]],
            log.actions[advised[state]],
            round(changed[state]),
            float(usual_rows[state] / rows[state]),
            float(advised_rows[state] / rows[state]),
        )
        for state in differing[np.argsort(-changed[differing], kind="stable")[:LISTED]]
    ]
    return Changes(float(changed.sum() / log.rows), len(differing), largest, "group" if grouped else "state")


def places_of(log: Dataset, policy_table: PolicyTable) -> tuple[Ints, Callable[[int], str]]:
    """For each state the place that changes are listed under, and the name of a place."""
    if not needs_features(log):
        return np.arange(len(log.states)), log.states.describe
    sample, columns, values = log.sample, log.states.columns, log.states.values
    rows = some_rows(sample)
    advice = policy_table.table.argmax(axis=1)[policy_table.row(sample.step[rows], sample.state[rows])]
    votes = np.eye(len(log.actions))[advice]
    root = grow_rules(columns, values[sample.state[rows]], votes, depth=2, least=SMALLEST_GROUP)
    names = [", ".join(test.words(columns, passed) for test, passed in path) for _, path in leaves_of(root)]
    return leaf_numbers(root, columns, values), lambda group: names[group] or "everywhere"


def _commonest(state: Ints, action: Ints, rows: Floats, states: int, actions: int) -> Ints:
    pairs = Sums.of(state.astype(np.int64) * actions + action, n=rows)
    best, rank = np.zeros(states, dtype=np.int64), actions - 1 - pairs.keys % actions
    np.maximum.at(best, pairs.keys // actions, pairs.n.astype(np.int64) * actions + rank)
    return actions - 1 - best % actions
