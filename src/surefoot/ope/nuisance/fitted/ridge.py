"""Ridge regression with a penalty for each group of features, chosen by the evidence (MacKay 1992).

Coefficients of group g have the prior N(0, σ²·τ_g). Groups of one family, such as the splines of different
columns, share a prior for τ, so a few strong columns stand out while many weak ones are fitted together.
"""

import numpy as np
from scipy.linalg import lapack

from surefoot.core.arrays import Floats, Ints, group_sum

ITERATIONS = 8
FAMILY_IN_GROUP = 0.5
"""How many coefficients' worth of evidence a family's τ counts for in each of its groups."""
LEAST_FAMILY = 3.0
"""A family that shows nothing is still allowed this many rows' worth of variance, so doubt about it remains.
"""
MAX_VARIANCE = 1e3
"""Of τ. It keeps the system well conditioned where there is no noise."""


def ridge_inverse(gram: Floats, variances: Floats) -> Floats:
    """(XᵀX + diag(1/τ))⁻¹, which times σ² is the coefficients' posterior covariance."""
    system = gram + np.diag(1 / variances + 1e-6 * np.diag(gram))
    factor, failed = lapack.dpotrf(system, lower=True)
    if failed:  # single precision can leave a large Gram matrix slightly indefinite
        return np.linalg.inv(system)
    half = lapack.dpotri(factor, lower=True)[0]
    return half + np.tril(half, -1).T


def prior_variances(gram: Floats, moments: Floats, squares: Floats, group: Ints, family: Ints) -> Floats:
    """τ of each feature. Feature 0 is the constant, and `moments` is XᵀY for one or more centred targets."""
    rows, family_of = max(gram[0, 0], 1.0), np.zeros(group.max() + 1, dtype=np.int64)
    family_of[group] = family
    spread = np.maximum(group_sum(family, np.diag(gram), 0) / rows, 1e-3)
    variances = (0.3 / spread)[family]
    for _ in range(ITERATIONS):
        variances[0] = MAX_VARIANCE
        inverse = ridge_inverse(gram, variances)
        weights = inverse @ moments
        used = (1 - np.diag(inverse) / variances).clip(0, 1)
        left = squares - (weights * moments).sum(axis=0) - (weights**2).T @ (1 / variances)
        noise = np.maximum(left, 1e-6 * squares + 1e-300) / max(rows - used.sum(), 1.0)
        energy = (weights**2 / noise).mean(axis=1)
        shared = (group_sum(family, energy, 0) + 0.5 * LEAST_FAMILY / rows / spread) / (
            group_sum(family, used, 0) + 0.5
        )
        own = (group_sum(group, energy, 0) + FAMILY_IN_GROUP * shared[family_of]) / (
            group_sum(group, used, 0) + FAMILY_IN_GROUP
        )
        variances = np.minimum(own, MAX_VARIANCE)[group]
    variances[0] = MAX_VARIANCE
    return variances


def sums_by_fold(
    features: Floats, weight: Floats, fold: Ints, folds: int, others: Floats | None = None
) -> Floats:
    """(folds, features, others): Σ weight·x·yᵀ over each fold's rows. With no `others`, the Gram matrices."""
    sums = []
    for number in range(folds):
        rows = np.flatnonzero((fold == number) & (weight > 0))
        left, own = features[rows], weight[rows, None].astype(features.dtype)
        if (own != 1).any():
            left *= np.sqrt(own) if others is None else own
        sums.append(left.T @ (left if others is None else others[rows]))
    return np.array(sums, dtype=np.float64)
