"""Fitted Q-iteration, made pessimistic: V(s) = max over supported a of f(s, a) − β σ width(s, a).

σ is the noise of the fit. The width is the class's own (the elliptical bonus of a linear class), and
otherwise follows from the leaf counts of `coverage`.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, cast

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints
from surefoot.regress.fitted_q import Backup, Fitted, StageFunction, iterate, nearest_stage
from surefoot.regress.goal import Goal
from surefoot.regress.interface import Features, FunctionClass, QFunction, Regression, Transitions
from surefoot.regress.support import LocalCounts, local_counts

PESSIMISM = 1.0
FQI_TOLERANCE = 0.1


@dataclass(frozen=True, eq=False)
class Greedy:
    """π(s) = argmax_a of the pessimistic value."""

    stages: tuple[StageFunction, ...]
    coverage: LocalCounts
    width: QFunction | None
    pessimism: float
    drift: QFunction | None = None
    """A further cost of each action, for carrying the state away from the log."""

    def scores(self, features: Features, steps_left: int = 0, allowed: Bools | None = None) -> Floats:
        """(states, actions): the pessimistic values, and −∞ for an action that may not be taken."""
        from surefoot.regress.kernels import lowered

        stage = nearest_stage(self.stages, steps_left)
        width = _width(self.coverage.counts(features), self.width, features, allowed)
        q = lowered(stage.function(features), width, self.pessimism * stage.noise)
        return q if self.drift is None else q - self.drift(features)

    def choose(self, features: Features, steps_left: int = 0, allowed: Bools | None = None) -> Ints:
        return self.scores(features, steps_left, allowed).argmax(axis=1)


def fitted_q_iteration(
    data: Transitions,
    function_class: FunctionClass,
    goal: Goal,
    rng: np.random.Generator,
    pessimism: float = PESSIMISM,
    iterations: int | None = None,
) -> tuple[Greedy, Fitted]:
    from surefoot.regress.kernels import best_values

    coverage = local_counts(data, rng)
    counts = coverage.counts(data.features)

    @lru_cache(maxsize=1)
    def width_of(own: Any) -> Floats:
        return _width(counts, own, data.features, data.allowed).astype(np.float32)

    def backup_for(regression: Regression) -> Backup:
        width = width_of(cast(Hashable, regression.width()))
        return lambda q, noise, step: best_values(q, width, pessimism * noise)

    fitted = iterate(
        function_class.prepare(data, rng), goal, backup_for, FQI_TOLERANCE, "Learning", iterations
    )
    greedy = Greedy(fitted.stages, coverage, fitted.regression.width(), pessimism)
    return fitted.regression.refine(greedy, fitted.values, goal) if pessimism else greedy, fitted


def _width(counts: Floats, own: QFunction | None, features: Features, allowed: Bools | None) -> Floats:
    """(states, actions), and infinite for an action that is forbidden or has no support."""
    from surefoot.regress.kernels import MIN_SUPPORT, bar_unsupported, leaf_width

    width = leaf_width(counts) if own is None else own(features).astype(np.float64)
    if (unlikely := np.isinf(width)).any():  # these count as unsupported, and so remain a last resort
        counts, width = (
            np.where(unlikely, MIN_SUPPORT * counts / (counts + 1), counts),
            np.where(unlikely, 0, width),
        )
    bar_unsupported(width, counts if allowed is None else np.where(allowed, counts, -1.0))
    return width
