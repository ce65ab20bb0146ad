"""The default class where next states are nearly certain.

Values are then sharp, and spread from a rare reward over many steps, which a forest's local averages
follow best. At its first rebuild it meets two rivals on the same targets.
"""

import numpy as np

from surefoot.core.arrays import TERMINATED, Floats
from surefoot.regress.classes.forest import Forest
from surefoot.regress.classes.validation import clearly_worse
from surefoot.regress.control.afterstates import Afterstates, Dynamics, fit_dynamics
from surefoot.regress.control.extrapolation import add_lqr_penalty, extrapolation_penalty
from surefoot.regress.fqi import Greedy
from surefoot.regress.goal import Goal
from surefoot.regress.interface import QFunction, Regression, Targets, Transitions
from surefoot.regress.series.regression import SeriesRegression

AFTERSTATE_ERROR_SHARE = 0.7
"""That class leans on a model of the dynamics, so a narrow win is not enough."""
SERIES_ERROR_SHARE = 0.3
"""The series is no contraction, so over many steps it has to fit far better to be the safer choice."""
NOISY, MANY_ENDINGS = 0.1, 100
"""Where that share of the targets' variance is left, so many endings are random, and any win will do."""
LONG = 20
"""Rows for each ending. Over fewer steps the errors of a smoother class do not pile up."""


def as_control(data: Transitions, forest: Forest, rng: np.random.Generator) -> Regression | None:
    """None unless next states and rewards are nearly certain."""
    fit, long = fit_dynamics(data, rng), data.rows >= LONG * np.count_nonzero(data.next_state == TERMINATED)
    if fit is None or not (fit.sure_rewards and (fit.precise or (fit.predictable and long))):
        return None
    return ControlRegression(forest.prepare(data, rng), forest, fit.dynamics if fit.precise else None, rng)


class ControlRegression(Regression):
    """`dynamics` is there if it is precise enough to tell actions apart."""

    linear = True

    def __init__(
        self,
        inner: Regression,
        forest: Forest,
        dynamics: Dynamics | None,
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
        if self._dynamics and not self._chosen:
            rival = Afterstates(self._dynamics, self._forest).prepare(data, self._rng).rebuild(targets)
            wide = rival.errors.mean() < AFTERSTATE_ERROR_SHARE * best.errors.mean()
            best = rival if wide and clearly_worse(best.errors, rival.errors) else best
        if not self._chosen:
            series = SeriesRegression(data, self._rng).rebuild(targets)
            error = np.mean((series.values(targets).ravel()[data.pair] - targets.y) ** 2)
            endings = np.count_nonzero(data.next_state == TERMINATED)
            noisy = error > NOISY * targets.y.var() and endings >= MANY_ENDINGS
            if error < best.errors.mean() * (1 if noisy else SERIES_ERROR_SHARE):
                return series
        return self._around(best)

    def final(self, targets: Targets, stages: int) -> Regression:
        return self._around(self._inner.final(targets, stages))

    def refine(self, policy: Greedy, values: Floats, goal: Goal) -> Greedy:
        if self._dynamics is None:
            return policy
        fenced = extrapolation_penalty(policy, self.data, values)
        return add_lqr_penalty(fenced, self.data, values, goal, self._dynamics, self._rng)

    def _around(self, inner: Regression) -> "ControlRegression":
        return ControlRegression(inner, self._forest, self._dynamics, self._rng, chosen=True)
