"""Exact values of a Markov chain with rewards."""

import numpy as np
from scipy.sparse import csr_array, eye_array

from surefoot.core.arrays import Floats

DENSE_STATES = 200
KRYLOV_STEPS = 300
TOLERANCE = 1e-11


def chain_values(chain: csr_array, reward: Floats, gamma: float, guess: Floats | None = None) -> Floats:
    """The solution of V = r + γ·P·V. Given Pᵀ and a start distribution, it is the discounted occupancy."""
    states = len(reward)
    if states <= DENSE_STATES:
        return np.linalg.solve(np.eye(states) - gamma * chain.toarray(), reward)
    values = krylov_values(chain, reward, gamma, TOLERANCE, guess)
    # Chains that mix slowly defeat Krylov steps, and are the ones that factorise with little fill.
    return factorised_values(chain, reward, gamma) if values is None else values


def krylov_values(
    chain: csr_array, reward: Floats, gamma: float, tolerance: float, guess: Floats | None = None
) -> Floats | None:
    """BiCGSTAB's solution to that relative residual, or None if it does not get there."""
    from scipy.sparse.linalg import bicgstab

    system, size = eye_array(len(reward), format="csr") - gamma * chain, np.linalg.norm(reward) or 1.0
    with np.errstate(all="ignore"):
        # Scaled, because SciPy takes small products for a breakdown whatever the units.
        start = None if guess is None else guess / size
        values, _ = bicgstab(system, reward / size, start, rtol=tolerance, maxiter=KRYLOV_STEPS)
        solved = np.linalg.norm(system @ values - reward / size) <= tolerance + 100 * TOLERANCE
    return values * size if solved else None


def factorised_values(chain: csr_array, reward: Floats, gamma: float) -> Floats:
    from scipy.sparse.linalg import spsolve

    return spsolve((eye_array(len(reward), format="csr") - gamma * chain).tocsc(), reward)
