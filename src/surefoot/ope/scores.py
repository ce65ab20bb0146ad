"""Each estimator's score: one number for each episode, whose mean is the policy's value.

Arrays have an entry for each row, and episode e is rows `offsets[e]` to `offsets[e + 1]`. `discount` is γᵗ,
or 0 past the horizon. `weight` is ρ₀·…·ρ_t, where ρ = π(a|s) / μ(a|s) and μ is the behaviour policy.
"""

import numpy as np

from surefoot.core.arrays import Floats, Ints
from surefoot.data.kernels import running_products

MAX_WEIGHT = 1e40


def cumulative_weights(offsets: Ints, ratio: Floats) -> Floats:
    """ρ₀·…·ρ_t. Capping only lowers a weight."""
    weight = np.minimum(ratio, MAX_WEIGHT, dtype=np.float64)
    running_products(offsets, weight, MAX_WEIGHT)
    return weight


def importance_sampling(offsets: Ints, weight: Floats, discount: Floats, reward: Floats) -> Floats:
    """ρ₀·…·ρ_T · Σ γᵗ r_t."""
    return weight[offsets[1:] - 1] * _by_episode(offsets, discount * reward)


def per_decision_importance_sampling(
    offsets: Ints, weight: Floats, discount: Floats, reward: Floats
) -> Floats:
    """Σ γᵗ · ρ₀·…·ρ_t · r_t (Precup, Sutton and Singh 2000)."""
    return _by_episode(offsets, discount * weight * reward)


def self_normalised_importance_sampling(mean_weighted_return: float, mean_weight: float) -> float:
    """Σ ρ·G / Σ ρ. It is a ratio of two means, and not the mean of one score."""
    return mean_weighted_return / mean_weight


def doubly_robust(offsets: Ints, start: Floats, weight: Floats, discount: Floats, td_error: Floats) -> Floats:
    """V(s₀) + Σ γᵗ · ρ₀·…·ρ_t · (r + γV(s′) − Q(s, a)) (Jiang and Li 2016)."""
    return start + _by_episode(offsets, discount * weight * td_error)


def marginalised_doubly_robust(
    offsets: Ints, start: Floats, density_ratio: Floats, td_error: Floats
) -> Floats:
    """V(s₀) + Σ w(s, a) · (r + γV(s′) − Q(s, a)) (Kallus and Uehara 2020)."""
    return start + _by_episode(offsets, density_ratio * td_error)


def _by_episode(offsets: Ints, values: Floats) -> Floats:
    return np.add.reduceat(values, offsets[:-1])
