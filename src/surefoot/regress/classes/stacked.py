"""One class, and a second fitted to what the first leaves."""

from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.regress.interface import Features, QFunction, Regression, Targets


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

    def width(self) -> QFunction | None:
        return self._first.width()

    def final(self, targets: Targets, stages: int) -> "Stacked":
        return Stacked(self._first, self._second.final(left_over(self._first, targets)[1], stages))


def left_over(regression: Regression, targets: Targets) -> tuple[Floats, Targets]:
    """Its values, and its residuals as new targets."""
    q = regression.values(targets)
    return q, Targets(targets.y - q.ravel()[regression.data.pair], np.zeros(len(targets.y)))
