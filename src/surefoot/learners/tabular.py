"""The learners that count: each runs backward induction on the empirical model, with a backup of its own."""

from dataclasses import dataclass, replace
from typing import get_args

from surefoot.core.task import Task
from surefoot.core.validation import is_whole, require, require_one_of
from surefoot.data.log import Dataset
from surefoot.learners.empirical_bayes import EmpiricalBayesLCB
from surefoot.learners.induction import BackupOperator, as_table, backward_induction, models_of
from surefoot.learners.interface import Learned
from surefoot.learners.pevi import PEVI, Bonus, plug_in
from surefoot.learners.spibb import SPIBB
from surefoot.policy import PolicyMetadata


@dataclass(frozen=True)
class ShrinkageLearner:
    def fit(self, data: Dataset, task: Task, metadata: PolicyMetadata) -> Learned:
        return Learned(_solve(data, task, metadata, EmpiricalBayesLCB()).policy)


@dataclass(frozen=True)
class PlugInLearner:
    def fit(self, data: Dataset, task: Task, metadata: PolicyMetadata) -> Learned:
        return _solve(data, task, metadata, plug_in)


@dataclass(frozen=True)
class PEVILearner:
    bonus: Bonus = "hoeffding"
    delta: float = 0.05

    def __post_init__(self) -> None:
        require_one_of("bonus", self.bonus, get_args(Bonus))

    def fit(self, data: Dataset, task: Task, metadata: PolicyMetadata) -> Learned:
        models, timing = models_of(data, task.timing), task.timing
        rule = PEVI(task.ranges, self.delta, self.bonus)
        policies, values = data.run(backward_induction, models, timing, rule)
        if len(policies) < (timing.horizon or 1):  # the bound must be for the one rule that is kept
            kept = replace(rule, policy=policies[0])
            values = backward_induction(models, replace(timing, deadline=True), kept)[1]
        policy = as_table(data, timing, models, policies, metadata)
        return Learned(policy, {"lower_bound": data.stats.start_value(values)})


@dataclass(frozen=True)
class SPIBBLearner:
    min_count: int = 10

    def __post_init__(self) -> None:
        require(is_whole(self.min_count, 1), "min_count", "a whole number from 1 up", self.min_count)

    def fit(self, data: Dataset, task: Task, metadata: PolicyMetadata) -> Learned:
        return Learned(_solve(data, task, metadata, SPIBB(self.min_count)).policy)


def _solve(data: Dataset, task: Task, metadata: PolicyMetadata, rule: BackupOperator) -> Learned:
    models = models_of(data, task.timing)
    policies, values = data.run(backward_induction, models, task.timing, rule)
    policy = as_table(data, task.timing, models, policies, metadata)
    return Learned(policy, {"own_estimate": data.stats.start_value(values)})
