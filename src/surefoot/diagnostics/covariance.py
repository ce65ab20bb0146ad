"""Whether Z predicts Y given X, where X is real-valued: the generalised covariance measure, made wary.

With e = Y − f(X) and z = Z − g(X), the mean of e·z is 0 if Z tells nothing more (Shah and Peters, 2020),
but for the product of the two fits' errors. So the correlation must pass a margin, and must also outweigh
that of z with the e of rows that lie near in X, which can only come from such errors.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from surefoot.core.arrays import Bools, Floats, Ints, factorize, stable_order
from surefoot.diagnostics.independence import FEW_ROWS
from surefoot.diagnostics.neighbours import nearest_strangers
from surefoot.regress.mars import AdaptiveBasis, Dictionary, standardised

NOISE_FLOOR = 0.05
"""The share of Y's variance that is added to e's, so that tiny errors count for little."""
MIN_UNEXPLAINED = 0.1
"""If less of Z's variance is left, X as good as holds it."""
NEIGHBOURS = 4
MISFIT_FACTOR, MAX_MISFIT_FACTOR = 2.0, 12.0
"""Neighbours share only a part of a row's error of fit, and less the further off they are."""
IDLE_WEIGHT = 0.25
"""In distances, for a column that has no curvature, or that forgets its past."""
SLOW = 1.0
"""A column remembers its past if its mean squared change is less than its variance."""
SCREEN, REFITTED = 0.1, 4
"""So many candidates, of those with a p-value below this, get a fit of their own."""


class Candidate(NamedTuple):
    """A Z."""

    name: str
    values: Floats
    """NaN where it is not known."""
    margin: float = 0.0
    """A correlation up to this counts as none."""


class Finding(NamedTuple):
    name: str
    p_value: float
    correlation: float


@dataclass(frozen=True, eq=False)
class Sampling:
    """How the rows depend on each other."""

    cluster: Ints
    """Sums over different clusters are uncorrelated."""
    episode: Ints
    """Rows with the same number are never each other's neighbours."""
    follows: Bools | None = None
    """Where Z is made of the rows before: whether each row has one."""


class _Neighbours(NamedTuple):
    near: Ints
    """(rows, NEIGHBOURS), with -1 for none."""
    factor: float
    """By how much their errors of fit understate a row's own."""
    correlation: float
    """Of their residuals with its own, which is 0 if the fit is right."""


class CovarianceTest:
    """One Y on X. `contrasts` are functions of X that the effect of Z may vary with.

    Correlations are measured as if e had `noise` more variance, as a share of that of Y.
    """

    def __init__(self, given: Dictionary, target: Floats, contrasts: Floats, noise: float = 0.0) -> None:
        known = ~np.isnan(target)
        self._target = np.zeros((1, len(target)), np.float32)
        self._target[0, known] = standardised(target[known])
        self._contrasts, self._floor = contrasts, NOISE_FLOOR + noise
        self._searched: dict[Sampling, _Neighbours] = {}
        self.basis = AdaptiveBasis(given, known).grown(self._target)

    @cached_property
    def residual(self) -> Floats:
        return np.asarray(self.basis.residuals(self._target)[0] * self.basis.rows)

    @property
    def fitted(self) -> Floats:
        return np.asarray(self.basis.fitted(self._target)[0])

    def test(self, candidates: list[Candidate], sampling: Sampling, tests: int) -> Iterator[Finding]:
        """The p-values allow for there being so many `tests` like it, by Bonferroni's correction."""
        alike: dict[bytes, list[Candidate]] = {}
        for candidate in candidates:
            alike.setdefault(np.packbits(np.isnan(candidate.values)).tobytes(), []).append(candidate)
        for some in alike.values():
            yield from self._test(some, sampling, tests)

    def _test(self, candidates: list[Candidate], sampling: Sampling, tests: int) -> list[Finding]:
        rows = self.basis.rows & ~np.isnan(candidates[0].values)
        if rows.sum() < FEW_ROWS + 2 * self.basis.parameters:
            return []
        basis = self.basis if (rows == self.basis.rows).all() else self.basis.on(rows)
        values = np.array([np.where(rows, c.values, 0) for c in candidates], np.float32)
        found = self._score(basis, candidates, values, sampling, tests)
        order = sorted(range(len(found)), key=lambda at: (found[at].p_value, -found[at].correlation))
        suspects = [at for at in order if found[at].p_value < SCREEN][:REFITTED]
        others = [finding for finding in found if finding.p_value >= SCREEN]
        if not suspects:
            return others
        # With the terms that predict Z as well, only the product of two errors is left.
        basis = basis.grown(values[suspects])
        return others + self._score(
            basis, [candidates[at] for at in suspects], values[suspects], sampling, tests
        )

    def _score(
        self,
        basis: AdaptiveBasis,
        candidates: list[Candidate],
        values: Floats,
        sampling: Sampling,
        tests: int,
    ) -> list[Finding]:
        from scipy.special import stdtr

        rows = np.flatnonzero(basis.rows)
        cluster = factorize(sampling.cluster[rows])[1]
        order = stable_order(cluster)
        rows, starts = rows[order], np.flatnonzero(np.diff(cluster[order], prepend=-1))
        whole = basis.residuals(self._target)[0]
        e, z = whole[rows], basis.residuals(values)[:, rows]
        informative = z.var(axis=1) > MIN_UNEXPLAINED * values[:, rows].var(axis=1) + 1e-9
        # Fitting on these very rows leaves a bias that grows with the number of parameters.
        margin = np.array([c.margin and c.margin + basis.parameters / len(rows) for c in candidates])
        freedom = max(len(starts) - 1, 1)
        p_values, correlations = np.ones(len(candidates)), np.zeros(len(candidates))
        for contrast in (np.ones(len(rows), np.float32), *self._contrasts[:, rows]):
            weighted = z * contrast
            size = np.sqrt((weighted**2).sum(axis=1) * (e @ e + self._floor * len(rows))) + 1e-12
            total, error = _sum_and_error(weighted, e, starts)
            error *= math.sqrt(len(rows) / (len(rows) - min(basis.parameters, len(rows) / 2)))
            sign = np.sign(total)
            p = (
                2
                * tests
                * (1 + len(self._contrasts))
                * stdtr(freedom, (margin * size - sign * total) / error)
            )
            if (p := np.where(informative, p, 1)).min() < SCREEN:
                near, factor, alike = self._neighbours(sampling)
                misfit = factor * np.append(whole * self.basis.rows, 0)[near[rows]].mean(axis=1)
                rest, error = _sum_and_error(weighted, e - misfit, starts)
                # Where the fit is seen to err and own rows are the nearer, the error can take any shape.
                unseen = (factor - MISFIT_FACTOR) * max(alike, 0)
                p = np.maximum(p, stdtr(freedom, ((margin / 2 + unseen) * size - sign * rest) / error))
            p_values = np.minimum(p_values, p)
            correlations = np.maximum(correlations, informative * sign * total / size)
        return [Finding(c.name, float(p), float(r)) for c, p, r in zip(candidates, p_values, correlations)]

    def _neighbours(self, sampling: Sampling) -> _Neighbours:
        """By two distances, one led by the fit and one not. The one that shows more misfit is taken."""
        if sampling not in self._searched:
            lines = self.basis.dictionary.linear or [np.zeros_like(self.residual)]
            points = np.array(lines).T
            bends = np.array([self.basis.curvature.get(place, 0.0) for place in range(len(lines))])
            own = np.zeros(len(lines))
            if sampling.follows is not None:
                own = (np.diff(points, axis=0)[sampling.follows[1:]] ** 2).mean(axis=0)
            metrics = [np.where(own < SLOW, 1, IDLE_WEIGHT)]
            if bends.any():
                metrics.append(np.maximum((bends / bends.max()) ** 0.125, IDLE_WEIGHT))
            found = [self._search(points * w.astype(np.float32), own * w**2, sampling) for w in metrics]
            self._searched[sampling] = max(found, key=lambda neighbours: neighbours.correlation)
        return self._searched[sampling]

    def _search(self, points: Floats, own: Floats, sampling: Sampling) -> _Neighbours:
        """`own` is the mean squared distance from an episode's row before, in each coordinate."""
        e, rows = self.residual, np.flatnonzero(self.basis.rows)
        found = nearest_strangers(points[rows], sampling.episode[rows], NEIGHBOURS)
        near = np.full((len(e), NEIGHBOURS), -1)
        near[rows] = np.where(found < 0, -1, rows[found])
        factor = MISFIT_FACTOR
        if sampling.follows is not None:
            # An episode's own last row is a neighbour too, and a far better one in slow columns.
            strangers = ((points[rows] - points[near[rows, 1]]) ** 2).mean(axis=0)
            factor = min(factor * math.exp(min(np.maximum(strangers - own, 0).sum(), 10)), MAX_MISFIT_FACTOR)
        return _Neighbours(near, factor, float(e @ np.append(e, 0)[near].mean(axis=1) / (e @ e or 1)))


def _sum_and_error(z: Floats, e: Floats, starts: Ints) -> tuple[Floats, Floats]:
    """Σ z·e, and its standard error: by cluster, or from the two variances if rare values make that more."""
    sums = np.add.reduceat(z * e, starts, axis=1).astype(np.float64)
    clustered = sums.var(axis=1) * len(starts) ** 2 / max(len(starts) - 1, 1)
    return sums.sum(axis=1), np.sqrt(np.maximum(clustered, (z**2).sum(axis=1) * (e @ e) / len(e))) + 1e-12
