"""What every learner is: a record of its own options, with one method."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from surefoot.core.task import Task
from surefoot.data.log import Dataset
from surefoot.policy import Policy, PolicyMetadata


@dataclass(frozen=True)
class Learned:
    policy: Policy
    training: dict[str, Any] = field(default_factory=dict)
    """What the learner says of itself. None of it is a held-out figure."""
    warnings: tuple[str, ...] = ()


class Learner(Protocol):
    def fit(self, data: Dataset, task: Task, metadata: PolicyMetadata) -> Learned:
        """A policy for `task` from the episodes of `data` alone. The policy carries `metadata`."""
