"""The learners that count: each runs backward induction on the empirical model, with a backup of its own."""

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.core.reducers import Sums
from surefoot.core.task import Task, TimeStructure
from surefoot.core.validation import is_whole, require, require_one_of
from surefoot.data.counting import count_transitions
from surefoot.data.log import Dataset
from surefoot.learners.empirical_bayes import EmpiricalBayesLCB
from surefoot.learners.induction import BackupOperator, backward_induction, step_solutions
from surefoot.learners.interface import Learned
from surefoot.learners.pevi import PEVI, Bonus, plug_in
from surefoot.learners.policy_table import as_table
from surefoot.learners.spibb import SPIBB
from surefoot.mdp.empirical import EmpiricalModel
from surefoot.policy import PolicyMetadata


@dataclass(frozen=True)
class ShrinkageLearner:
    def fit(self, data: Dataset, task: Task, metadata: PolicyMetadata) -> Learned:
        return Learned(_solve(data, task, metadata, EmpiricalBayesLCB()).policy)


@dataclass(frozen=True)
class PlugInLearner:
    def fit(self, data: Dataset, task: Task, metadata: PolicyMetadata) -> Learned:
        return _solve(data, task, metadata, plug_in)


@dataclass(frozen=True, kw_only=True)
class LearnedWithBounds(Learned):
    lower_values: Floats


@dataclass(frozen=True)
class PEVILearner:
    bonus: Bonus = "hoeffding"
    delta: float = 0.05

    def __post_init__(self) -> None:
        require_one_of("bonus", self.bonus, get_args(Bonus))

    def fit(self, data: Dataset, task: Task, metadata: PolicyMetadata) -> Learned:
        models, timing = models_of(data, task.timing), task.timing
        policies, lower = data.run(_lower_values, models, timing, PEVI(task.ranges, self.delta, self.bonus))
        policy = as_table(data, timing, models, policies, metadata)
        return LearnedWithBounds(
            policy, {"lower_bound": data.stats.start_value(lower[0])}, lower_values=lower
        )


@dataclass(frozen=True)
class SPIBBLearner:
    min_count: int = 10

    def __post_init__(self) -> None:
        require(is_whole(self.min_count, 1), "min_count", "a whole number from 1 up", self.min_count)

    def fit(self, data: Dataset, task: Task, metadata: PolicyMetadata) -> Learned:
        return Learned(_solve(data, task, metadata, SPIBB(self.min_count)).policy)


def models_of(log: Dataset, timing: TimeStructure) -> list[EmpiricalModel]:
    """A model for each phase, in which no backup can use a forbidden action."""
    models = [EmpiricalModel.of(counts.only(log.allowed)) for counts in count_transitions(log, timing)]
    if log.roles.gathered is None:
        return models
    usual = count_transitions(log.only(lambda part: part.usual), timing)
    return [
        replace(model, usual_visits=Sums.of(counts.pair, n=counts.n).count_of(model.keys))
        for model, counts in zip(models, usual)
    ]


def _lower_values(
    models: list[EmpiricalModel], timing: TimeStructure, rule: PEVI
) -> tuple[list[Floats], Floats]:
    """Each step's policy, and V̲ as (H + 1, S) with a last row of zeros; or as (1, S) with no deadline."""
    solutions = [(step.policy, step.values[:-1]) for step in step_solutions(models, timing, rule)]
    policies, values = zip(*reversed(solutions))
    return list(policies), np.array([*values, *[0 * values[0]] * timing.deadline])


def _solve(data: Dataset, task: Task, metadata: PolicyMetadata, rule: BackupOperator) -> Learned:
    models = models_of(data, task.timing)
    policies, values = data.run(backward_induction, models, task.timing, rule)
    policy = as_table(data, task.timing, models, policies, metadata)
    return Learned(policy, {"own_estimate": data.stats.start_value(values)})
