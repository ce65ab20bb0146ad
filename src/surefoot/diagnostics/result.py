"""What a check found, and what that does to the claims."""

from dataclasses import dataclass, field
from typing import Literal

Breaks = Literal["nothing", "model", "ignorability", "comparison"]
"""The assumption that a failure takes away. Each takes away those before it too.

nothing: a warning, which the intervals already allow for or which the log cannot settle.
model: the state is not Markov, but it holds what the decisions went by. Values that chain transitions from
    different episodes are biased; weights multiplied along each episode, estimated or logged, are not.
ignorability: something outside the state sways both decisions and outcomes. Only logged propensities hold.
comparison: the log changes over time, and no estimate speaks for the future.
"""
Cause = Literal["history", "step", "calendar", "propensity", "time", "rounds", "leak", "weights", "no choice"]


@dataclass(frozen=True)
class Check:
    status: Literal["passed", "failed", "untested"]
    message: str
    p_value: float | None = None
    breaks: Breaks = "nothing"
    cause: Cause | None = None
    sways_actions: bool | None = None
    """Whether what predicts the outcomes also predicts the logged actions, given the state."""
    columns: list[str] = field(default_factory=list)
    """The columns at fault: to be added to the state or, for a leak, taken out."""
    history: int | None = None
    """The `history` with which the Markov check passes, if one does."""

    @property
    def failed(self) -> bool:
        return self.status == "failed"
