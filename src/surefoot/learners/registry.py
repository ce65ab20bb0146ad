"""The choice among learners."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np

from surefoot.core.settings import Settings
from surefoot.core.task import Task
from surefoot.core.validation import is_whole, require, require_one_of
from surefoot.data.log import Dataset, Log
from surefoot.data.state_kind import needs_features
from surefoot.diagnostics.time_structure import infer_task
from surefoot.learners.empirical_bayes import EmpiricalBayesLCB
from surefoot.learners.induction import BackupOperator, as_table, backward_induction, models_of
from surefoot.learners.pevi import PEVI, Bonus, plug_in
from surefoot.learners.spibb import SPIBB
from surefoot.policy import Policy, PolicyMetadata

Method = Literal["auto", "shrinkage", "mle", "pevi", "spibb", "fqi", "tree"]
FITTED = ("fqi", "tree")


@dataclass(frozen=True)
class Learner:
    method: Method = "auto"
    bonus: Bonus = "hoeffding"
    min_count: int = 10
    function_class: Any = None
    pessimism: float = 1.0
    depth: int = 3

    def __post_init__(self) -> None:
        require_one_of("method", self.method, get_args(Method))
        require_one_of("bonus", self.bonus, get_args(Bonus))
        require(is_whole(self.min_count, 1), "min_count", "a whole number from 1 up", self.min_count)
        require(
            is_whole(self.depth, 1) and self.depth <= 6, "depth", "a whole number from 1 to 6", self.depth
        )
        sound = isinstance(self.pessimism, int | float) and 0 <= self.pessimism < np.inf
        require(sound, "pessimism", "a number from 0 up", self.pessimism)
        if self.function_class is not None:
            from surefoot.learners.fqi import as_function_class

            require_one_of("method", self.method, ("auto", *FITTED))
            # Done now, so that a regressor that cannot be saved is refused before any long work.
            object.__setattr__(self, "function_class", as_function_class(self.function_class))

    def method_for(self, log: Dataset) -> str:
        if self.method != "auto":
            return self.method
        return "fqi" if self.function_class is not None or needs_features(log) else "shrinkage"


@dataclass(frozen=True)
class Learned:
    policy: Policy
    training: dict[str, Any] = field(default_factory=dict)
    """What the learner says of itself. None of it is a held-out figure."""
    warnings: tuple[str, ...] = ()


def learn(log: Dataset, learner: Learner, settings: Settings, metadata: PolicyMetadata) -> Learned:
    """Everything here, the horizon and the ranges too, comes from the training episodes `log` alone."""
    task = infer_task(log, settings)
    method = learner.method_for(log)
    if method in FITTED:
        whole = log.whole("fitted Q-iteration")
        return _fitted(whole, learner, task, settings.seed, replace(metadata, method=method))
    models, timing = models_of(log, task.timing), task.timing
    rule = _rule(method, learner, task, settings.delta)
    policies, values = log.run(backward_induction, models, timing, rule)
    training = {}
    if isinstance(rule, PEVI):
        if len(policies) < (timing.horizon or 1):  # the bound must be for the one rule that is kept
            values = backward_induction(
                models, replace(timing, deadline=True), replace(rule, policy=policies[0])
            )[1]
        training["lower_bound"] = log.stats.start_value(values)
    elif method == "mle":
        training["own_estimate"] = log.stats.start_value(values)
    return Learned(as_table(log, timing, models, policies, replace(metadata, method=method)), training)


def _fitted(log: Log, learner: Learner, task: Task, seed: int, metadata: PolicyMetadata) -> Learned:
    from surefoot.learners.fqi import as_function_class, as_tree, learn_fitted

    function_class = as_function_class(learner.function_class or "auto")
    policy, training = learn_fitted(log, task.timing, function_class, learner.pessimism, seed, metadata)
    unsettled = (
        f"Fitted Q-iteration did not converge in {training['iterations']:,} iterations, so a better policy "
        "may be within reach. A lower --gamma, or another --function-class, may help."
    )
    warnings: tuple[str, ...] = () if training["converged"] else (unsettled,)
    if np.ptp(log.reward) == 0 and not log.ended.any():
        warnings += (
            "Every training row has the same reward and no episode ends, so the policy is arbitrary.",
        )
    if metadata.method == "fqi":
        return Learned(policy, training, warnings)
    tree = as_tree(policy, log, learner.depth)
    del training["own_estimate"]
    return Learned(tree, training | {"rules": tree.text(), "sql": tree.sql()}, warnings)


def _rule(method: str, learner: Learner, task: Task, delta: float) -> BackupOperator:
    rules: dict[str, BackupOperator] = {
        "shrinkage": EmpiricalBayesLCB(),
        "mle": plug_in,
        "pevi": PEVI(task.ranges, delta, learner.bonus),
        "spibb": SPIBB(learner.min_count),
    }
    return rules[method]
