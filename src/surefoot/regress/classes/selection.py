"""The automatic choice of class: start with the forest, and change only for a clearly better fit.

The rivals are compared on held-out episodes of the training data, and on the very same targets, so
that no class is favoured for making its own targets easy.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.core.validation import SurefootError
from surefoot.regress.classes.forest import Forest
from surefoot.regress.classes.linear import Linear
from surefoot.regress.classes.network import Network
from surefoot.regress.classes.tabular import Prototypes, Table
from surefoot.regress.classes.validation import clearly_worse
from surefoot.regress.control.afterstates import Afterstates, precise_dynamics
from surefoot.regress.interface import Features, FunctionClass, QFunction, Regression, Targets, Transitions

MAX_LINEAR_WORK = 5e7
AFTERSTATE_ERROR_SHARE = 0.7


@dataclass(frozen=True, eq=False)
class Sum:
    first: QFunction
    second: QFunction

    def __call__(self, features: Features) -> Floats:
        return self.first(features) + self.second(features)


class Stacked(Regression):
    def __init__(self, first: Regression, second: Regression) -> None:
        super().__init__(first.data)
        self._first, self._second = first, second
        self.name, self.linear = f"{first.name} plus {second.name}", first.linear and second.linear
        self.errors = second.errors

    def function(self, targets: Targets) -> Sum:
        return Sum(self._first.function(targets), self._second.function(left_over(self._first, targets)[1]))

    def values(self, targets: Targets) -> Floats:
        q, rest = left_over(self._first, targets)
        return q + self._second.values(rest)

    def rebuild(self, targets: Targets) -> "Stacked":
        first = self._first.rebuild(targets)
        return Stacked(first, self._second.rebuild(left_over(first, targets)[1]))

    def final(self, targets: Targets, stages: int) -> "Stacked":
        return Stacked(self._first, self._second.final(left_over(self._first, targets)[1], stages))


def left_over(regression: Regression, targets: Targets) -> tuple[Floats, Targets]:
    """Its values, and its residuals as new targets."""
    q = regression.values(targets)
    return q, Targets(targets.y - q.ravel()[regression.data.pair], np.zeros(len(targets.y)))


@dataclass(frozen=True)
class Auto:
    forest: Forest = Forest()  # noqa: RUF009

    def prepare(self, data: Transitions, rng: np.random.Generator) -> Regression:
        return _Undecided(self.forest, data, rng)


class _Undecided(Regression):
    """A forest until the first rebuild, when the targets have a shape to choose by."""

    def __init__(self, settings: Forest, data: Transitions, rng: np.random.Generator) -> None:
        super().__init__(data)
        forest = settings.prepare(data, rng)
        self._settings, self._forest, self._rng = settings, forest, rng
        self.name, self.rebuilds, self.linear = forest.name, forest.rebuilds, forest.linear

    def function(self, targets: Targets) -> QFunction:
        return self._forest.function(targets)

    def values(self, targets: Targets) -> Floats:
        return self._forest.values(targets)

    def rebuild(self, targets: Targets) -> Regression:
        data = self.data
        best: Regression = self._forest.rebuild(targets)
        if data.actions * data.features.shape[1] ** 3 <= MAX_LINEAR_WORK:
            linear = Linear().prepare(data, self._rng).rebuild(targets)
            if clearly_worse(best.errors, linear.errors):
                rest = left_over(linear, targets)[1]
                forest = self._forest.rebuild(rest)
                best = Stacked(linear, forest) if clearly_worse(rest.y**2, forest.errors) else linear
        if dynamics := precise_dynamics(data, self._rng):
            rival = Afterstates(dynamics, self._settings).prepare(data, self._rng).rebuild(targets)
            # This class leans on a model of the dynamics, so a narrow win is not enough.
            wide = rival.errors.mean() < AFTERSTATE_ERROR_SHARE * best.errors.mean()
            best = rival if wide and clearly_worse(best.errors, rival.errors) else best
        return best


NAMED: dict[str, Callable[[], FunctionClass]] = {
    "auto": Auto,
    "forest": Forest,
    "linear": Linear,
    "random-features": lambda: Linear(random_features=256),
    "network": Network,
    "table": Table,
    "prototypes": Prototypes,
}


def function_class_named(name: str) -> FunctionClass:
    if name not in NAMED:
        raise SurefootError(f"function_class must be one of {', '.join(NAMED)}, or a regressor; not {name!r}")
    return NAMED[name]()
