"""The default class where next states are nearly certain.

Values are then sharp, and spread from a rare reward over many steps, which a forest's local averages
follow best. At its first rebuild it meets two rivals on the same targets.
"""

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.regress.classes.forest import Forest
from surefoot.regress.classes.validation import clearly_worse
from surefoot.regress.control.afterstates import Afterstates, Dynamics
from surefoot.regress.control.extrapolation import add_lqr_penalty, extrapolation_penalty
from surefoot.regress.fqi import Greedy
from surefoot.regress.goal import Goal
from surefoot.regress.interface import QFunction, Regression, Targets
from surefoot.regress.series.regression import SeriesRegression

AFTERSTATE_ERROR_SHARE = 0.7
"""That class leans on a model of the dynamics, so a narrow win is not enough."""


class ControlRegression(Regression):
    linear = True

    def __init__(
        self,
        inner: Regression,
        forest: Forest,
        dynamics: Dynamics,
        rng: np.random.Generator,
        chosen: bool = False,
    ) -> None:
        super().__init__(inner.data)
        self._inner, self._forest, self._dynamics, self._rng, self._chosen = (
            inner,
            forest,
            dynamics,
            rng,
            chosen,
        )
        self.name, self.rebuilds = inner.name, forest.rebuilds

    def function(self, targets: Targets) -> QFunction:
        return self._inner.function(targets)

    def values(self, targets: Targets) -> Floats:
        return self._inner.values(targets)

    def rebuild(self, targets: Targets) -> Regression:
        data, best = self.data, self._inner.rebuild(targets)
        if not self._chosen:
            rival = Afterstates(self._dynamics, self._forest).prepare(data, self._rng).rebuild(targets)
            wide = rival.errors.mean() < AFTERSTATE_ERROR_SHARE * best.errors.mean()
            best = rival if wide and clearly_worse(best.errors, rival.errors) else best
            series = SeriesRegression(data, self._rng).rebuild(targets)
            if np.mean((series.values(targets).ravel()[data.pair] - targets.y) ** 2) < best.errors.mean():
                return series
        return self._around(best)

    def final(self, targets: Targets, stages: int) -> Regression:
        return self._around(self._inner.final(targets, stages))

    def refine(self, policy: Greedy, values: Floats, goal: Goal) -> Greedy:
        fenced = extrapolation_penalty(policy, self.data, values)
        return add_lqr_penalty(fenced, self.data, values, goal, self._dynamics, self._rng)

    def _around(self, inner: Regression) -> "ControlRegression":
        return ControlRegression(inner, self._forest, self._dynamics, self._rng, chosen=True)
