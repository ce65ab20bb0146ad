"""Keeping out of a policy whatever only one person in the log had.

A person is a group of episodes, where there are many groups, and otherwise an episode's id.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints, distinct, splitmix64
from surefoot.data.log import Dataset, Log
from surefoot.data.schema import Column, States
from surefoot.ingest.parsing.coding import distinct_states
from surefoot.policy.base import PolicyTable
from surefoot.policy.metadata import PolicyMetadata
from surefoot.policy.tabular import QTable, TabularPolicy

MIN_PEOPLE = 30
"""With fewer, as with a few machines or one long run, what one has alone is much of what can be learned."""


def without_rare_labels(log: Dataset, metadata: PolicyMetadata) -> tuple[Dataset, PolicyMetadata]:
    """The log and the columns to learn from: a label that under two people have is an unknown one."""
    if not any(column.labels for column in log.states.columns) or not _is_of_people(log):
        return log, metadata
    columns = _common_columns(log.states, _Owners.of(log), metadata)
    if columns == log.states.columns:
        return log, metadata
    states, place = distinct_states(columns, list(log.states.recode(columns).values.T))
    moved = log.each(partial(_moved, states, place))
    return replace(moved, states=states), replace(metadata, columns=columns)


def without_lone_states(policy: TabularPolicy, log: Dataset) -> TabularPolicy:
    """A state that one person alone was in would show that they were in the log, and what was done for them.

    It is dropped, and so gets the usual action. A single number, such as a cell of a maze, describes nobody.
    """
    columns = policy.states.columns
    if (len(columns) < 2 and not any(column.labels for column in columns)) or not _is_of_people(log):
        return policy
    owners, actions = _Owners.of(log), len(policy.actions)
    place = log.states.find(policy.states)
    kept = (place >= 0) & owners.are_several[place]
    columns = _common_columns(log.states, owners, policy.metadata)
    if kept.all() and columns == policy.states.columns:
        return policy
    state, action = np.divmod(policy.pairs, actions)
    pairs = np.flatnonzero(kept[state])
    index, table = policy.policy_table.index[:, kept], policy.policy_table.table
    used = np.union1d(np.arange(actions), index[index >= 0])
    return replace(
        policy,
        metadata=replace(policy.metadata, columns=columns),
        states=policy.states.take(np.flatnonzero(kept)).recode(columns),
        policy_table=PolicyTable(np.where(index >= 0, np.searchsorted(used, index), index), table[used]),
        pairs=(np.cumsum(kept) - 1)[state[pairs]] * actions + action[pairs],
        visits=policy.visits[pairs],
        q_table=policy.q_table and QTable(*(part[:, pairs] for part in policy.q_table)),
    )


class _Owners(NamedTuple):
    """For each state or label, the least and the most of its people's hashes. They differ if it has two."""

    least: Floats
    most: Floats

    @classmethod
    def of(cls, log: Dataset) -> "_Owners":
        found = cls.among(len(log.states), np.zeros(0, dtype=np.int64), np.zeros(0), np.zeros(0))
        by_group = log.shared_ids and len(distinct(log.sample.split_key)) >= MIN_PEOPLE
        for part in log.map(partial(_owners_in, by_group)):
            found = cls(np.minimum(found.least, part.least), np.maximum(found.most, part.most))
        return found

    @classmethod
    def among(cls, size: int, place: Ints, least: Floats, most: Floats) -> "_Owners":
        found = cls(np.full(size, np.inf), np.full(size, -np.inf))
        np.minimum.at(found.least, place, least)
        np.maximum.at(found.most, place, most)
        return found

    @property
    def are_several(self) -> Bools:
        return self.least < self.most


def _owners_in(by_group: bool, log: Log) -> _Owners:
    person = np.repeat(
        splitmix64(log.split_key if by_group else log.episode_key).astype(np.float64), log.lengths
    )
    return _Owners.among(len(log.states), log.state, person, person)


def _is_of_people(log: Dataset) -> bool:
    one_run = log.bare_transitions and not log.roles.next_state
    return log.episodes >= MIN_PEOPLE and not one_run


def _common_columns(states: States, owners: _Owners, metadata: PolicyMetadata) -> tuple[Column, ...]:
    """Labels that a forbidden action's rule names are the user's own words, and stay."""
    columns = []
    for column, values in zip(states.columns, states.values.T):
        if column.labels is not None:
            known = np.flatnonzero(values >= 0)
            place = values[known].astype(np.int64)
            common = _Owners.among(
                len(column.labels), place, owners.least[known], owners.most[known]
            ).are_several
            kept = Column(column.name, tuple(label for label, its in zip(column.labels, common) if its))
            named = metadata.forbidden.labels(column.name) if metadata.forbidden else []
            column = kept.knowing(named)
        columns.append(column)
    return tuple(columns)


def _moved(states: States, place: Ints, log: Log) -> Log:
    following = np.where(log.next_state >= 0, place[log.next_state.clip(0)], log.next_state)
    return replace(log, states=states, state=place[log.state], next_state=following)
