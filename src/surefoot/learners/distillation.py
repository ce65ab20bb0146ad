"""A policy that people can read: a small tree, fitted to the advantages of fitted Q-iteration."""

import math
from dataclasses import dataclass

import numpy as np

from surefoot.core.task import Task
from surefoot.core.validation import is_whole, require
from surefoot.data.log import Dataset, Log
from surefoot.data.schema import Column
from surefoot.learners.fqi import FQILearner
from surefoot.learners.interface import Learned
from surefoot.learners.policy_tree import MIN_SHARE, grow_rules, some_rows, with_full_leaves
from surefoot.policy import FittedPolicy, PolicyMetadata, TreePolicy
from surefoot.policy.tree import with_steps

MIN_LEAF = 20
"""Fewer rows than this say little about a rule of their own."""


@dataclass(frozen=True)
class TreeLearner(FQILearner):
    depth: int = 3
    min_leaf: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(is_whole(self.depth, 1, 6), "depth", "a whole number from 1 to 6", self.depth)
        sound = self.min_leaf is None or is_whole(self.min_leaf, 1)
        require(sound, "min_leaf", "a whole number from 1 up", self.min_leaf)

    def fit(self, data: Dataset, task: Task, metadata: PolicyMetadata) -> Learned:
        log = data.whole("fitted Q-iteration")
        teacher, training, warnings = self.fit_policy(log, task, metadata)
        tree = as_tree(teacher, log, self.depth, self.min_leaf)
        del training["own_estimate"]
        return Learned(tree, training | {"rules": tree.text(), "sql": tree.sql()}, warnings)


def as_tree(policy: FittedPolicy, log: Log, depth: int, min_leaf: int | None = None) -> TreePolicy:
    """The small tree that loses the least of the fitted advantages, on the log's own states."""
    rows = some_rows(log)
    states = log.states.take(log.state[rows])
    scores = policy.scores(states, log.step[rows])
    advantages = scores - scores.max(axis=1, keepdims=True)
    # An action that is forbidden, or has no support, counts as worse than any other.
    barred = np.isinf(advantages)
    advantages[barred] = 2 * advantages[~barred].min() or -1.0
    metadata, columns, values = policy.metadata, states.columns, states.values
    if policy.n_stages > 1 and metadata.step_column.name not in states.names:
        columns = (*columns, Column(metadata.step_column.name))
        values = with_steps(states, np.minimum(log.step[rows], policy.n_stages - 1), metadata)
    least = min_leaf or max(math.ceil(MIN_SHARE * log.rows), min(MIN_LEAF, log.rows // 10))
    root = grow_rules(columns, values, advantages, depth, math.ceil(least * len(rows) / log.rows), 0)
    if min_leaf and len(rows) < log.rows:
        root = with_full_leaves(
            root, columns, with_steps(log.states.take(log.state), log.step, metadata), least
        )
    return TreePolicy(metadata, root, policy).simplified()
