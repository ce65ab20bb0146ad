"""The saved form of the default class's Q-function, and of its caution about unusual actions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.regress.interface import Features
from surefoot.regress.series.behaviour import AmountSpread, Behaviour
from surefoot.regress.series.channels import Channels
from surefoot.regress.series.solver import SeriesError
from surefoot.regress.series.terms import Series, Terms

BLOCK = 4096
"""States that are worked on at once, so that their terms stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class Context:
    """What every part of a fit shares."""

    behaviour: Behaviour
    summaries: Floats
    """(summaries, actions): weighted sums of μ(·|s) that follow the features as further columns."""
    channels: Channels
    cell: Series | None = None
    """One more column, where all features are discrete: which combination of them the state is."""

    def __call__(self, features: Features) -> tuple[Floats, Floats]:
        """The columns, and μ as (actions, states)."""
        usual = self.behaviour(columns := as_columns(features))
        cell = [self.cell(columns)] if self.cell else []
        return np.concatenate([columns, self.summaries @ usual, *cell]), usual


@dataclass(frozen=True, eq=False)
class Part:
    series: Series
    error: SeriesError
    gate: Terms
    """One term that multiplies the series: 1, or 0 at a clock's last step for the value of what follows."""


@dataclass(frozen=True, eq=False)
class SeriesFunction:
    """Q(s, a) = Σ_k g_k(s)·ψ_k(s, a), where g is the sum of the parts."""

    context: Context
    parts: tuple[Part, ...]

    def __call__(self, features: Features) -> Floats:
        return _in_blocks(self._q, features)

    def advantage_error(self, features: Features, action: Ints) -> Floats:
        """The posterior standard deviation of Q(s, a) − Σ_b μ(b|s)·Q(s, b)."""
        (columns, usual), channels = self.context(features), self.context.channels
        contrast = channels.at(action, usual) - channels.usual(usual)
        variances = [p.error.variance(p.series, columns, contrast * p.gate(columns)) for p in self.parts]
        return np.sqrt(np.sum(variances, axis=0))

    def _q(self, features: Features) -> Floats:
        columns, usual = self.context(features)
        g = sum(part.series(columns) * part.gate(columns) for part in self.parts)
        return self.context.channels.q(np.asarray(g), usual)


@dataclass(frozen=True, eq=False)
class Caution:
    """How much less certain each action's value is than the usual one's, for unit noise.

    It is size·(1/√ρ − 1), and infinite where μ(a|s) is under `least`. For labels, ρ is μ(a|s) over the
    largest μ(·|s). For amounts it is twice the probability of an amount at least as far out on that side.
    """

    behaviour: Behaviour
    size: float
    least: float

    def __call__(self, features: Features) -> Floats:
        return _in_blocks(self._width, features)

    def _width(self, features: Features) -> Floats:
        usual = self.behaviour(as_columns(features))
        if isinstance(self.behaviour, AmountSpread):
            below = np.tri(len(usual)) @ usual
            ratio = np.minimum(2 * np.minimum(below, 1 - below + usual), 1)
        else:
            ratio = usual / usual.max(axis=0)
        return np.where(usual < self.least, np.inf, self.size * (ratio.clip(1e-12) ** -0.5 - 1))


def as_columns(features: Features) -> Floats:
    """In double precision, so that an exported policy can give the very same advice."""
    return np.ascontiguousarray(features.T, dtype=np.float64)


def _in_blocks(work: Callable[[Features], Floats], features: Features) -> Floats:
    blocks = [work(features[first : first + BLOCK]).T for first in range(0, max(len(features), 1), BLOCK)]
    return np.ascontiguousarray(np.concatenate(blocks))
