"""From a log over real-valued or mixed states to a policy, by fitted Q-iteration."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from surefoot.core.arrays import distinct
from surefoot.core.task import Task
from surefoot.core.validation import is_whole, require
from surefoot.data.log import Dataset, Log
from surefoot.learners.interface import Learned
from surefoot.policy import FittedPolicy, PolicyMetadata

if TYPE_CHECKING:
    from surefoot.regress import FunctionClass

FEW_STATES = 24
"""A table this small has little to gain from sharing, and people can read it."""
THICK = (1000, 200)
"""With this many rows for each state and action, a table has little left to gain; in one step, and in
several, where fitting costs far more time."""


def gains_by_sharing(log: Dataset) -> bool:
    """Whether states that could be counted are better fitted: neighbouring amounts, or several columns."""
    if not isinstance(log, Log) or log.rows >= THICK[log.stats.longest > 1] * len(log.visits.keys):
        return False
    if log.unrounded is not None:
        return True
    from surefoot.regress.series.cells import has_room

    seen = log.states.values[distinct(log.visits.keys // len(log.actions))]
    sizes = [len(np.unique(column)) for column in seen.T]
    if len(seen) <= FEW_STATES or sum(size > 1 for size in sizes) < 2:
        return False
    # Over many steps errors add up, so a table is given up only for a fit that keeps each state's counts.
    labelled = [column.labels is not None for column in log.states.columns]
    return log.stats.longest == 1 or has_room(sizes, labelled, len(log.actions))


def as_function_class(given: Any) -> "FunctionClass":
    """A name, a function class, or a regressor with scikit-learn's interface."""
    from surefoot.regress import Regressor, function_class_named

    if isinstance(given, str):
        return function_class_named(given)
    return given if hasattr(given, "prepare") else Regressor(given)


@dataclass(frozen=True)
class FQILearner:
    function_class: Any = None
    pessimism: float = 1.0
    iterations: int | None = None
    """The lecture's K. With None, it iterates until the values settle."""
    seed: int = 0

    def __post_init__(self) -> None:
        sound = isinstance(self.pessimism, int | float) and 0 <= self.pessimism < np.inf
        require(sound, "pessimism", "a number from 0 up", self.pessimism)
        counted = self.iterations is None or is_whole(self.iterations, 1)
        require(counted, "iterations", "a whole number from 1 up", self.iterations)
        if self.function_class is not None:
            # Done now, so that a regressor that cannot be saved is refused before any long work.
            object.__setattr__(self, "function_class", as_function_class(self.function_class))

    def fit(self, data: Dataset, task: Task, metadata: PolicyMetadata) -> Learned:
        return Learned(*self.fit_policy(data.whole("fitted Q-iteration"), task, metadata))

    def fit_policy(
        self, log: Log, task: Task, metadata: PolicyMetadata
    ) -> tuple[FittedPolicy, dict[str, Any], tuple[str, ...]]:
        """The policy, what the fit says of itself, and its warnings."""
        from surefoot.data.features import encode
        from surefoot.regress import Auto, fitted_q_iteration
        from surefoot.regress.chooser import Chooser, Support, stage_of_step_for
        from surefoot.regress.support import local_counts

        function_class = self.function_class or Auto()
        rng, encoded = np.random.default_rng([self.seed, 4]), encode(log, task.timing)
        greedy, fitted = fitted_q_iteration(
            encoded.data, function_class, encoded.goal, rng, self.pessimism, self.iterations
        )
        coverage = greedy.coverage
        if encoded.clock:  # `support` is asked of a state alone
            coverage = local_counts(
                replace(encoded.data, features=np.ascontiguousarray(encoded.data.features[:, :-1])), rng
            )
        stages = stage_of_step_for(greedy, encoded.clock)
        chooser = Chooser(Support(encoded.encoding, coverage), greedy, stages, encoded.clock)
        training = {
            "function_class": fitted.regression.name,
            "iterations": fitted.iterations,
            "converged": fitted.converged,
            "drift_curbed": greedy.drift is not None,
            "own_estimate": float(fitted.values[encoded.starts].mean()),
        }
        warnings = []
        if not fitted.converged and self.iterations is None:
            warnings.append(
                f"Fitted Q-iteration did not converge in {fitted.iterations:,} iterations, so a better "
                "policy may be within reach. A lower --gamma, or another --function-class, may help."
            )
        if np.ptp(log.reward) == 0 and not log.ended.any():
            warnings.append(
                "Every training row has the same reward and no episode ends, so the policy is arbitrary."
            )
        return FittedPolicy(metadata, chooser), training, tuple(warnings)
