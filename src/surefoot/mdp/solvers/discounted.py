"""Planning with γ < 1. The methods differ only in what they do between two backups.

Each stops on MacQueen's bracket. With d = TV − V and π greedy for V, both V* and V^π lie between
TV + γ/(1 − γ)·min d and TV + γ/(1 − γ)·max d, so the middle is returned and the width is the error bound.
"""

import math

import numpy as np

from surefoot.core.progress import announce
from surefoot.mdp.bellman import NO_PAIR
from surefoot.mdp.model import Model
from surefoot.mdp.solvers.linear_system import FOLLOWING_SWEEPS, Evaluator
from surefoot.mdp.solvers.plan import Plan
from surefoot.mdp.solvers.sweeps import Sweeper

LOOSEST, TIGHTEST = 0.2, 1e-4
"""The default method narrows the bracket by the share of choices that changed, held between these."""


def plan_discounted(model: Model, gamma: float, method: str, tolerance: float, max_iterations: float) -> Plan:
    sweeper = Sweeper(model, gamma)
    evaluator, iterations, target = Evaluator(sweeper, thrifty=method == "auto"), 1, math.inf
    narrowest, narrowed_at = math.inf, 0
    while True:
        width, noise = sweeper.width(), _noise(sweeper)
        goal = max(tolerance - noise, noise)
        if width < narrowest:
            narrowest, narrowed_at = width, iterations
        stalled = narrowest < 1e3 * noise and iterations > 2 * narrowed_at + 10
        if width <= goal or stalled or iterations >= max_iterations:
            break
        announce(f"Planning: error at most {width:.2g}")
        if method == "policy_iteration":
            evaluator.settle(noise)
        elif method == "modified_policy_iteration":
            for _ in range(FOLLOWING_SWEEPS):
                sweeper.follow()
        elif method == "auto":
            share = min(max(sweeper.switched / model.states, TIGHTEST), LOOSEST)
            # Inexact policy iteration converges if its errors vanish, so the target only ever falls.
            target = max(min(0.9 * target, share * width), goal / 2)
            evaluator.settle(target)
        sweeper.improve()
        iterations += 1
    values = np.where(sweeper.choice == NO_PAIR, 0.0, sweeper.values + sum(sweeper.bracket()) / 2)
    return Plan(values, model.actions_of(sweeper.choice), width + noise, iterations)


def _noise(sweeper: Sweeper) -> float:
    """How far rounding in the last sweep can move the bracket."""
    largest = max(sweeper.values.max(), -sweeper.values.min()) + abs(sum(sweeper.bracket())) * (
        1 - sweeper.gamma
    )
    error = sweeper.model.rounding * largest + math.ulp(sweeper.largest_increase)
    return float(error / (1 - sweeper.gamma))
