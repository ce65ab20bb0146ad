"""What the user can say about how a policy is judged."""

import math
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Literal, NamedTuple, get_args

from surefoot.core.task import Range
from surefoot.core.validation import is_whole, require, require_one_of

MAX_HORIZON = 1_000_000

Stages = Literal["auto", "shared", "separate"]


class Models(NamedTuple):
    """The user's own nuisance models, with scikit-learn's interface."""

    outcome: Any = None
    propensity: Any = None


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
    minimize: bool = False
    """Whether the log's rewards were losses. They, and the two ranges, are then already negated."""
    models: Models = field(default_factory=Models)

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
        for name, model, method in zip(
            ("outcome_model", "propensity_model"), self.models, ("predict", "predict_proba")
        ):
            fits = model is None or (hasattr(model, "fit") and hasattr(model, method))
            require(fits, name, f"a model with fit and {method}", type(model).__name__)
        plain = {"gamma": float(self.gamma), "delta": float(self.delta), "seed": int(self.seed)}
        ranges = {name: _as_range(name, getattr(self, name)) for name in ("reward_range", "return_range")}
        # NumPy's numbers would not go into JSON.
        for name, value in {**plain, **ranges, "horizon": self.horizon and int(self.horizon)}.items():
            object.__setattr__(self, name, value)

    def keywords(self) -> dict[str, Any]:
        """As `fit` takes them."""
        given = vars(self.for_losses() if self.minimize else self) | {"minimize": self.minimize}
        del given["models"]
        return given | {"outcome_model": self.models.outcome, "propensity_model": self.models.propensity}

    def for_losses(self) -> "Settings":
        """For the log with its rewards negated."""
        rewards, returns = (each and (-each[1], -each[0]) for each in (self.reward_range, self.return_range))
        return replace(self, reward_range=rewards, return_range=returns, minimize=not self.minimize)


def settings_for(
    gamma: float = 1.0,
    horizon: int | None = None,
    delta: float = 0.05,
    seed: int = 0,
    reward_range: Range | None = None,
    return_range: Range | None = None,
    stages: Stages = "auto",
    start: Any = None,
    all_estimators: bool = False,
    minimize: bool = False,
    outcome_model: Any = None,
    propensity_model: Any = None,
) -> Settings:
    """From the keywords of `fit`, whose ranges are in the user's units."""
    given = gamma, horizon, delta, seed, reward_range, return_range, stages, start, all_estimators
    settings = Settings(*given, models=Models(outcome_model, propensity_model))
    return settings.for_losses() if minimize else settings


def _as_range(option: str, given: Any) -> Range | None:
    if given is None:
        return None
    try:
        low, high = map(float, given)
    except (TypeError, ValueError):
        low = high = math.nan
    require(-math.inf < low < high < math.inf, option, "two numbers, the lower first", given)
    return low, high
