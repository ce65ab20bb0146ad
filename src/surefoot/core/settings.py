"""What the user can say about how a policy is judged."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, get_args

from surefoot.core.task import Range
from surefoot.core.validation import is_whole, require, require_one_of

MAX_HORIZON = 1_000_000

Stages = Literal["auto", "shared", "separate"]


@dataclass(frozen=True)
class Settings:
    gamma: float = 1.0
    horizon: int | None = None
    delta: float = 0.05
    seed: int = 0
    reward_range: Range | None = None
    return_range: Range | None = None
    stages: Stages = "auto"
    start: Any = None
    all_estimators: bool = False

    def __post_init__(self) -> None:
        require(
            isinstance(self.gamma, Real) and 0 < float(self.gamma) <= 1,
            "gamma",
            "above 0 and at most 1",
            self.gamma,
        )
        require(
            isinstance(self.delta, Real) and 0 < float(self.delta) < 1, "delta", "between 0 and 1", self.delta
        )
        require(is_whole(self.seed, 0), "seed", "a whole number from 0 up", self.seed)
        counted = self.horizon is None or is_whole(self.horizon, 1, MAX_HORIZON)
        require(counted, "horizon", f"a whole number from 1 to {MAX_HORIZON:,}", self.horizon)
        require_one_of("stages", self.stages, get_args(Stages))
        plain = {"gamma": float(self.gamma), "delta": float(self.delta), "seed": int(self.seed)}
        ranges = {name: _as_range(name, getattr(self, name)) for name in ("reward_range", "return_range")}
        # NumPy's numbers would not go into JSON.
        for name, value in {**plain, **ranges, "horizon": self.horizon and int(self.horizon)}.items():
            object.__setattr__(self, name, value)


def _as_range(option: str, given: Any) -> Range | None:
    if given is None:
        return None
    try:
        low, high = map(float, given)
    except (TypeError, ValueError):
        low = high = math.nan
    require(-math.inf < low < high < math.inf, option, "two numbers, the lower first", given)
    return low, high
