"""What is being maximised, and the range in which its values must lie."""

from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import TERMINATED, Floats, Ints
from surefoot.core.validation import SurefootError
from surefoot.regress.interface import Transitions


@dataclass(frozen=True, eq=False)
class Goal:
    gamma: float
    horizon: int | None = None
    """The most steps that an episode can take."""
    staged: bool = False
    """Whether to fit a function for each number of steps left, and not one for all."""
    step: Ints | None = None
    """The step of each state, where the clock is part of the state."""

    def __post_init__(self) -> None:
        if self.horizon is None and (self.gamma >= 1 or self.staged):
            raise SurefootError("an undiscounted or staged fit needs a horizon")

    @property
    def reach(self) -> float:
        """How many steps' rewards add up in a value."""
        return float(self._steps_worth(np.inf if self.horizon is None else self.horizon))

    def possible_range(self, data: Transitions, steps: int | None = None) -> tuple[Floats, Floats]:
        """The least and the most that the logged rewards can add up to, in `steps` or to the horizon.

        A reward seen only at an ending is earned once, so survival stays within [0, 1].
        """
        left = np.asarray(steps or self.horizon or np.inf, dtype=np.float64)
        if self.step is not None:
            left = np.maximum(left - self.step, 1)
        ends = data.next_state == TERMINATED
        return -self._most(-data.reward[~ends], -data.reward[ends], left), self._most(
            data.reward[~ends], data.reward[ends], left
        )

    def _most(self, going: Floats, ending: Floats, left: Floats) -> Floats:
        if len(going) == 0:
            return np.full_like(left, ending.max())
        never_ending = going.max() * self._steps_worth(left)
        if len(ending) == 0:
            return never_ending
        # The total is monotone in the time of the ending, so the first and the last are the extremes.
        ending_last = going.max() * self._steps_worth(left - 1) + self.gamma ** (left - 1) * ending.max()
        return np.maximum(np.maximum(never_ending, ending_last), ending.max())

    def _steps_worth(self, steps: Floats | float) -> Floats:
        return np.asarray(steps if self.gamma == 1 else (1 - self.gamma**steps) / (1 - self.gamma))
