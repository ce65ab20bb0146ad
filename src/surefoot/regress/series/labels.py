"""Random effects for a column with many labels: each has its own level, and its own effect of the action."""

import numpy as np

from surefoot.core.arrays import Floats, Ints, group_sum

STRENGTHS = 2.0 ** np.arange(-14, 7)
"""The variances of the effects that are weighed, in units of the noise."""


class RandomEffects:
    """Ridge regression within each label, on `channels` (J, rows), of which the first is the level."""

    def __init__(self, code: Ints, labels: int, channels: Floats, weights: Floats) -> None:
        self._code, self._labels, self._channels, self._weighted = code, labels, channels, channels * weights
        size = len(channels)
        self._gram = np.empty((labels + 1, size, size))
        for i in range(size):
            self._gram[:, i, i:] = self._gram[:, i:, i] = self._sums(self._weighted[i:] * channels[i])
        self._gram[labels] = 0  # unknown labels are nobody in particular
        self.variances = np.full(size, 0.05)
        self._invert()

    @property
    def freedom(self) -> Floats:
        """The degrees of freedom of each channel."""
        return (1 - self.uncertainty / self.variances).sum(axis=0)

    @property
    def uncertainty(self) -> Floats:
        """(labels + 1, J): the posterior variances, in units of the noise."""
        return np.einsum("ljj->lj", self._inverse)

    def solve(self, residual: Floats) -> Floats:
        """(J, labels + 1)."""
        moments = self._sums(self._weighted * residual)
        moments[self._labels] = 0
        return np.einsum("lij,lj->il", self._inverse, moments)

    def at_rows(self, table: Floats) -> Floats:
        return np.einsum("jn,jn->n", table[:, self._code], self._channels)

    def tune(self, residual: Floats, noise: float) -> None:
        """Set the variance of the levels, and that of the effects, by their marginal likelihood."""
        own = self.uncertainty
        precision = (1 / own - 1 / self.variances).clip(0)
        pull = self.solve(residual).T / own / np.sqrt(noise)
        for part in (slice(0, 1), slice(1, None)):
            if precision[:, part].size:
                self.variances[part] = likely_variance(pull[:, part].ravel(), precision[:, part].ravel())
        self._invert()

    def _sums(self, values: Floats) -> Floats:
        return np.stack([group_sum(self._code, row, self._labels + 1) for row in values], axis=1)

    def _invert(self) -> None:
        self._inverse = np.linalg.inv(self._gram + np.diag(1 / self.variances))


def likely_variance(pull: Floats, precision: Floats) -> float:
    """The posterior mean of log λ, where each pull/precision is drawn from N(0, λ + 1/precision)."""
    spread = STRENGTHS[:, None] * precision
    score = 0.5 * (STRENGTHS[:, None] * pull**2 / (1 + spread) - np.log1p(spread)).sum(axis=1)
    belief = np.exp(score - score.max())
    return float(np.exp(belief @ np.log(STRENGTHS) / belief.sum()))
