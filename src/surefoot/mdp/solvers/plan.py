"""What every planner hands back."""

from typing import NamedTuple

from surefoot.core.arrays import Floats, Ints


class Plan(NamedTuple):
    values: Floats
    """(S,), or (H + 1, S) with a horizon."""
    policy: Ints
    """An action for each state, or (H, S) with a horizon. It is -1 where there is none to take."""
    bound: float
    """Neither `values` nor the policy's true values are further than this from V*."""
    iterations: int
