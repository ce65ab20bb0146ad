"""Bayesian least squares with a prior that learns, for each family of terms, how many matter and how much.

A coefficient is 0 with probability 1 − π, and otherwise drawn from a heavy-tailed slab of scale λ. Each
family has its own π and λ, which are averaged over a grid. So a few strong terms are fitted as by a lasso,
many weak ones as by a ridge, and a family that predicts nothing fades.

The posterior is approximated by expectation propagation. Each term gets the normal prior under which its
posterior mean, given all other terms, is that of the mixture. The fit is then a linear map of the targets.
"""

from dataclasses import dataclass

import numpy as np

from surefoot.core.arrays import Floats, Ints

SCALES = 4.0 ** np.arange(-6, 2)
"""λ, for targets of unit variance."""
TAIL = np.triu(0.3 ** (np.arange(len(SCALES)) - np.arange(len(SCALES))[:, None]).clip(0))
TAIL /= TAIL.sum(axis=1, keepdims=True)
"""A slab is a mixture of normals: its own scale, and each larger one with 0.3 times the weight before."""
DENSITIES = np.array([np.linspace(0.6, 0, 5), np.linspace(1, 0.2, 5)])
"""π is a family's size to minus these powers. Many columns may matter, but few of the searched terms."""
FLAT = 1e4
"""The prior variance of the intercept, which is term 0."""
JITTER = 1e-5
"""Of the Gram matrix's diagonal. It outweighs the rounding of sums in single precision."""


@dataclass(frozen=True, eq=False)
class NormalPosterior:
    mean: Floats
    covariance: Floats
    prior: Floats
    """Each term's prior variance."""
    noise: float

    @classmethod
    def of(cls, gram: Floats, moments: Floats, prior: Floats, noise: float) -> "NormalPosterior":
        covariance = np.linalg.inv(gram / noise + np.diag(1 / prior + JITTER * gram.diagonal() / noise))
        return cls(covariance @ moments / noise, covariance, prior, noise)

    @property
    def freedom(self) -> Floats:
        """Each term's degrees of freedom, from 0 where the prior decides it to 1 where the rows do."""
        return (1 - self.covariance.diagonal() / self.prior).clip(0, 1)

    def reweighed(
        self, family: Ints, sizes: Floats, searched: Ints, inflation: Floats
    ) -> tuple[Floats, Floats]:
        """The next prior variances, and what doubt about them adds to each term's posterior variance.

        `sizes` counts each family's candidates, also those left out for their low scores. `inflation` is
        how much noisier than the average row each term's rows are.
        """
        own = self.covariance.diagonal()
        variance = 1 / np.maximum(1 / own - 1 / self.prior, 1e-6)
        estimate = self.mean * variance / own
        kept, doubt = shrinkage(estimate, variance * inflation, family, sizes, searched)
        prior = (variance * kept / np.maximum(1 - kept, 1e-9)).clip(1e-10, FLAT)
        prior[0] = FLAT
        return prior, doubt * estimate**2


def shrinkage(
    estimate: Floats, variance: Floats, family: Ints, sizes: Floats, searched: Ints
) -> tuple[Floats, Floats]:
    """The posterior mean and variance of the share of each estimate that is signal."""
    signal = SCALES / (SCALES + variance[:, None])
    evidence = 0.5 * (signal * (estimate**2 / variance)[:, None] - np.log1p(SCALES / variance[:, None]))
    top = evidence.max(axis=1, keepdims=True).clip(0)
    odds = np.exp(evidence - top)
    slab, first, second = ((odds * signal**power) @ TAIL.T for power in range(3))
    member = (family == np.arange(len(sizes))[:, None]).astype(np.float64)
    present = member.sum(axis=1)
    density = np.maximum(sizes, 1)[:, None, None] ** -DENSITIES[(member @ searched > 0) * 1, :, None]
    pi = density[family]
    likelihood = (1 - pi) * np.exp(-top)[:, None] + pi * slab[:, None] + 1e-300
    typical = np.exp(member @ np.log(variance) / np.maximum(present, 1))
    # The Bayes factor of a term that was left out, taken as that of a score of about a third.
    absent = ((1 + SCALES / typical[:, None]) ** -0.4) @ TAIL.T
    score = np.tensordot(member, np.log(likelihood), 1)
    score += (sizes - present).clip(0)[:, None, None] * np.log1p(density * (absent[:, None] - 1))
    belief = np.exp(score - score.max(axis=(1, 2), keepdims=True))
    belief /= belief.sum(axis=(1, 2), keepdims=True)
    weight = (belief[family] * pi / likelihood).sum(axis=1)
    kept = (weight * first).sum(axis=1)
    return kept, ((weight * second).sum(axis=1) - kept**2).clip(0)
