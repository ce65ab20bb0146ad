"""The one choice of how a log is judged: by counting its states, or by fitting their columns."""

from typing import Protocol

from surefoot.core.task import Task
from surefoot.data.log import Dataset
from surefoot.data.state_kind import needs_features
from surefoot.ope.estimate import Estimate
from surefoot.ope.estimators import Estimates, estimate_policy
from surefoot.ope.model_based import as_one_action, model_based
from surefoot.policy import PolicyTable


class NuisanceModel(Protocol):
    @property
    def why_no_replay(self) -> str | None: ...

    def estimate_policy(
        self,
        log: Dataset,
        policy_table: PolicyTable,
        task: Task,
        *,
        trust_model: bool,
        bias_in_quadrature: bool,
        everything: bool,
    ) -> Estimates: ...

    def estimate_logger(self, log: Dataset, task: Task) -> Estimate:
        """The logger's value, where episodes were cut off."""


class TableTools:
    why_no_replay = None
    estimate_policy = staticmethod(estimate_policy)

    def estimate_logger(self, log: Dataset, task: Task) -> Estimate:
        return model_based(*as_one_action(log), task).estimate


def tools_for(log: Dataset, seed: int) -> NuisanceModel:
    if not needs_features(log):
        return TableTools()
    from surefoot.ope.fitted import FittedTools

    return FittedTools(seed)
