"""The linear class: f(s, a) = φ(s)·(w + w_a), by ridge regression that is factorised once.

The shared w lets every row teach how good a state is, so that the w_a need only tell actions apart.
"""

import copy
from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Floats
from surefoot.regress.classes.validation import FOLDS
from surefoot.regress.interface import Features, Regression, Targets, Transitions, at_most

INTERCEPT = 4.0
"""Larger than the other features, so that the ridge penalty barely touches an action's mean."""

RIDGES = tuple(4.0**power for power in range(7, -3, -1))
SHARED_RIDGE = 1 / 16
DOUBLE_PRECISION_ENTRIES = 20_000_000


@dataclass(frozen=True, eq=False)
class Basis:
    """φ(s) = (constant, s, tanh(s W + b) / 3), the last being random features if W has columns."""

    directions: Floats
    shifts: Floats

    @classmethod
    def draw(cls, features: Features, count: int, rng: np.random.Generator) -> "Basis":
        """`count` smooth steps in random directions, each through a state of the log."""
        directions = rng.normal(size=(features.shape[1], count)) / np.sqrt(features.shape[1])
        shifts = -(features[rng.integers(len(features), size=count)] * directions.T).sum(axis=1)
        return cls(directions.astype(np.float32), shifts.astype(np.float32))

    def __call__(self, features: Features) -> Features:
        width = features.shape[1]
        phi = np.empty((len(features), 1 + width + len(self.shifts)), np.float32)
        phi[:, 0], phi[:, 1 : 1 + width] = INTERCEPT, features
        if len(self.shifts):
            phi[:, 1 + width :] = np.tanh(features.dot(self.directions) + self.shifts) / 3
        return phi


@dataclass(frozen=True, eq=False)
class LinearFunction:
    basis: Basis
    weights: Floats
    offset: float

    def __call__(self, features: Features) -> Floats:
        return self.basis(features) @ self.weights + self.offset


@dataclass(frozen=True, eq=False)
class Ellipse:
    """The elliptical bonus √(φᵀ Λ_a⁻¹ φ), with Λ_a = λI + Σ φφᵀ over the rows that took a."""

    basis: Basis
    inverses: Floats
    typical: float = 0.0
    """Taken off, or every step would carry a cost and ending early would look attractive."""

    def __call__(self, features: Features) -> Floats:
        phi = self.basis(features)
        squares = [np.einsum("sd,sd->s", phi @ inverse, phi) for inverse in self.inverses]
        return np.sqrt(np.maximum(np.stack(squares, axis=1), 0)) - self.typical


@dataclass(frozen=True)
class Linear:
    random_features: int = 0
    ridge: float | None = None
    """λ, or None to choose it by cross-validation."""

    def prepare(self, data: Transitions, rng: np.random.Generator) -> "LinearRegression":
        return LinearRegression(self, data, rng)


class LinearRegression(Regression):
    linear = True

    def __init__(self, settings: Linear, data: Transitions, rng: np.random.Generator) -> None:
        super().__init__(data)
        self.name = "linear with random features" if settings.random_features else "linear"
        self.rebuilds = int(settings.ridge is None)
        self._basis = Basis.draw(data.features, settings.random_features, rng)
        phi: Floats = self._basis(data.features)
        self._phi = phi.astype(np.float64) if phi.size <= DOUBLE_PRECISION_ENTRIES else phi
        # Rows are kept in blocks, one for each fold and action.
        block = data.folds(FOLDS, rng) * data.actions + data.action
        self._rows = np.split(
            np.argsort(block, kind="stable"), np.bincount(block, None, FOLDS * data.actions).cumsum()[:-1]
        )
        self._blocks = [self._phi[data.state[rows]] for rows in self._rows]
        grams = np.array([(wide := block.astype(np.float64)).T @ wide for block in self._blocks])
        self._grams = grams.reshape(FOLDS, data.actions, *grams.shape[1:])
        self._solver = _Solver(self._grams.sum(axis=0), 1.0 if settings.ridge is None else settings.ridge)
        self._width: Ellipse | None = None

    def function(self, targets: Targets) -> LinearFunction:
        weights = self._solver.solve(self._moments(targets.y - targets.y.mean()).sum(axis=0))
        return LinearFunction(self._basis, weights.T, float(targets.y.mean()))

    def values(self, targets: Targets) -> Floats:
        fit = self.function(targets)
        return np.add(self._phi @ fit.weights.astype(self._phi.dtype), fit.offset, dtype=np.float64)

    def rebuild(self, targets: Targets) -> "LinearRegression":
        y = targets.y - targets.y.mean()
        moments, new = self._moments(y), copy.copy(self)
        tried: dict[float, Floats] = {}
        for ridge in RIDGES:
            tried[ridge] = self._held_out_errors(y, moments, ridge)
            best = min(tried, key=lambda ridge: float(tried[ridge].mean()))
            if best >= 16 * ridge:  # two steps down have not helped
                break
        new.errors, ridge = tried[best], best
        new._solver, new._width = _Solver(self._grams.sum(axis=0), ridge), None
        return new

    def width(self) -> Ellipse:
        if self._width is None:
            inverses = self._solver.inverses.astype(np.float32)
            some = at_most(self.data.features, 4096)
            typical = float(Ellipse(self._basis, inverses)(some).min(axis=1).mean())
            self._width = Ellipse(self._basis, inverses, typical)
        return self._width

    def _moments(self, y: Floats) -> Floats:
        """(folds, actions, features): Σ φ y."""
        sums = [y[rows].astype(block.dtype) @ block for rows, block in zip(self._rows, self._blocks)]
        return np.array(sums, dtype=np.float64).reshape(FOLDS, self.data.actions, -1)

    def _held_out_errors(self, y: Floats, moments: Floats, ridge: float) -> Floats:
        others = zip(self._grams.sum(axis=0) - self._grams, moments.sum(axis=0) - moments)
        weights = np.concatenate([_Solver(grams, ridge).solve(sums) for grams, sums in others])
        errors = np.empty(len(y))
        for rows, block, w in zip(self._rows, self._blocks, weights.astype(self._phi.dtype)):
            errors[rows] = (block @ w - y[rows]) ** 2
        return errors


class _Solver:
    """Minimises Σ (φ·(w + w_a) − y)² + λ Σ_a |w_a|² + SHARED_RIDGE λ |w|², by eliminating the w_a."""

    def __init__(self, grams: Floats, ridge: float) -> None:
        identity = np.eye(grams.shape[1])
        self.ridge = max(ridge, 1e-12 * float(grams.max()), 1e-12)
        self.inverses = np.linalg.inv(grams + self.ridge * identity)
        self._shared = np.linalg.inv((self.inverses @ grams).sum(axis=0) + SHARED_RIDGE * identity)

    def solve(self, moments: Floats) -> Floats:
        """(actions, features): w + w_a."""
        alone = (self.inverses @ moments[:, :, None])[:, :, 0]
        return alone + self.ridge * self.inverses @ (self._shared @ alone.sum(axis=0))
