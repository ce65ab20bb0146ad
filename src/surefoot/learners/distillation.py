"""A policy that people can read: a small tree, fitted to the advantages of fitted Q-iteration."""

from dataclasses import dataclass

import numpy as np

from surefoot.core.task import Task
from surefoot.core.validation import is_whole, require
from surefoot.data.log import Dataset, Log
from surefoot.learners.fqi import FQILearner
from surefoot.learners.interface import Learned
from surefoot.learners.policy_tree import grow_rules, some_rows
from surefoot.policy import FittedPolicy, PolicyMetadata, TreePolicy


@dataclass(frozen=True)
class TreeLearner(FQILearner):
    depth: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        require(is_whole(self.depth, 1, 6), "depth", "a whole number from 1 to 6", self.depth)

    def fit(self, data: Dataset, task: Task, metadata: PolicyMetadata) -> Learned:
        log = data.whole("fitted Q-iteration")
        teacher, training, warnings = self.fit_policy(log, task, metadata)
        tree = as_tree(teacher, log, self.depth)
        del training["own_estimate"]
        return Learned(tree, training | {"rules": tree.text(), "sql": tree.sql()}, warnings)


def as_tree(policy: FittedPolicy, log: Log, depth: int) -> TreePolicy:
    """The small tree that loses the least of the fitted advantages, on the log's own states."""
    rows = some_rows(log)
    states = log.states.take(log.state[rows])
    scores = policy.scores(states, log.step[rows])
    advantages = scores - scores.max(axis=1, keepdims=True)
    # An action that is forbidden, or has no support, counts as worse than any other.
    barred = np.isinf(advantages)
    advantages[barred] = 2 * advantages[~barred].min() or -1.0
    root = grow_rules(states.columns, states.values, advantages, depth)
    return TreePolicy(policy.metadata, root, policy.chooser.nearby)
