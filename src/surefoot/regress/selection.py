"""The default class, and the classes by name.

The default is the series. Where that may be too coarse, a forest is fitted to what it leaves, and kept if
it helps on held-out episodes. Near-deterministic control starts from the forest instead.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.core.validation import SurefootError
from surefoot.regress.classes.forest import Forest
from surefoot.regress.classes.linear import Linear
from surefoot.regress.classes.network import Network
from surefoot.regress.classes.stacked import Stacked, left_over
from surefoot.regress.classes.tabular import Prototypes, Table
from surefoot.regress.classes.validation import clearly_worse
from surefoot.regress.control.regression import as_control
from surefoot.regress.interface import FunctionClass, QFunction, Regression, Targets, Transitions
from surefoot.regress.series.regression import SeriesRegression

MAX_ACTIONS = 128
"""A series costs the cube of the number of actions, and a forest only that number."""
RECURRING = 4
"""With this many rows for each state, states have counts of their own that are worth a look."""


@dataclass(frozen=True)
class Auto:
    forest: Forest = Forest()  # noqa: RUF009

    def prepare(self, data: Transitions, rng: np.random.Generator) -> Regression:
        if data.actions > MAX_ACTIONS:
            return self.forest.prepare(data, rng)
        if control := as_control(data, self.forest, rng):
            return control
        return _SeriesFirst(SeriesRegression(data, rng), self.forest, rng)


class _SeriesFirst(Regression):
    """The series, until its last rebuild shows whether a forest has anything to add."""

    linear = smooth = True

    def __init__(self, series: SeriesRegression, forest: Forest, rng: np.random.Generator) -> None:
        super().__init__(series.data)
        self._series, self._forest, self._rng = series, forest, rng
        self.name, self.rebuilds = series.name, max(series.rebuilds, 1)

    def function(self, targets: Targets) -> QFunction:
        return self._series.function(targets)

    def values(self, targets: Targets) -> Floats:
        return self._series.values(targets)

    def width(self) -> QFunction:
        return self._series.width()

    def rebuild(self, targets: Targets) -> Regression:
        series, data = self._series.rebuild(targets), self.data
        if series.rebuilt < series.rebuilds:
            return _SeriesFirst(series, self._forest, self._rng)
        if series.exhausted and data.rows < RECURRING * data.states:
            return series
        rest = left_over(series, targets)[1]
        forest = self._forest.prepare(data, self._rng).rebuild(rest)
        return Stacked(series, forest) if clearly_worse(rest.y**2, forest.errors) else series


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
