"""What is being maximised, and the range in which its values must lie."""

from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import TERMINATED, Floats, Ints, group_sum, safe_divide
from surefoot.core.task import Range, ReturnBounds
from surefoot.core.validation import SurefootError
from surefoot.regress.interface import Transitions

MAX_OVERRUN = 50
"""Times the horizon. An open-ended value is bounded all the same, so that a bad fit cannot run away."""
LIFETIMES = 3
"""Some states last longer than the average one, so the bound allows this many mean lifetimes."""


@dataclass(frozen=True, eq=False)
class Goal:
    gamma: float
    horizon: int | None = None
    """The most steps that an episode can take."""
    staged: bool = False
    """Whether to fit a function for each number of steps left, and not one for all."""
    step: Ints | None = None
    """The step of each state, where the clock is part of the state."""
    open_ended: bool = False
    """Whether value counts to the episode's end, however late. `horizon` is then only the longest seen."""

    def __post_init__(self) -> None:
        if self.horizon is None and (self.gamma >= 1 or self.staged):
            raise SurefootError("an undiscounted or staged fit needs a horizon")

    @property
    def reach(self) -> float:
        """How many steps' rewards add up in a value."""
        steps = float(self.horizon or np.inf)
        return steps if self.gamma == 1 else (1 - self.gamma**steps) / (1 - self.gamma)

    def possible_range(self, data: Transitions, steps: int | None = None) -> tuple[Floats, Floats]:
        """The least and the most that the logged rewards can add up to, in `steps` or to the horizon."""
        left = np.asarray(steps or self.horizon or np.inf, dtype=np.float64)
        if self.step is not None:
            left = np.maximum(left - self.step, 1)
        ends = data.next_state == TERMINATED
        going, ending = (_span(data.reward[rows]) for rows in (~ends, ends))
        if ends.all():
            going, left = ending, np.ones_like(left)
        bounds, (losing, gaining) = ReturnBounds(self.gamma, self.horizon, going, ending), (left, left)
        if self.open_ended:
            losing, gaining = left * MAX_OVERRUN, np.clip(_lifetime(data), left, left * MAX_OVERRUN)
        return bounds.worst_continuation(losing), -bounds.mirrored().worst_continuation(gaining)


def _span(rewards: Floats) -> Range:
    return rewards.min(initial=np.inf), rewards.max(initial=-np.inf)


def _lifetime(data: Transitions) -> float:
    """How long an episode may last under the action that ends the fewest, or 0 if one never ends any.

    Such an action may only seem to pay for ever, so its gains are counted no further than the horizon.
    """
    endings = group_sum(data.action, data.next_state == TERMINATED, data.actions)
    rows = group_sum(data.action, None, data.actions)
    return 0.0 if (endings[rows > 0] == 0).any() else LIFETIMES * float(safe_divide(rows, endings).max())
